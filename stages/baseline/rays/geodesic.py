"""The study's one geodesic, from initial values or between two points.

The batch tracer goes first and finds where the geodesic stops. SciPy's DOP853 then follows it that
far, and the difference between the two is the error estimate.
"""

from dataclasses import replace

import numpy as np

from stages.baseline.rays.accuracy import norm_drift, relative_error
from stages.baseline.rays.dense import Steps, integrate
from stages.baseline.rays.results import KINDS, Geodesic, Status
from stages.baseline.rays.tracer import trace
from stages.baseline.rays.two_points import connect, tied
from stages.baseline.rays.vectors import kinds, speeds
from stages.problem.arrays import Array
from stages.problem.geodesics import GeodesicProblem, InitialValues, Metric

STEP_BUDGET = 200_000
"""Some thousands of orbits, or a minute or two of SciPy."""
# Steps' errors add up, and the polynomials between the steps are an order less accurate.
_STEP_SHARE = 1e-3
_FINEST = 1e-15  # Below this a step's error estimate is rounding.
_COARSEST = 1e-12  # One curve is cheap, and stops and ties must still be told apart.
# The tracer is the coarser of the two, so that they don't agree by making the same error.
_COARSER = 10
_CHECKS = 256
_MOST_TIES = 3  # The mirror images that symmetry usually gives.


def solve_geodesic(metric: Metric, problem: GeodesicProblem, tolerance: float) -> Geodesic:
    tolerance = min(max(_STEP_SHARE * tolerance, _FINEST), _COARSEST)
    if isinstance(problem, InitialValues):
        return _follow(metric, problem, tolerance)[0]
    found = connect(metric, problem, tolerance)
    if not len(found.lengths):
        still = InitialValues(problem.start, np.zeros_like(problem.start), 0.0)
        return replace(_follow(metric, still, tolerance)[0], status="not_found", connections=found)
    first, *ties = (
        _join(metric, problem.start, found.velocities[k], found.ends[k], tolerance)
        for k in np.flatnonzero(tied(found.lengths))[: 1 + _MOST_TIES]
    )
    found = replace(found, lengths=np.append(first.length, found.lengths[1:]))
    return replace(first, connections=found, ties=tuple(ties))


def _join(metric: Metric, start: Array, velocity: Array, end: Array, tolerance: float) -> Geodesic:
    """The geodesic that is aimed at `end`."""
    geodesic, steps = _follow(metric, InitialValues(start, velocity, 1.0), tolerance)
    miss = relative_error(np.array([start, geodesic.end]), np.array([start, end]))
    if geodesic.kind == "riemannian" and geodesic.length > 0:
        geodesic = replace(geodesic, length=_length_to(metric, steps, end))
    return replace(geodesic, error_estimate=max(geodesic.error_estimate, float(miss)))


def _length_to(metric: Metric, steps: Steps, end: Array) -> float:
    """The computed path's own length, carried on to `end`.

    Length is stationary, so this feels the path's errors only to second order. That matters beside
    a pole of the chart, where rounding changes the speed.
    """
    points, velocities = np.hsplit(steps.states, 2)
    speed = speeds(metric, points, velocities)
    further = speeds(metric, points[-1], velocities[-1] + (end - points[-1])) - speed[-1]
    return float(np.trapezoid(speed, steps.knots) + further)


def _follow(metric: Metric, problem: InitialValues, tolerance: float) -> tuple[Geodesic, Steps]:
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
        start=start,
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
    return replace(geodesic, error_estimate=float(relative_error(second, geodesic(checks)))), steps
