"""One geodesic by SciPy's DOP853, kept as a polynomial for each step."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander
from scipy.integrate import DOP853

from stages.baseline.rays.step import KINK_TOLERANCE, compile_rays
from stages.baseline.rays.stopping import Survey
from stages.problem.arrays import Array
from stages.problem.geodesics import InitialValues, Metric

# DOP853's dense output has degree 7, so eight values give it exactly.
_NODES = chebpts2(8)
_TO_SERIES = np.linalg.inv(chebvander(_NODES, 7))
_LONGEST_STEP = 1 / 128  # As a share of τ: it keeps the polynomials as good as the steps.


@dataclass(frozen=True)
class Steps:
    """`states` (k + 1, 2n) holds x and v at the `knots`; `series` (k, 8, n) is x between them."""

    knots: Array
    states: Array
    series: Array


def integrate(metric: Metric, problem: InitialValues, tolerance: float, budget: int) -> Steps:
    """The steps up to `problem.tau`, or as far as they get. That τ must not lie past a stop."""
    n = metric.dimension
    knots, states, series = [0.0], [np.concatenate([problem.start, problem.velocity])], []
    steps = _steps(metric, states[0], problem.tau, tolerance)
    with np.errstate(all="ignore"):  # A trial step may end where g is undefined; SciPy refuses it.
        for solver in islice(steps, budget if problem.tau else 0):
            taus = knots[-1] + (solver.t - knots[-1]) * (1 + _NODES) / 2
            series.append(_TO_SERIES @ (solver.dense_output()(taus).T - states[-1])[:, :n])
            series[-1][0] += states[-1][:n]
            knots.append(solver.t)
            states.append(solver.y)
    return Steps(np.array(knots), np.array(states), np.reshape(series, (-1, len(_NODES), n)))


def _steps(metric: Metric, state: Array, end: float, tolerance: float) -> Iterator[DOP853]:
    """The solver after each step. Errors are weighed just as they are in a batch of rays."""
    n, longest = len(state) // 2, _LONGEST_STEP * end
    native = compile_rays(metric, False)
    force, look = native.at_a_point("force"), native.at_a_point("survey")

    def slope(_: float, state: Array) -> Array:
        return np.concatenate([state[n:], force(state)])

    def start(tau: float, state: Array, step: float) -> DOP853:
        return DOP853(slope, tau, state, end, longest, first_step=step)

    def advance(solver: DOP853, seen: Survey, tolerance: float) -> bool:
        allowed = max(tolerance, seen.noise) / np.sqrt(seen.weights)
        solver.rtol, solver.atol = 0.0, np.concatenate([np.full(n, np.inf), allowed])
        solver.max_step = min(seen.longest_step(end), longest)
        solver.step()
        return solver.status != "failed"

    solver = start(0.0, state, longest)
    while solver.status == "running":
        seen = Survey.unpack(look(solver.y).tolist(), metric)
        if seen.blurred:
            return
        if not advance(solver, seen, tolerance):
            solver = start(solver.t, solver.y, np.spacing(solver.t))
            if not advance(solver, seen, KINK_TOLERANCE):
                return
        yield solver
