"""Following each witness down to where it vanishes first, or to the bottom of a narrow dip.

The front first touches a zero set where the witness is least on it. So a pursuit minimises over
one front, looks ahead along the best ray, moves the front most of the way, and repeats.
"""

from collections.abc import Callable, Iterator

import numpy as np

from stages.baseline.rays.results import Status
from stages.baseline.sphere.descent import descend
from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.results import TIE, Event, Fault
from stages.baseline.sphere.scouts import Scouts
from stages.baseline.sphere.spots import Spot, spot_at
from stages.baseline.sphere.witnesses import Witness, witnesses
from stages.problem.arrays import Array, Indices

# Beside a zero, log|witness| differs by more than this between neighbouring samples.
UNRESOLVED = 0.3
STARTS_PER_FRONT, STARTS = 6, 48
# A look ahead spans four gaps, and leaves the front an eighth of a gap short of its target.
AHEAD = np.linspace(0, 4, 65)
ZOOM = 8
ROUNDS = 40
# A dip is resolved once this many samples of a look are within a factor of two of its bottom.
DIP_SAMPLES = 8
# A zero is located to this share of its radius.
ACCURACY = 1e-7


def find_obstacles(rays: ExponentialMap, scouts: Scouts) -> tuple[list[Event], list[Spot]]:
    """The nearest walls and singularities, and the dips of the witnesses before them."""
    horizon = scouts.radii[-1]
    events, spots = _stops(rays, scouts), []

    def limit() -> float:
        return min([horizon, *(event.radius * (1 + TIE) for event in events)])

    for witness in witnesses(rays, horizon):
        for direction, radius, width in _finds(rays, witness, scouts, limit):
            if width:
                spots.append(spot_at(rays, witness.function, direction, radius, width))
            elif witness.kind != "suspect" or _is_rough(rays, direction, radius, horizon):
                point = rays.trace(direction[None], np.array([radius])).ends[0]
                fault: Fault = "left_domain" if witness.kind == "wall" else "singular"
                events.append(Event(fault, radius, direction, point))
            elif half := _chord(rays, witness, direction, radius, horizon) / 2:
                spots.append(spot_at(rays, witness.function, direction, radius + half, half))
    return events, spots


def _stops(rays: ExponentialMap, scouts: Scouts) -> list[Event]:
    """The first stop of each kind among the scouts themselves."""
    stopped = scouts.directions[np.isnan(scouts.points[:, -1, 0])]
    if not len(stopped):
        return []
    traces = rays.trace(stopped, scouts.radii)
    firsts = [
        np.where(traces.status == code, traces.reached, np.inf).argmin()
        for code in np.unique(traces.status[traces.status != Status.OK])
    ]
    return [
        Event(Status(traces.status[i]).label, float(traces.reached[i]), stopped[i], traces.ends[i])
        for i in firsts
    ]


def _heights(rays: ExponentialMap, witness: Witness, points: Array) -> Array:
    """log|witness| along rays (m, k, n): −∞ once it has changed sign or the ray has stopped."""
    with np.errstate(all="ignore"):
        values = witness.function(points) * np.sign(witness.function(rays.center))
        alive = (values > 0) & ~np.isnan(points[..., 0])
        return np.where(np.logical_and.accumulate(alive, axis=1), np.log(values), -np.inf)


def _finds(
    rays: ExponentialMap, witness: Witness, scouts: Scouts, limit: Callable[[], float]
) -> Iterator[tuple[Array, float, float]]:
    """(direction, radius, width) of each dip of the witness; a zero has no width.

    The nearest come first, so that the `limit` which they set spares the search for the rest.
    """
    if witness.function(rays.center) == 0:
        yield scouts.directions[0], 0.0, 0.0
        return
    starts = _starts(scouts, _heights(rays, witness, scouts.points))
    for first in range(0, len(starts), STARTS_PER_FRONT):
        batch = starts[first : first + STARTS_PER_FRONT]
        ray, front = batch[scouts.radii[batch[:, 1] - 1] < limit()].T
        if len(ray):
            gaps = scouts.radii[front] - scouts.radii[front - 1]
            start = scouts.directions[ray], scouts.radii[front - 1], gaps, scouts.reach[ray]
            yield from _pursue(rays, witness, *start, limit())


