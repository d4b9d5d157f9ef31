"""A first look at the ball: a net of rays, and the places in it that deserve a closer one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stages.baseline.sphere.directions import neighbours, normalized, spacing, spread
from stages.baseline.sphere.exponential import ExponentialMap
from stages.problem.arrays import Array, Indices, Mask

# Evenly spread scouts, by dimension; the last number serves all higher ones.
EVEN_SCOUTS = {2: 256, 3: 800, 4: 2000}
# Where the front tears apart, this many times as many are added, down to the smallest angle.
GROWTH, SMALLEST_ANGLE = 3, 1e-5
# In flat space the gap between neighbours is half their angle, as a share of the ball's extent.
LARGEST_GAP = 3
RADII = 32
# Halvings of the first step, so that something very near the centre shows too.
INNER_RADII = 12


@dataclass(frozen=True)
class Scouts:
    """Rays at shared `radii`, with `points` (m, k, n) that are NaN past a stop.

    The radii include the `extra` ones, which lie around narrow features.
    """

    directions: Array
    pairs: Indices
    radii: Array
    points: Array
    extra: Array

    @property
    def reach(self) -> Array:
        """Each ray's angle to its farthest neighbour, or to the nearest if it has none."""
        angles = np.linalg.norm(np.subtract(*self.directions[self.pairs.T]), axis=1)
        return np.maximum(np.maximum.reduceat(angles, self._groups), SMALLEST_ANGLE)

    @property
    def _groups(self) -> Indices:
        return np.searchsorted(self.pairs[:, 0], np.arange(len(self.directions)))

    def lowest_around(self, values: Array) -> Array:
        """The least of `values` (m, …) over each ray and its neighbours."""
        return np.minimum.reduceat(values[self.pairs[:, 1]], self._groups)

    def highest_around(self, values: Array) -> Array:
        return -self.lowest_around(-values)

    def basins(self, values: Array) -> Mask:
        """The samples (m, k) no higher than those around, or lowest on the last front before −∞."""
        floor = self.lowest_around(values)
        basin = (values == floor) & np.isfinite(values)
        basin[:, 0] = False
        basin[:, 1:] &= values[:, 1:] < values[:, :-1]
        basin[:, :-1] &= (values[:, :-1] <= values[:, 1:]) | np.isneginf(floor[:, 1:])
        return basin


def scout(rays: ExponentialMap, horizon: float, hints: Array, extra: ArrayLike = ()) -> Scouts:
    """Rays to `horizon`: evenly spread, along the `hints`, and between any that end far apart."""
    count = EVEN_SCOUTS[min(rays.dimension, max(EVEN_SCOUTS))]
    radii = scouting_radii(horizon, extra)
    directions = np.concatenate([spread(count, rays.dimension), hints])
    points = rays.points(directions, radii)
    room = GROWTH * count
    while True:
        pairs = neighbours(directions)
        torn = _torn(directions, pairs, points, LARGEST_GAP * spacing(count, rays.dimension))
        if not len(torn) or room < count // 8:
            return Scouts(directions, pairs, radii, points, np.asarray(extra))
        added = normalized(directions[torn[: room // 3]].sum(axis=1))
        directions = np.concatenate([directions, added])
        points = np.concatenate([points, rays.points(added, radii)])
        room -= len(added)


def scouting_radii(horizon: float, extra: ArrayLike, count: int = RADII) -> Array:
    inner = horizon / count / 2.0 ** np.arange(1, INNER_RADII + 1)
    even = np.linspace(0, horizon, count + 1)[1:]
    return np.unique(np.concatenate([inner, even, np.minimum(extra, horizon)]))


def _torn(directions: Array, pairs: Indices, points: Array, limit: float) -> Indices:
    """The neighbours whose ends are far apart in the chart, the farthest first."""
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    extent = np.fmax.reduce(points, axis=(0, 1)) - np.fmin.reduce(points, axis=(0, 1))
    gaps = np.linalg.norm(np.subtract(*points[pairs.T, -1]) / extent, axis=1)
    angles = np.linalg.norm(np.subtract(*directions[pairs.T]), axis=1)
    torn = (gaps > limit) & (angles > SMALLEST_ANGLE)
    return pairs[torn][np.argsort(-gaps[torn], kind="stable")]
