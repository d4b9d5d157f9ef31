"""Regions of known perimeter inside a domain, for asking which is loaded the most."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy

from stages.numerics.quadrature import domain_quadrature
from stages.numerics.sampling import sobol
from stages.problem.arrays import Array
from stages.problem.domains import Ball, unit_sphere_area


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


@lru_cache(maxsize=2)
def _cube_points(count: int, dimension: int) -> Array:
    return 2 * sobol(count, dimension, 0) - 1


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
