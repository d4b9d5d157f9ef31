"""The study's one geodesic, from initial values or between two points.

The batch tracer goes first and finds where the geodesic stops. SciPy's DOP853 then follows it that
far, and the difference between the two is the error estimate.
"""

from dataclasses import replace

import numpy as np

from stages.baseline.rays.accuracy import norm_drift, relative_error
from stages.baseline.rays.dense import integrate
from stages.baseline.rays.results import KINDS, Geodesic, Status
from stages.baseline.rays.tracer import trace
from stages.baseline.rays.two_points import connect, tied
from stages.baseline.rays.vectors import kinds, speeds
from stages.problem.geodesics import GeodesicProblem, InitialValues, Metric, TwoPoints

STEP_BUDGET = 200_000
"""Some thousands of orbits, and about a minute of SciPy."""
# Steps' errors add up, and the polynomials between the steps are an order less accurate.
_STEP_SHARE = 1e-3
_FINEST = 1e-15  # Below this a step's error estimate is rounding.
# The tracer is the coarser of the two, so that they don't agree by making the same error.
_COARSER = 10
_CHECKS = 256
_MOST_TIES = 3  # The mirror images that symmetry usually gives.


def solve_geodesic(metric: Metric, problem: GeodesicProblem, tolerance: float) -> Geodesic:
    tolerance = max(_STEP_SHARE * tolerance, _FINEST)
    if isinstance(problem, TwoPoints):
        return _shortest(metric, problem, tolerance)
    return _follow(metric, problem, tolerance)


def _shortest(metric: Metric, problem: TwoPoints, tolerance: float) -> Geodesic:
    found = connect(metric, problem, tolerance)
    if not len(found.lengths):
        still = _follow(metric, InitialValues(problem.start, 0 * problem.start, 0.0), tolerance)
        return replace(still, status="not_found", connections=found)
    first, *ties = (
        _follow(metric, InitialValues(problem.start, velocity, 1.0), tolerance)
        for velocity in found.velocities[tied(found.lengths)][: 1 + _MOST_TIES]
    )
    chord = np.array([problem.start, found.ends[0]])
    miss = float(relative_error(np.array([problem.start, first.end]), chord))
    error = max(first.error_estimate, miss)
    return replace(first, error_estimate=error, connections=found, ties=tuple(ties))


def _follow(metric: Metric, problem: InitialValues, tolerance: float) -> Geodesic:
    start, velocity, n = problem.start, problem.velocity, metric.dimension
    coarse, longest = _COARSER * tolerance, problem.tau / _CHECKS
    fate = trace(metric, start, velocity[None], problem.tau, coarse, None, longest, STEP_BUDGET)
    reached = float(fate.reached[0])
    steps = integrate(metric, replace(problem, tau=reached), tolerance, 2 * STEP_BUDGET)
    tau, moved = float(steps.knots[-1]), len(steps.series) > 0
    checks = np.linspace(0, tau, _CHECKS + 1)[: -1 if fate.status[0] else None]
    states = steps.states[steps.knots <= checks[-1]]
    geodesic = Geodesic(
        status=Status(fate.status[0]).label,
        tau=tau,
        velocity=velocity,
        end=steps.states[-1, :n],
        kind=KINDS[kinds(metric, start, velocity)],
        length=float(speeds(metric, start, velocity)) * tau,
        drift=float(norm_drift(metric, states[:, :n], states[:, n:])),
        error_estimate=0.0,
        knots=steps.knots if moved else np.array([0.0, 1.0]),
        series=steps.series if moved else start[None, None],
    )
    if not geodesic.stops_at(reached) or (geodesic.status == "ok" and tau < reached):
        geodesic = replace(geodesic, status=Status.UNRESOLVED.label)
    second = trace(metric, start, velocity[None], checks, coarse).points[0]
    return replace(geodesic, error_estimate=float(relative_error(second, geodesic(checks))))
