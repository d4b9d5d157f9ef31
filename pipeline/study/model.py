"""A study as the planners see it: checked, and with the parameters' values put in."""

from dataclasses import dataclass

import sympy

from stages.problem.arrays import Array
from stages.problem.fitting import GeodesicFit, SurfaceFit
from stages.problem.geodesics import GeodesicProblem, Metric, Placement, Rays, Sphere
from stages.problem.slices import Slices
from stages.problem.surfaces import SurfaceProblem
from stages.problem.training import Training

Parameters = tuple[tuple[sympy.Symbol, sympy.Expr], ...]
"""(symbol, value) pairs. `substitute(formulas, dict(parameters))` puts them in."""


@dataclass(frozen=True)
class Solving:
    """`tolerance` is the baseline's. There are no `seeds` if the PINN is switched off."""

    tolerance: float
    training: Training
    seeds: tuple[int, ...]


@dataclass(frozen=True)
class GeodesicStudy(Solving):
    """`symbolic_metric` still has its parameters as symbols; `parameters` has those it uses.

    `typed_metric` has their values. `metric` is the same, in the form that the solvers evaluate.
    """

    symbolic_metric: Metric
    parameters: Parameters
    typed_metric: Metric
    metric: Metric
    geodesic: GeodesicProblem | None
    rays: Rays | None
    sphere: Sphere | None
    directions: tuple[int, ...] | None
    placement: Placement
    slices: Slices


@dataclass(frozen=True)
class SurfaceStudy(Solving):
    """Each of `margins` is positive in the stated domain of the metric around the surface."""

    problem: SurfaceProblem
    margins: tuple[sympy.Expr, ...]
    exact: sympy.Expr | None
    probes: Array
    slices: Slices


@dataclass(frozen=True)
class FitStudy(Solving):
    fit: GeodesicFit | SurfaceFit


@dataclass(frozen=True)
class Description:
    """For the report: the study's name and settings, and numbers that a paper gave for it.

    `settings` is the study file as JSON text. `reported` is by dotted paths into metrics.json.
    """

    name: str
    title: str
    settings: str
    reported: dict[str, float]
