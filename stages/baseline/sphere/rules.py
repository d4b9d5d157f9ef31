"""Product quadrature rules on boxes of hyperspherical angles."""

from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from scipy.special import roots_gegenbauer, roots_legendre

from stages.baseline.sphere.directions import from_angles
from stages.problem.arrays import Array


@dataclass(frozen=True)
class Patch:
    """An interval for each polar angle, then one for the azimuth."""

    intervals: tuple[tuple[float, float], ...]

    @property
    def sides(self) -> Array:
        """The greatest length of the patch along each angle."""
        lower, upper = np.transpose(self.intervals)
        widest = np.sin(np.clip(np.pi / 2, lower, upper))[:-1]
        return (upper - lower) * np.cumprod([1, *widest])

    @property
    def is_whole(self) -> bool:
        return self == whole_sphere(len(self.intervals) + 1)

    def halves(self, axis: int) -> list["Patch"]:
        lower, upper = self.intervals[axis]
        before, after = self.intervals[:axis], self.intervals[axis + 1 :]
        middle = (lower + upper) / 2
        return [Patch((*before, half, *after)) for half in ((lower, middle), (middle, upper))]

    def rule(self, order: int) -> tuple[Array, Array]:
        """Directions (m, n), and their solid angles with an axis for each angle."""
        powers = reversed(range(len(self.intervals)))
        angles, weights = zip(*(_rule(order, *both) for both in zip(self.intervals, powers)))
        directions = from_angles(np.ix_(*angles)).reshape(-1, len(angles) + 1)
        return directions, reduce(np.multiply.outer, weights)


def whole_sphere(dimension: int) -> Patch:
    return Patch((*[(0.0, np.pi)] * (dimension - 2), (0.0, 2 * np.pi)))


@cache
def _rule(order: int, interval: tuple[float, float], power: int) -> tuple[Array, Array]:
    """For ∫ f(θ) sin(θ)^power dθ. Over a whole range it is exact for spherical harmonics."""
    lower, upper = interval
    if upper - lower == 2 * np.pi:
        return (np.arange(2 * order) + 0.5) * np.pi / order, np.full(2 * order, np.pi / order)
    if upper - lower == np.pi and power:
        cosines, weights = roots_gegenbauer(order, power / 2)
        return np.arccos(cosines), weights
    nodes, weights = roots_legendre(order)
    angles = lower + (upper - lower) * (nodes + 1) / 2
    return angles, weights * (upper - lower) / 2 * np.sin(angles) ** power
