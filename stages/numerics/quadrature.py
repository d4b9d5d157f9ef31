"""Quadrature rules on intervals and domains."""

import math
from functools import cache, reduce

import numpy as np
from scipy.special import roots_gegenbauer

from stages.numerics.sampling import interior_points
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain

# With fewer points an axis than this, Sobol points beat a tensor rule on all but the gentlest data.
_FEWEST_AXIS_POINTS = 8
# Higher orders gain nothing in float64, and short panels cope better with kinks.
_HIGHEST_ORDER = 32

_legendre = cache(np.polynomial.legendre.leggauss)


def composite_gauss(breaks: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights of the `order`-point Gauss rule on each interval between the breaks."""
    nodes, weights = _legendre(order)
    half = np.diff(breaks)[:, None] / 2
    return (breaks[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def domain_quadrature(domain: Domain, budget: int) -> tuple[Array, Array]:
    """At most `budget` points (m, d) inside the domain, and positive weights (m,).

    The rule is a tensor product, crowded toward the walls, where the budget gives it enough points
    an axis; otherwise Sobol points. Comparing two budgets estimates its error.
    """
    d = domain.dimension
    count = int(budget ** (1 / d) + 1e-9)
    if count < _FEWEST_AXIS_POINTS:
        count = 1 << (budget.bit_length() - 1)  # Sobol points are balanced in powers of two.
        return interior_points(domain, count, 0), np.full(count, domain.volume / count)
    if isinstance(domain, Box):
        return _tensor([_graded(a, b, count) for a, b in zip(domain.lower, domain.upper)])
    return _spherical(domain, count)


def _graded(lower: float, upper: float, count: int) -> tuple[Array, Array]:
    """Gauss rules crowd toward their ends already; long ones also get t = sin²(πs/2).

    That makes smooth the square root with which a surface leaves a wall vertically.
    """
    panels = math.ceil(count / _HIGHEST_ORDER)
    nodes, weights = composite_gauss(np.linspace(0, 1, panels + 1), count // panels)
    if panels > 1:
        weights = weights * np.pi / 2 * np.sin(np.pi * nodes)
        nodes = np.sin(np.pi * nodes / 2) ** 2
    return lower + (upper - lower) * nodes, (upper - lower) * weights


def _tensor(rules: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    nodes, weights = zip(*rules)
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1)
    return points.reshape(-1, len(rules)), reduce(np.multiply.outer, weights).ravel()


def _spherical(ball: Ball, count: int) -> tuple[Array, Array]:
    """Radius × Gauss–Gegenbauer in the cosine of each polar angle × trapezoid in the azimuth."""
    d = ball.dimension
    radii, radial_weights = _graded(ball.inner_radius, ball.radius, count)
    azimuths = 2 * np.pi * (np.arange(count) + 0.5) / count
    nodes, weights = _tensor(
        [
            (radii, radial_weights * radii ** (d - 1)),
            (azimuths, np.full(count, 2 * np.pi / count)),
            *(roots_gegenbauer(count, power / 2) for power in range(1, d - 1)),
        ]
    )
    radius, azimuth, *cosines = nodes.T
    directions = np.column_stack([np.cos(azimuth), np.sin(azimuth)])
    for cosine in cosines:
        directions = np.column_stack([directions * np.sqrt(1 - cosine**2)[:, None], cosine])
    return ball.center + radius[:, None] * directions, weights
