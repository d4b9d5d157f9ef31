"""Problems with unknowns, and the observations that are to determine them."""

from dataclasses import dataclass, replace

import numpy as np
import sympy

from stages.problem.arrays import Array, Indices
from stages.problem.geodesics import Metric
from stages.problem.surfaces import SurfaceProblem


@dataclass(frozen=True)
class Unknown:
    """A symbol left in the problem's formulas. Bounds may be infinite."""

    symbol: sympy.Symbol
    guess: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Observations:
    """`inputs` is τ (m, 1) or points (m, d); `values` is points (m, n) or u (m, 1).

    A missing value is NaN. `rows` (m,) are the rows' numbers in their file, and `notes` say what
    was done in reading it.
    """

    inputs: Array
    values: Array
    rows: Indices | None = None
    notes: tuple[str, ...] = ()

    @property
    def row_numbers(self) -> Indices:
        return np.arange(1, len(self.inputs) + 1) if self.rows is None else self.rows

    def take(self, chosen: Indices | slice) -> "Observations":
        return Observations(self.inputs[chosen], self.values[chosen], self.row_numbers[chosen])

    def converted(self, degrees: tuple[int, ...]) -> "Observations":
        """With these columns of `values` turned from degrees into radians."""
        if not degrees:
            return self
        values = self.values.copy()
        values[:, degrees] *= np.pi / 180
        return replace(self, values=values)


@dataclass(frozen=True)
class GeodesicFit:
    """The metric, start and velocity are formulas in the unknowns.

    An unknown start or velocity has symbols named like "start.r" and "velocity.r".
    """

    metric: Metric
    start: tuple[sympy.Expr, ...]
    velocity: tuple[sympy.Expr, ...]
    unknowns: tuple[Unknown, ...]
    observations: Observations


@dataclass(frozen=True)
class SurfaceFit:
    """The source, the boundary data and the density are formulas in the unknowns."""

    problem: SurfaceProblem
    unknowns: tuple[Unknown, ...]
    observations: Observations
