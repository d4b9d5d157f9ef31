"""Importance sampling of small cells, on top of an even sample.

A share of the points is drawn from the cells. Every point is then weighted by the density of the
whole mixture (the balance heuristic of multiple importance sampling), so sums stay integrals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stages.problem.arrays import Array, Indices, Mask
from stages.problem.domains import Ball, Domain, Face

_EVERY = 4  # One point in this many comes from the cells.


@dataclass(frozen=True)
class Crowd:
    """Cells from `lower` to `upper` (k, d), with the `chances` (k,) that a point is drawn in each.

    The points lie on `face`, or inside the domain if that is None. Cells may overlap.
    """

    domain: Domain
    face: Face | None
    lower: Array
    upper: Array
    chances: Array

    def draw(self, count: int, generator: np.random.Generator) -> tuple[Array, Mask]:
        """Points (m, d), and which of them hit the domain or the face."""
        turns = generator.permutation((np.arange(count) + generator.random()) / count)
        cells = np.searchsorted(np.cumsum(self.chances)[:-1], turns)
        lower, upper = self.lower[cells], self.upper[cells]
        points = generator.uniform(lower, upper)
        if not isinstance(self.domain, Ball):
            return points, np.ones(count, dtype=bool)
        if self.face is None:
            return points, self.domain.depth(points) > 0
        axes, straddles = sphere_axes(self.domain, lower, upper)
        solved, center = (np.arange(count), axes), self.domain.center
        sides = np.where(straddles, generator.random(count) - 0.5, (points - center)[solved])
        points[solved] = center[axes]
        left = self.domain.wall(self.face) ** 2 - ((points - center) ** 2).sum(axis=1)
        points[solved] += np.sign(sides) * np.sqrt(left.clip(0))
        return points, (left > 0) & ((lower <= points) & (points <= upper)).all(axis=1)

    def density(self, points: Array) -> Array:
        """The chance (m,) of a point here, for each unit of volume or of the face's area."""
        rows, cells = _containing(self.lower, self.upper, points)
        densities = (self.chances / measures(self.domain, self.face, self.lower, self.upper))[cells]
        if isinstance(self.domain, Ball) and self.face is not None:
            axes = sphere_axes(self.domain, self.lower, self.upper)[0][cells]
            along = (points - self.domain.center)[rows, axes]
            densities *= np.abs(along) / self.domain.wall(self.face)
        return np.bincount(rows, densities, len(points)).astype(float)


def joined(*crowds: Crowd | None) -> Crowd | None:
    """One crowd in which each of these has an equal chance."""
    present = [crowd for crowd in crowds if crowd]
    if not present:
        return None
    columns = zip(*((c.lower, c.upper, c.chances / len(present)) for c in present))
    return Crowd(present[0].domain, present[0].face, *map(np.concatenate, columns))


def crowded(
    points: Array,
    even_weights: Callable[[Array], Array],
    crowd: Crowd,
    generator: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """As many points, with their weights and each weight's fraction of the even one.

    `even_weights` is the reciprocal of the density from which `points` were drawn. A draw that
    misses the domain leaves an even point of no weight.
    """
    taken = np.arange(len(points)) % _EVERY == _EVERY - 1
    kept = int((~taken).sum())
    drawn, hit = crowd.draw(len(points) - kept, generator)
    mixed = np.empty_like(points)
    mixed[~taken], mixed[taken] = points[:kept], np.where(hit[:, None], drawn, points[kept:])
    even = even_weights(mixed)
    fractions = len(points) / (kept + len(drawn) * even * crowd.density(mixed))
    fractions[taken] *= hit
    return mixed, even * fractions, fractions


def measures(domain: Domain, face: Face | None, lower: Array, upper: Array) -> Array:
    """The cells' volumes (k,); on a face, their areas seen along the axis that the face fixes."""
    sides = upper - lower
    if face is not None and isinstance(domain, Ball):
        axes, straddles = sphere_axes(domain, lower, upper)
        sides[np.arange(len(sides)), axes] = 1 + straddles
    elif face is not None:
        sides[:, face[0]] = 1
    return sides.prod(axis=1)


def sphere_axes(ball: Ball, lower: Array, upper: Array) -> tuple[Indices, Mask]:
    """For each cell, the axis along which to solve for the sphere, and if it spans the centre."""
    below, above = lower - ball.center, upper - ball.center
    axes = (np.maximum(-below, above) * (upper - lower)).argmax(axis=1)
    return axes, (below * above < 0)[np.arange(len(axes)), axes]


def _containing(lower: Array, upper: Array, points: Array) -> tuple[Indices, Indices]:
    """The pairs (point, cell) of each point in a cell.

    A cell is tested only against the points that share its range along its most selective axis.
    """
    order = points.argsort(axis=0)
    columns = np.take_along_axis(points, order, axis=0).T
    first = np.array([np.searchsorted(*pair, side="left") for pair in zip(columns, lower.T)])
    last = np.array([np.searchsorted(*pair, side="right") for pair in zip(columns, upper.T)])
    axes, counts = (last - first).argmin(axis=0), (last - first).min(axis=0)
    cells = np.repeat(np.arange(len(lower)), counts)
    ranks = np.arange(len(cells)) - np.repeat(counts.cumsum() - counts, counts)
    rows = order[first[axes[cells], cells] + ranks, axes[cells]]
    for column, low, high in zip(points.T, lower.T, upper.T):
        inside = (low[cells] <= column[rows]) & (column[rows] <= high[cells])
        rows, cells = rows[inside], cells[inside]
    return rows, cells
