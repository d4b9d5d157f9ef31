"""Problems with unknowns, and the observations that are to determine them."""

from dataclasses import dataclass

import sympy

from stages.problem.arrays import Array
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
    """`inputs` is τ (m, 1) or points (m, d); `values` is points (m, n) or u (m, 1)."""

    inputs: Array
    values: Array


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
