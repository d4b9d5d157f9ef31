"""Following a witness h down to where it first vanishes, or to the bottom of a dip.

Let m(τ) be the least of log|h| on a part of the front. Before a zero of any order and shape at τ*,
the clearance −1/m′ is proportional to τ* − τ. So two fronts forecast τ*, and the next is put most
of the way there. In a dip the clearance stops shrinking, and m turns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from stages.baseline.sphere.descent import descend
from stages.baseline.sphere.exponential import ExponentialMap
from stages.problem.arrays import Array, Indices

# A zero is located to this share of its radius.
ACCURACY = 1e-7
# A step goes this share of the forecast way, or of the clearance while there is no forecast.
BOLD, CAUTIOUS, FIRST = 0.9, 0.5, 0.1
# If m changes this much in a step, the front already cuts a zero that has no other side: an axis.
STEEPEST = 300
# m has levelled off when the clearance is this many times the least seen.
LEVEL = 50
# Slopes are taken over this share of the last step.
DIFFERENCE = 1e-4
ROUNDS = 64


@dataclass(frozen=True)
class Find:
    """A zero, which has no `width`; or a dip, whose bottom may be past the horizon."""

    direction: Array
    radius: float
    width: float = 0.0


@dataclass
class Pursuit:
    """The next front is at `radius`; `spread` is the angle searched for each unit of `step`."""

    direction: Array
    radius: float
    step: float
    spread: float
    falling: tuple[float, float, Array] | None = None  # Radius, clearance and direction.
    turned: float = inf  # The nearest front known to be past the target.
    hit: bool = False  # Whether the witness had vanished on that front.
    tightest: float = inf

    def advance(self, direction: Array, slope: float, horizon: float) -> Find | None:
        """Take in m′ at the present front, NaN if m is −∞, and move on or finish."""
        steep = abs(slope) * self.step > STEEPEST
        clearance = -1 / slope if slope < 0 and not steep else inf
        if clearance < LEVEL * min(self.tightest, horizon):
            return self._forward(direction, clearance, horizon)
        # A steep slope may also come of a poor minimum, so it is a reason to retreat but no bound.
        if not steep:
            self.turned, self.hit = self.radius, bool(np.isnan(slope))
        if self.falling is None:
            if (
                self.radius <= self.step and abs(slope) * self.step < 1
            ):  # Level all the way from the centre.
                return Find(direction, self.radius, horizon)
            self.step = min(2 * self.step, self.radius / 2)
            self.direction, self.radius = direction, self.radius - self.step
            return None
        start, _, self.direction = self.falling
        if self.hit and self.turned - start < ACCURACY * start:
            return Find(direction, self.turned)
        return self._move(start, self.step / 2 if steep else inf)

    def _forward(self, direction: Array, clearance: float, horizon: float) -> Find | None:
        step = min((CAUTIOUS if self.falling else FIRST) * clearance, 2 * self.step)
        if self.falling and clearance < self.falling[1]:
            ahead = clearance * (self.radius - self.falling[0]) / (self.falling[1] - clearance)
            if ahead < ACCURACY * self.radius:
                return Find(direction, min(self.radius + ahead, horizon))
            step = min(BOLD * ahead, 8 * self.step)
        self.direction, self.falling = direction, (self.radius, clearance, direction)
        self.tightest = min(self.tightest, clearance)
        if self.radius >= horizon:
            touching = clearance < ACCURACY * horizon
            return Find(direction, horizon, 0 if touching else clearance)
        return self._move(self.radius, min(step, horizon - self.radius))

    def _move(self, start: float, step: float) -> Find | None:
        if not self.hit and self.turned - start < self.tightest / 4:
            return Find(self.direction, (start + self.turned) / 2, self.tightest)
        self.step = step if start + step < self.turned else (self.turned - start) / 2
        self.radius = start + self.step
        return None


def heights(rays: ExponentialMap, witness: Callable[[Array], Array], points: Array) -> Array:
    """log|witness| along rays (m, k, n): −∞ once it has changed sign or the ray has stopped."""
    with np.errstate(all="ignore"):
        values = witness(points) * np.sign(witness(rays.center))
        alive = (values > 0) & ~np.isnan(points[..., 0])
        return np.where(np.logical_and.accumulate(alive, axis=1), np.log(values), -np.inf)


def pursue(
    rays: ExponentialMap, witness: Callable[[Array], Array], pursuits: list[Pursuit], horizon: float
) -> Iterator[Find]:
    for _ in range(ROUNDS):
        if not pursuits:
            return
        results = zip(pursuits, *_lowest_on_fronts(rays, witness, pursuits))
        finds = [
            pursuit.advance(direction, slope, horizon) for pursuit, direction, slope in results
        ]
        yield from (find for find in finds if find)
        pursuits = [pursuit for pursuit, find in zip(pursuits, finds) if not find]
    # Whatever is left is at least looked at closely, as a spot.
    yield from (Find(pursuit.direction, pursuit.radius, pursuit.step) for pursuit in pursuits)


def _lowest_on_fronts(
    rays: ExponentialMap, witness: Callable[[Array], Array], pursuits: list[Pursuit]
) -> tuple[Array, Array]:
    """Where on each front the witness is least, and m′ there: its slope along that ray."""
    radii, steps, spreads = np.transpose([(p.radius, p.step, p.spread) for p in pursuits])
    steps = np.minimum(steps, radii)

    def size(directions: Array, owners: Indices) -> Array:
        levels = heights(rays, witness, rays.points(directions, radii[owners, None]))[:, 0]
        return np.where(np.isfinite(levels), np.exp(levels), levels)

    starts = np.array([pursuit.direction for pursuit in pursuits])
    # The tracer's error is a larger share of the clearance, the smaller that is.
    gains = np.maximum(1e-8, 10 * rays.tolerance * radii / steps)
    directions, lowest = descend(size, starts, np.minimum(spreads * steps, 1 / 4), gains)
    # A one-sided difference would see a slope on the level floor of a narrow valley.
    around = radii[:, None] + DIFFERENCE * np.outer(steps, [-0.5, 0.5])
    with np.errstate(invalid="ignore"):
        slopes = np.diff(heights(rays, witness, rays.points(directions, around)))[:, 0]
    finite = np.isfinite(slopes) & np.isfinite(lowest)
    return directions, np.where(finite, slopes / (DIFFERENCE * steps), np.nan)
