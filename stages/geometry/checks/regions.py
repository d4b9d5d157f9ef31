"""Parts of a surface's domain, and samples of them that hit a formula's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy

from stages.numerics.intervals import Interval
from stages.numerics.regions import cell_partition
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Domain, Face

Cell = tuple[Face, ...]
"""Where these faces meet. With none, the whole domain."""

Coordinates = tuple[sympy.Symbol, ...]

_SAMPLES = 4096  # In a region, shared among its cells.
_FEWEST_SAMPLES = 64
_OVERHANG = 0.05  # Samples reach this far beyond a cell and are pulled back, onto its rim.
# The feature finder's budget in a region, and its least in a cell. A point takes some hundreds.
_HALVINGS, _FEWEST_HALVINGS = 4096, 512
_ON_THE_SPHERE = 1e-10  # As a share of the radius; rounding puts no point exactly on it.


@dataclass(frozen=True)
class Region:
    """Several cells at once: points are (cells, m, d). The bounds of a ball's cell are radii."""

    domain: Domain
    lower: Array
    upper: Array
    cells: tuple[Cell, ...]
    _searched: dict[tuple[sympy.Expr, ...], Array] = field(default_factory=dict)

    @property
    def widths(self) -> Array:
        return self.domain.upper - self.domain.lower

    def boxes(self, margin: float) -> list[Interval]:
        """Each coordinate's interval in each cell, widened by this share of the domain."""
        lower, upper = self.lower[:, 0], self.upper[:, 0]
        if isinstance(self.domain, Ball):
            lower, upper = self.domain.center - upper, self.domain.center + upper
        return list(zip((lower - margin * self.widths).T, (upper + margin * self.widths).T))

    def samples(self) -> Array:
        generator, cells = np.random.default_rng(0), len(self.lower)
        shape = (cells, max(_SAMPLES // cells, _FEWEST_SAMPLES))
        shares = generator.uniform(-_OVERHANG, 1 + _OVERHANG, (*shape, self.lower.shape[-1]))
        points = self.lower + shares * (self.upper - self.lower)
        if isinstance(self.domain, Ball):
            directions = unit(generator.standard_normal((*shape, self.domain.dimension)))
            points = self.domain.center + points * directions
        return self.nearest(points)

    def samples_of(self, coordinates: Coordinates, formulas: Sequence[sympy.Expr]) -> Array:
        """`samples`, and then points on each narrow feature of the formulas."""
        key = tuple(formulas)
        if key not in self._searched:
            budget = max(_HALVINGS // len(self.cells), _FEWEST_HALVINGS)
            centers = [
                cell_partition(self.domain, cell, coordinates, formulas, budget).centers
                for cell in self.cells
            ]
            shape = (max(map(len, centers)), self.domain.dimension)
            features = self.nearest(np.array([np.resize(points, shape) for points in centers]))
            self._searched[key] = np.hstack([self.samples(), features])
        return self._searched[key]

    def nearest(self, points: Array) -> Array:
        if not isinstance(self.domain, Ball):
            return np.clip(points, self.lower, self.upper)
        offsets = points - self.domain.center
        radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
        allowed = np.clip(radii, self.lower, self.upper)
        directions = np.where(radii > 0, unit(offsets), np.eye(self.domain.dimension)[0])
        return np.where(allowed == radii, points, self.domain.center + allowed * directions)

    def along(self, points: Array, steps: Array) -> Array:
        """The steps, less any part that would leave the cell at once."""
        if not isinstance(self.domain, Ball):
            return np.where(np.where(steps > 0, points < self.upper, points > self.lower), steps, 0)
        offsets = points - self.domain.center
        radii, normals = np.linalg.norm(offsets, axis=-1, keepdims=True), unit(offsets)
        outward = (steps * normals).sum(axis=-1, keepdims=True)
        room = np.where(outward > 0, self.upper - radii, radii - self.lower)
        return steps - np.where(room > _ON_THE_SPHERE * self.upper, 0, outward) * normals


def region_of(domain: Domain, cells: Sequence[Cell]) -> Region:
    if isinstance(domain, Ball):
        whole = np.array([[domain.inner_radius], [domain.radius]], dtype=float)
    else:
        whole = np.array([domain.lower, domain.upper], dtype=float)
    bounds = np.repeat(whole[:, None, None], len(cells), axis=1)
    for index, cell in enumerate(cells):
        for face in cell:
            bounds[:, index, 0, face[0]] = domain.wall(face)
    return Region(domain, bounds[0], bounds[1], tuple(cells))


def unit(vectors: Array) -> Array:
    """Zero for a vector that is zero or not finite."""
    with np.errstate(all="ignore"):
        scaled = vectors / np.abs(vectors).max(axis=-1, keepdims=True)
        return np.nan_to_num(scaled / np.linalg.norm(scaled, axis=-1, keepdims=True))
