"""Root-mean-square differences between surfaces."""

from collections.abc import Callable

import numpy as np

from stages.numerics.quadrature import domain_quadrature
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain

Heights = Callable[[Array], Array]

_POINTS_UP_TO_2D, _POINTS = 2**13, 2**15
_MARGIN = 0.05  # The interior is the middle 90% of each axis.


class Distances:
    """RMS differences over one domain. Networks are slow to evaluate, so each is read only once."""

    def __init__(self, domain: Domain) -> None:
        budget = _POINTS_UP_TO_2D if domain.dimension <= 2 else _POINTS
        self._points, self._weights = domain_quadrature(domain, budget)
        self._read: list[tuple[Heights, Array]] = []

    def __call__(self, first: Heights, second: Heights) -> float:
        squares = (self._heights(first) - self._heights(second)) ** 2
        return float(np.sqrt(np.average(squares, weights=self._weights)))

    def _heights(self, surface: Heights) -> Array:
        for known, heights in self._read:
            if known is surface:
                return heights
        self._read.append((surface, surface(self._points)))
        return self._read[-1][1]


def interior(domain: Domain) -> Domain:
    if isinstance(domain, Box):
        margin = _MARGIN * (domain.upper - domain.lower)
        return Box(domain.lower + margin, domain.upper - margin)
    if not domain.inner_radius:
        return Ball(domain.center, domain.radius * (1 - 2 * _MARGIN))
    gap = _MARGIN * (domain.radius - domain.inner_radius)
    return Ball(domain.center, domain.radius - gap, domain.inner_radius + gap)
