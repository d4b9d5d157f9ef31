"""Functions of the radius, as Chebyshev series on panels between given edges."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from stages.problem.arrays import Array, Mask

DEGREE = 16
# The last coefficients of a series bound what it leaves out.
TAIL = 3
_NODES = chebyshev.chebpts2(DEGREE + 1)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, DEGREE))
_TO_INTEGRALS = chebyshev.chebval(_NODES, chebyshev.chebint(_TO_SERIES, lbnd=-1))[:, 1:]


@dataclass(frozen=True)
class Panels:
    """Functions are given by their values at `radii`, and vanish at radius 0."""

    edges: Array

    @property
    def radii(self) -> Array:
        share = (_NODES[1:] + 1) / 2
        return (np.outer(self.edges[:-1], 1 - share) + np.outer(self.edges[1:], share)).ravel()

    def integrals(self, values: Array) -> Array:
        """The integral from 0 to each of the radii."""
        within = self._by_panel(values) @ _TO_INTEGRALS * np.diff(self.edges)[:, None] / 2
        return (within + (np.cumsum(within[:, -1]) - within[:, -1])[:, None]).ravel()

    def errors(self, values: Array) -> Array:
        """Each panel's share of the integral's error."""
        return np.abs(self._by_panel(values) @ _TO_SERIES[-TAIL:].T).max(axis=1) * np.diff(
            self.edges
        )

    def split(self, chosen: Mask) -> "Panels":
        return Panels(np.union1d(self.edges, (self.edges[:-1] + self.edges[1:])[chosen] / 2))

    @staticmethod
    def _by_panel(values: Array) -> Array:
        rows = values.reshape(-1, DEGREE)
        return np.column_stack([[0, *rows[:-1, -1]], rows])
