"""One geodesic, kept as a polynomial for each of the tracer's steps."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from stages.baseline.rays.tracer import each_step, trace
from stages.problem.arrays import Array
from stages.problem.geodesics import InitialValues, Metric

# On a step of DOP853, a polynomial of degree 7 through these points is better than the step.
_NODES = chebpts2(8)
_TO_SERIES = np.linalg.inv(chebvander(_NODES, 7))
_LONGEST_STEP = 1 / 128  # As a share of τ: a curve is drawn with a point for each step.
_ATTEMPTS_IN_A_STEP = 200  # Ten are usual. Only a step across a kink, too short to matter, fails.


@dataclass(frozen=True)
class Steps:
    """`states` (k + 1, 2n) holds x and v at the `knots`; `series` (k, 8, n) is x between them."""

    knots: Array
    states: Array
    series: Array


def integrate(metric: Metric, problem: InitialValues, tolerance: float, budget: int) -> Steps:
    """The steps up to `problem.tau`, or as far as they get.

    The points inside the steps are traced from their knots, all in one batch.
    """
    knots, states = each_step(metric, problem, tolerance, _LONGEST_STEP * problem.tau, budget)
    if len(knots) == 1:
        return Steps(knots, states, np.empty((0, len(_NODES), metric.dimension)))
    (starts, velocities), ends = np.hsplit(states[:-1], 2), np.hsplit(states[1:], 2)[0]
    taus = np.outer(np.diff(knots), (1 + _NODES[:-1]) / 2)
    inside = trace(metric, starts, velocities, taus, tolerance, budget=_ATTEMPTS_IN_A_STEP).points
    series = _TO_SERIES @ (np.concatenate([inside, ends[:, None]], axis=1) - starts[:, None])
    series[:, 0] += starts
    return Steps(knots, states, series)
