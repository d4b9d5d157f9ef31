"""Parts of a domain: regions of known perimeter, and cells graded toward a formula's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from stages.numerics.features import Partition, partition
from stages.numerics.quadrature import domain_quadrature
from stages.numerics.sampling import sobol
from stages.problem.arrays import Array
from stages.problem.domains import INNER, OUTER, Ball, Box, Domain, Face, unit_sphere_area

_DEVIATIONS = 3  # Standard deviations of a sampling error that are allowed for.


@dataclass(frozen=True)
class RoundedBox:
    """The points within `radius` of the box center ± flats. A rectangle's Cheeger set is one."""

    center: Array
    flats: Array
    radius: float

    @property
    def steiner_terms(self) -> Array:
        """Term k is the volume that lies beyond the flats along exactly k axes."""
        k = np.arange(len(self.center) + 1)
        balls = np.array([unit_sphere_area(n) / n if n else 1.0 for n in range(len(k))])
        return balls * self.radius**k * np.poly(-2 * self.flats)[::-1]


Region = RoundedBox | Ball


def perimeter(region: Region) -> float:
    if isinstance(region, Ball):
        return sum(region.face_area(face) for face in region.faces)
    terms = region.steiner_terms
    return float(np.arange(len(terms)) @ terms / region.radius)


def region_quadrature(region: Region, budget: int) -> tuple[Array, Array]:
    """Points in the region, and weights that sum to its volume."""
    if isinstance(region, Ball):
        return domain_quadrature(region, budget)
    # Fill the bounding box, then draw each of its corner cubes in along rays to a ball.
    spread = _cube_points(budget, len(region.center)) * (region.flats + region.radius)
    flat = np.clip(spread, -region.flats, region.flats)
    beyond = spread - flat
    rounded = np.count_nonzero(beyond, axis=1)
    length = np.linalg.norm(beyond, axis=1)
    shrink = np.divide(np.abs(beyond).max(axis=1), length, out=np.ones(budget), where=rounded > 0)
    weights = shrink**rounded
    weights *= region.steiner_terms.sum() / weights.sum()
    return region.center + flat + shrink[:, None] * beyond, weights


def unsampled_load(region: Region, cells: Partition, count: int) -> float:
    """How wrong a rule of `count` points may be about the integral of the partitioned formula.

    A cell that is smaller than one point's share may be missed, or be counted as if it were that
    large. Only its departure from the formula's usual value matters.
    """
    reach = region.radius + (region.flats if isinstance(region, RoundedBox) else 0)
    sides = np.minimum(cells.upper, region.center + reach) - np.maximum(
        cells.lower, region.center - reach
    )
    inside = (sides > 0).all(axis=1)
    shares = (sides / (2 * reach))[inside].prod(axis=1)
    bounds = np.nan_to_num(cells.bounds[inside, 0])
    order = np.argsort(bounds[:, 0])
    usual = bounds[order[np.searchsorted(shares[order].cumsum(), shares.sum() / 2)], 0]
    departure = np.abs(bounds - usual).max(axis=1) * (shares < 1 / count)
    # Each such cell holds a point with the chance `shares * count`, so their errors are Poisson's.
    deviation = np.sqrt(departure**2 @ shares / count)
    return float(_DEVIATIONS * deviation * np.prod(2 * reach * np.ones(len(region.center))))


@lru_cache(maxsize=2)
def _cube_points(count: int, dimension: int) -> Array:
    return 2 * sobol(count, dimension, 0) - 1


def cell_partition(
    domain: Domain,
    faces: tuple[Face, ...],
    coordinates: Sequence[sympy.Symbol],
    formulas: Sequence[sympy.Expr],
    budget: int,
) -> Partition:
    """The formulas' partition where the faces meet; with none, in the whole domain.

    A ball's cells are boxes that overlap it, so their centres may lie a little outside.
    """
    if isinstance(domain, Box):
        corners = np.array([domain.lower, domain.upper], dtype=float)
        for face in faces:
            corners[:, face[0]] = domain.wall(face)
        return partition(coordinates, formulas, corners[0], corners[1], budget=budget)
    inner, outer = map(domain.wall, 2 * faces or (INNER, OUTER))
    if faces:
        formulas = [
            with_radius(f, coordinates, domain.center, sympy.Float(outer)) for f in formulas
        ]
    squared = sympy.Add(*((x - c) ** 2 for x, c in zip(coordinates, domain.center)))
    within = (squared - inner**2, outer**2 - squared)
    lower, upper = domain.center - outer, domain.center + outer
    return partition(coordinates, formulas, lower, upper, within=within, budget=budget)


def with_radius(
    formula: sympy.Expr, coordinates: Sequence[sympy.Symbol], center: Array, radius: sympy.Expr
) -> sympy.Expr:
    """The formula with `radius` put for the distance from the centre, in each sum of its squares.

    Intervals can't see that x² + y² is constant on a circle, and would search all along it.
    """
    shift = {x: x + sympy.Float(c) for x, c in zip(coordinates, center) if c}

    def rewritten(node: sympy.Expr) -> sympy.Expr:
        squares = [term for term in node.args if _is_square_term(term, coordinates)]
        polynomial = sympy.Add(*squares).xreplace(shift)
        factor = polynomial.diff(coordinates[0], 2) / 2
        if factor == 0 or not factor.is_number:
            return node
        rest = sympy.expand(polynomial - factor * sum(x**2 for x in coordinates))
        return node - sympy.Add(*squares) + factor * radius**2 + rest if rest.is_number else node

    return formula.replace(lambda node: node.is_Add, rewritten)


def _is_square_term(term: sympy.Expr, coordinates: Sequence[sympy.Symbol]) -> bool:
    power = term.as_independent(*coordinates)[1]
    return bool(power.is_Pow and power.exp == 2 and power.base.is_polynomial(*coordinates))


def describe(region: Region) -> str:
    if isinstance(region, RoundedBox):
        reach = region.flats + region.radius
        corners = f"{point_text(region.center - reach)} to {point_text(region.center + reach)}"
        return f"the box from {corners}, with its corners rounded to radius {region.radius:.3g}"
    inner = f"beyond {region.inner_radius:.4g} and " if region.inner_radius else ""
    return f"the region {inner}within {region.radius:.4g} of {point_text(region.center)}"


def point_text(point: Array) -> str:
    return "(" + ", ".join(f"{x:.4g}" for x in point) + ")"