def _starts(scouts: Scouts, heights: Array) -> Indices:
    """(ray, front) of the basins that the scouts don't resolve: the nearest and lowest first."""
    highest = scouts.highest_around(heights)
    highest[:, 1:] = np.maximum(highest[:, 1:], heights[:, :-1])
    highest[:, :-1] = np.maximum(highest[:, :-1], heights[:, 1:])
    steep = highest > heights + UNRESOLVED
    steep[:, :-1] |= np.isneginf(scouts.lowest_around(heights))[:, 1:]
    ray, front = np.nonzero(scouts.basins(heights) & steep)
    order = np.lexsort([heights[ray, front], front])
    ray, front = ray[order], front[order]
    kept = np.flatnonzero(np.arange(len(front)) - np.searchsorted(front, front) < STARTS_PER_FRONT)
    return np.column_stack([ray, front])[kept[:STARTS]]


def _pursue(
    rays: ExponentialMap,
    witness: Witness,
    directions: Array,
    radii: Array,
    gaps: Array,
    reach: Array,
    horizon: float,
) -> Iterator[tuple[Array, float, float]]:
    """From fronts at `radii`, about `gaps` short of their targets."""
    for _ in range(ROUNDS):
        directions = _lowest_on_fronts(rays, witness, directions, radii, gaps, reach)
        looks = radii[:, None] + gaps[:, None] * AHEAD
        heights = _heights(rays, witness, rays.points(directions, looks))
        bottom = heights.argmin(axis=1)
        targets = looks[np.arange(len(looks)), bottom]
        near = (heights < heights.min(axis=1, keepdims=True) + np.log(2)).sum(axis=1)
        behind, beyond = AHEAD[bottom] < 1 / 4, bottom == len(AHEAD) - 1
        dips = (near >= DIP_SAMPLES) & ~beyond & (bottom > 0)
        zeros = (gaps < ACCURACY * ZOOM * radii) & ~dips & ~beyond & ~behind
        widths = np.where(dips, near * gaps * AHEAD[1] / 2, 0)
        for i in np.flatnonzero(
            (dips | zeros) & (targets - 4 * widths <= horizon * (1 + ACCURACY))
        ):
            yield directions[i], min(float(targets[i]), horizon), float(widths[i])

        scale = np.select([behind, beyond], [2, 2], 1 / ZOOM)
        radii = np.maximum(targets - np.where(behind, 2, scale) * gaps, targets / 2)
        gaps, reach = targets - radii, np.minimum(reach * scale, 1 / 4)
        going = ~dips & ~zeros & (np.where(beyond, targets, radii) < horizon)
        if not going.any():
            return
        directions, radii, gaps, reach = (a[going] for a in (directions, radii, gaps, reach))


def _lowest_on_fronts(
    rays: ExponentialMap,
    witness: Witness,
    directions: Array,
    radii: Array,
    gaps: Array,
    reach: Array,
) -> Array:
    def height(directions: Array, owners: Indices) -> Array:
        return _heights(rays, witness, rays.points(directions, radii[owners, None]))[:, 0]

    # A change in the logarithm is that share of the gap.
    return descend(height, directions, reach, ACCURACY * radii / gaps / ZOOM**2)[0]


def _is_rough(rays: ExponentialMap, direction: Array, radius: float, horizon: float) -> bool:
    """Whether g or ∂g jumps or blows up there: their spread then doesn't shrink with the step."""
    offsets = np.array([-2, -1, 1, 2]) if radius else np.array([0, 1, 2])
    length = radius or horizon
    spreads = []
    for step in (1e-3 * length, 1e-4 * length):
        # At the centre itself the opposite ray shows the other side.
        sides = direction[None] if radius else np.stack([direction, -direction])
        points = rays.points(sides, radius + step * offsets).reshape(-1, rays.dimension)
        slopes = length * np.einsum("ka,mkij->maij", rays.frame, rays.derivatives(points))
        jet = np.concatenate([rays.components(points)[:, None], slopes], axis=1)
        spreads.append(np.ptp(rays.frame.T @ jet @ rays.frame, axis=0).max())
    return not spreads[1] <= max(spreads[0] / 2, 1e-6)


def _chord(
    rays: ExponentialMap, witness: Witness, direction: Array, radius: float, horizon: float
) -> float:
    """How soon after a zero the witness regains its sign along the ray; 0 if it doesn't."""
    offsets = horizon * np.geomspace(ACCURACY * ZOOM, 1, 48)
    points = rays.points(direction[None], radius + offsets)[0]
    outside = witness.function(points) * witness.function(rays.center) > 0
    return float(offsets[outside.argmax()]) if outside.any() and not outside[0] else 0.0
