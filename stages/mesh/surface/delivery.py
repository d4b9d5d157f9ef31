"""Choosing the solution that gives u."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import sympy

from stages.mesh.surface.results import Delivery
from stages.numerics.compiled import compile_formulas
from stages.numerics.sampling import interior_points
from stages.problem.surfaces import SurfaceProblem

if TYPE_CHECKING:
    from stages.baseline.surface.results import SplineSurface
    from stages.pinn.surface.results import TrainedSurface

_POINTS_CHECKED = 2**14


def deliver(
    problem: SurfaceProblem,
    margins: tuple[sympy.Expr, ...],
    exact: sympy.Expr | None,
    baseline: "SplineSurface | None",
    networks: "Sequence[TrainedSurface | None]",
    comparable: bool,
) -> Delivery | None:
    """The method with the smaller error estimate; None if there is no surface to deliver."""
    judges = [baseline] if baseline and baseline.status != "failed" else networks
    if any(solution and solution.status == "no_solution" for solution in judges):
        return None
    baseline = baseline if _estimate(baseline) < math.inf else None
    network = min((n for n in networks if _estimate(n) < math.inf), key=_estimate, default=None)
    if network and (not baseline or (comparable and _estimate(network) < _estimate(baseline))):
        delivery = Delivery(problem, exact, baseline, network, "pinn", comparable)
    elif baseline:
        delivery = Delivery(problem, exact, baseline, network, "baseline", comparable)
    else:
        return None
    return None if margins and _leaves_domain(delivery, margins) else delivery


def _leaves_domain(delivery: Delivery, margins: tuple[sympy.Expr, ...]) -> bool:
    problem = delivery.problem
    points = interior_points(problem.domain, _POINTS_CHECKED, 0)
    graph = np.column_stack([points, delivery.solution(points)])
    symbols = (*problem.coordinates, problem.density.height)
    return bool((compile_formulas(symbols, margins)(graph) < 0).any())


def _estimate(solution: "SplineSurface | TrainedSurface | None") -> float:
    if solution is None or solution.status in ("failed", "no_solution"):
        return math.inf
    return math.inf if solution.error_estimate is None else solution.error_estimate
