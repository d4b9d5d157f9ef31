"""Choosing the solution that gives u."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import sympy

from stages.mesh.surface.results import Delivery
from stages.problem.surfaces import SurfaceProblem

if TYPE_CHECKING:
    from stages.baseline.surface.results import SplineSurface
    from stages.pinn.surface.results import TrainedSurface


def deliver(
    problem: SurfaceProblem,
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
        return Delivery(problem, exact, baseline, network, "pinn", comparable)
    return baseline and Delivery(problem, exact, baseline, network, "baseline", comparable)


def _estimate(solution: "SplineSurface | TrainedSurface | None") -> float:
    if solution is None or solution.status in ("failed", "no_solution"):
        return math.inf
    return math.inf if solution.error_estimate is None else solution.error_estimate
