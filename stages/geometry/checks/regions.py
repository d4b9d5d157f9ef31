"""Parts of a surface's domain, and the search for a formula's zeros and poles on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from stages.geometry.derivatives import derivative, distinct_nodes
from stages.numerics.compiled import compile_formulas
from stages.numerics.singularities import poles
from stages.problem.arrays import Array, Mask
from stages.problem.domains import Ball, Domain, Face

Cell = tuple[Face, ...]
"""Where these faces meet. With none, the whole domain."""

Coordinates = tuple[sympy.Symbol, ...]

_SAMPLES = 4096  # In a region, shared among its cells.
_FEWEST_SAMPLES = 64
_OVERHANG = 0.05  # Samples reach this far beyond a cell and are pulled back, onto its rim.
_STARTS = 8
_NEWTON_STEPS = 80  # At a double zero each gains one bit.
_ON_THE_SPHERE = 1e-10  # As a share of the radius; rounding puts no point exactly on it.
_APPROACH = np.array([1e-4, 1e-8, 1e-12])  # Distances from a suspected pole, in widths.


@dataclass(frozen=True)
class Region:
    """Several cells at once: points are (cells, m, d). The bounds of a ball's cell are radii."""

    domain: Domain
    lower: Array
    upper: Array

    @property
    def widths(self) -> Array:
        return self.domain.upper - self.domain.lower

    def samples(self) -> Array:
        generator, cells = np.random.default_rng(0), len(self.lower)
        shape = (cells, max(_SAMPLES // cells, _FEWEST_SAMPLES))
        shares = generator.uniform(-_OVERHANG, 1 + _OVERHANG, (*shape, self.lower.shape[-1]))
        points = self.lower + shares * (self.upper - self.lower)
        if isinstance(self.domain, Ball):
            directions = _unit(generator.standard_normal((*shape, self.domain.dimension)))
            points = self.domain.center + points * directions
        return self.nearest(points)

    def nearest(self, points: Array) -> Array:
        if not isinstance(self.domain, Ball):
            return np.clip(points, self.lower, self.upper)
        offsets = points - self.domain.center
        radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
        allowed = np.clip(radii, self.lower, self.upper)
        return np.where(allowed == radii, points, self.domain.center + allowed * _unit(offsets))

    def along(self, points: Array, steps: Array) -> Array:
        """The steps, less any part that would leave the cell at once."""
        if not isinstance(self.domain, Ball):
            return np.where(np.where(steps > 0, points < self.upper, points > self.lower), steps, 0)
        offsets = points - self.domain.center
        radii, normals = np.linalg.norm(offsets, axis=-1, keepdims=True), _unit(offsets)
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
    return Region(domain, *bounds)


def approach_zeros(
    formula: sympy.Expr, coordinates: Coordinates, region: Region
) -> tuple[Array, Array]:
    """The points nearest to a zero that Newton's method finds, and a step across it at each.

    The step is one width long.
    """
    value_at = compile_formulas(coordinates, formula)
    slope_at = compile_formulas(coordinates, [derivative(formula, x) for x in coordinates])
    samples, widths = region.samples(), region.widths
    # Half the starts are the most promising samples, and half are anywhere.
    lowest = np.argsort(np.abs(value_at(samples)), axis=1)[:, :_STARTS, None]
    points = np.hstack([np.take_along_axis(samples, lowest, axis=1), samples[:, :_STARTS]])
    best, across = points, np.ones_like(points)
    for _ in range(_NEWTON_STEPS):
        values, slopes = value_at(points)[..., None], slope_at(points) * widths
        along = _unit(region.along(points, -np.sign(values) * _unit(slopes)))
        with np.errstate(all="ignore"):
            step = -values * along / (slopes * along).sum(axis=-1, keepdims=True)
        across = np.where(np.isfinite(step).all(axis=-1, keepdims=True), along, across)
        points = region.nearest(points + widths * np.nan_to_num(step, posinf=0, neginf=0))
        best = np.where(
            (np.abs(value_at(points)) <= np.abs(value_at(best)))[..., None], points, best
        )
    return best, across * widths


def where_not_finite(formula: sympy.Expr, coordinates: Coordinates, region: Region) -> Array | None:
    """A point of the region at which the formula is infinite or has no real value, if any."""
    value_at, samples = compile_formulas(coordinates, formula), region.samples()
    values = value_at(samples)
    typical = (
        float(np.median(np.abs(values[np.isfinite(values)]))) if np.isfinite(values).any() else 0
    )
    for guard in _guards(formula):
        zeros, across = approach_zeros(guard, coordinates, region)
        for side in (across, -across):
            path = [*(region.nearest(zeros + step * side) for step in _APPROACH), zeros]
            if (diverges := _diverges(value_at(np.array(path)), typical)).any():
                return zeros[diverges][0]
    return None if np.isfinite(values).all() else samples[~np.isfinite(values)][0]


def _diverges(values: Array, typical: float) -> Mask:
    """From the values at the distances `_APPROACH` and then at the point itself.

    Rounding keeps most poles finite. But toward one the values grow at least by equal steps, as a
    logarithm's do, until rounding stops them far above where they began.
    """
    with np.errstate(all="ignore"):
        far, near = np.abs(np.diff(values[:3], axis=0))
        grows = (near > 0.9 * far) & (far > 1e-6 * typical)
        towers = np.abs(values[3]) > 1e6 * (np.abs(values[0]) + typical)
    return ~np.isfinite(values).all(axis=0) | grows | towers


def _guards(formula: sympy.Expr) -> list[sympy.Expr]:
    guards = (guard for node in distinct_nodes([formula]) for guard in poles(node))
    return [g for g in dict.fromkeys(guards) if not (g.is_number or g.is_positive)]


def _unit(vectors: Array) -> Array:
    """Zero for a vector that is zero or not finite."""
    with np.errstate(all="ignore"):
        scaled = vectors / np.abs(vectors).max(axis=-1, keepdims=True)
        return np.nan_to_num(scaled / np.linalg.norm(scaled, axis=-1, keepdims=True))
