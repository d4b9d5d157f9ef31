"""Newton's method for the least energy on one grid."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError

from stages.baseline.surface.energy import Energy, State
from stages.baseline.surface.linear import BandedCholesky, ConjugateGradients
from stages.problem.arrays import Array

_MOST_STEPS = 40
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4
# Changes of energy below this share of the area are rounding.
_ENERGY_NOISE = 1e-13
# A fresh grid's normals are trusted this far: full trust overshoots at steep walls.
_FIRST_TRUST = 0.9
# Iteration stops when what remains is this share of the way come, or of the error wanted.
_SETTLED = 0.03
# Steps are never assumed to shrink faster, or slower, than by these ratios.
_CONTRACTION = (0.2, 0.8)
# An area so many times that of the first guess means that the energy has no minimum.
_RUNAWAY = 1e3


@dataclass(frozen=True)
class Goal:
    """The RMS error that the whole refinement aims at, and the work left to it."""

    error: float
    work: float


@dataclass(frozen=True)
class Minimum:
    """`remainder` estimates the RMS size of the Newton steps not taken."""

    coefficients: Array
    area: float
    steps: int
    remainder: float
    work: float
    settled: bool
    ran_away: bool


def minimize(energy: Energy, start: Array, goal: Goal) -> Minimum:
    solver = (BandedCholesky if energy.dimension <= 2 else ConjugateGradients)(energy.axes)
    coefficients, state = start, energy.state(start)
    dual = [_FIRST_TRUST * component / state.density for component in state.normal]
    ceiling = _RUNAWAY * state.area
    sizes: list[float] = []
    remainder, settled = np.inf, False
    while (
        not settled
        and state.area < ceiling
        and len(sizes) < _MOST_STEPS
        and solver.work < goal.work
    ):
        gradient = energy.gradient(state)
        step = _descent(solver, energy.hessian(state, dual), -gradient)
        if step is None:
            break
        sizes.append(energy.rms(energy.values(step)))
        found = _backtrack(energy, state, coefficients, step, -float(np.vdot(gradient, step)))
        if found is None:
            remainder = sizes[-1]
            break
        coefficients, after = found
        dual, state = energy.next_dual(state, after, dual), after
        remainder = _remainder(sizes)
        moved = energy.rms(energy.values(coefficients - start))
        settled = len(sizes) > 1 and remainder <= _SETTLED * max(
            min(moved, _FIRST * np.ptp(coefficients)), goal.error
        )
    ran_away = bool(state.area > ceiling)
    return Minimum(coefficients, state.area, len(sizes), remainder, solver.work, settled, ran_away)


_FIRST = 0.01


def _remainder(sizes: list[float]) -> float:
    """The rest of the geometric series that the last two steps begin."""
    ratio = sizes[-1] / sizes[-2] if len(sizes) > 1 and sizes[-2] else 1.0
    ratio = float(np.clip(ratio, *_CONTRACTION))
    return sizes[-1] * ratio / (1 - ratio)


def _descent(
    solver: BandedCholesky | ConjugateGradients, hessian: Array, load: Array
) -> Array | None:
    """Newton's step or, where a metric that varies with height spoils convexity, a safer one."""
    d = load.ndim
    for _ in range(2):
        try:
            return solver.solve(hessian, load)
        except LinAlgError:
            hessian[:d, d:] = hessian[d:, :d] = 0
            hessian[d:, d:] = np.abs(hessian[d:, d:])
    return None


def _backtrack(
    energy: Energy, state: State, coefficients: Array, step: Array, gain: float
) -> tuple[Array, State] | None:
    for share in 0.5 ** np.arange(_MOST_HALVINGS):
        trial = energy.state(coefficients + share * step)
        allowed = _ENERGY_NOISE * state.area - _SUFFICIENT_DECREASE * share * gain
        if energy.change(state, trial, share * step) <= allowed:
            return coefficients + share * step, trial
    return None
