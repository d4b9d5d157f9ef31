"""Root-mean-square differences between two surfaces."""

from collections.abc import Callable

import numpy as np

from stages.numerics.quadrature import domain_quadrature
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain

Heights = Callable[[Array], Array]

_POINTS = 2**15
_MARGIN = 0.05  # The interior is the middle 90% of each axis.


def rms_difference(first: Heights, second: Heights, domain: Domain) -> float:
    points, weights = domain_quadrature(domain, _POINTS)
    return float(np.sqrt(np.average((first(points) - second(points)) ** 2, weights=weights)))


def interior(domain: Domain) -> Domain:
    if isinstance(domain, Box):
        margin = _MARGIN * (domain.upper - domain.lower)
        return Box(domain.lower + margin, domain.upper - margin)
    if not domain.inner_radius:
        return Ball(domain.center, domain.radius * (1 - 2 * _MARGIN))
    gap = _MARGIN * (domain.radius - domain.inner_radius)
    return Ball(domain.center, domain.radius - gap, domain.inner_radius + gap)
