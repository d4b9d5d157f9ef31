"""Newton's method for the least energy on one grid."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError

from stages.baseline.surface.energy import Energy, State
from stages.baseline.surface.linear import Solver, choose_solver
from stages.problem.arrays import Array, Mask

_MOST_STEPS = 80
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4
# A fresh grid's normals are trusted this far: full trust overshoots at steep walls.
_FIRST_TRUST = 0.9
# Iteration stops when what remains is this share of the way come, or of the error wanted.
_SETTLED = 0.03
# On the first grid the way come is the whole range; no more than this share of it counts.
_LONGEST_WAY = 0.01
# Steps are never assumed to shrink faster, or slower, than by these ratios.
_CONTRACTION = (0.2, 0.8)
# An area so many times that of the first guess means that the energy has no minimum.
_RUNAWAY = 1e3
# Tried in turn where a metric that varies with height makes the Hessian indefinite.
_DAMPINGS = (0.0, 1e-3, 1e-2, 0.1, 1.0, 10.0, 1e2, 1e4)
# A Gauss rule misjudges a cell across which the metric changes much. In hyperbolic space a surface
# would exploit that, and climb to infinity for free between two nodes. So iteration stops, for the
# cell to be split, when log A changes across it by this much for each dimension.
_MOST_STRAIN = 1.0


@dataclass(frozen=True)
class Goal:
    """The RMS error that the whole refinement aims at, and the work left to it."""

    error: float
    work: float


@dataclass(frozen=True)
class Minimum:
    """`remainder` estimates the RMS size of the Newton steps not taken, and `rest` their sum.

    `strained` marks, for each axis, the cells that stopped the iteration early. If the heights
    `ran_away`, `overload` is the share by which the source's work exceeded the area that it cost.
    `convex` says that no step met an indefinite Hessian.
    """

    coefficients: Array
    area: float
    steps: int
    remainder: float
    rest: Array
    work: float
    ran_away: bool
    overload: float
    convex: bool
    strained: list[Mask]

    @property
    def is_sound(self) -> bool:
        return not self.ran_away and bool(np.isfinite(self.area + self.remainder))


def minimize(energy: Energy, start: Array, goal: Goal) -> Minimum:
    solver = choose_solver(energy.axes, convex=not energy.pullback.depends_on_height)
    coefficients, state = start, energy.state(start)
    dual = [_FIRST_TRUST * component / state.density for component in state.normal]
    first, ceiling = state, _RUNAWAY * state.area
    most = _MOST_STRAIN * max(energy.dimension, 2)
    # Data with a jump strains its cells on any grid.
    bearable = [np.maximum(1.5 * strain, most) for strain in energy.strains(state)]
    strained = [np.zeros(len(limit), dtype=bool) for limit in bearable]
    sizes: list[float] = []
    last, convex = np.zeros_like(start), True
    while len(sizes) < _MOST_STEPS and solver.work < goal.work and state.area < ceiling:
        gradient = energy.gradient(state)
        step, damped = _descent(solver, energy.hessian(state, dual), -gradient)
        convex &= not damped
        if step is None or (damped and -np.vdot(gradient, step) <= state.noise):
            break  # The second is a saddle, which no damped step leaves.
        # A step that flattens a thin fin is short, but shows in the share of the area it saves.
        saving = -np.vdot(gradient, step) / state.area * np.ptp(coefficients)
        size = max(energy.rms(energy.values(step)), float(saving))
        # A damped step is short however far the minimum is, so it never counts as progress.
        sizes.append(max([size, *(sizes[-1:] if damped else [])]))
        last, whole = step, energy.state(coefficients + step)
        found = _backtrack(energy, state, whole, coefficients, step, gradient, bearable)
        if found is None:
            break
        # The dual takes the whole step in any case, and so stiffens wherever that overshot.
        dual = energy.next_dual(state, whole if np.isfinite(whole.area) else found[1], dual)
        coefficients, state = found
        strained = [strain > limit for strain, limit in zip(energy.strains(state), bearable)]
        if any(cells.any() for cells in strained):
            break
        moved = energy.rms(energy.values(coefficients - start))
        way = min(moved, _LONGEST_WAY * np.ptp(coefficients))
        if len(sizes) > 1 and not damped and _remainder(sizes) <= _SETTLED * max(way, goal.error):
            break
    ran_away = bool(state.area > ceiling)
    gain = -energy.change(first, state, coefficients - start) if ran_away else 0.0
    overload = gain / state.area
    remainder = _remainder(sizes)
    rest = last * (remainder / sizes[-1] if sizes and sizes[-1] else 0.0)
    return Minimum(
        coefficients,
        state.area,
        len(sizes),
        remainder,
        rest,
        solver.work,
        ran_away,
        overload,
        convex,
        strained,
    )


def _remainder(sizes: list[float]) -> float:
    """The rest of the geometric series that the last two steps begin."""
    if not sizes:
        return np.inf
    if len(sizes) > 2 and sizes[-2] > max(sizes[-3], sizes[-1]):
        return sizes[-2]  # Along a curved valley, long and short steps alternate.
    ratio = sizes[-1] / sizes[-2] if len(sizes) > 1 and sizes[-2] else 1.0
    ratio = float(np.clip(ratio, *_CONTRACTION))
    return sizes[-1] * ratio / (1 - ratio)


def _descent(solver: Solver, hessian: Array, load: Array) -> tuple[Array | None, bool]:
    """Newton's step, damped by no more than it takes to make the system definite."""
    d = load.ndim
    vertical = hessian[d:, d:].copy()
    for damping in _DAMPINGS if vertical.size else _DAMPINGS[:1]:
        hessian[d:, d:] = vertical + damping * np.abs(vertical)
        with suppress(LinAlgError):
            return solver.solve(hessian, load), damping > 0
    return None, True


def _backtrack(
    energy: Energy,
    state: State,
    whole: State,
    coefficients: Array,
    step: Array,
    gradient: Array,
    bearable: list[Array],
) -> tuple[Array, State] | None:
    slope = float(np.vdot(gradient, step))
    for share in 0.5 ** np.arange(_MOST_HALVINGS):
        trial = whole if share == 1 else energy.state(coefficients + share * step)
        allowed = state.noise + _SUFFICIENT_DECREASE * share * slope
        sound = all((s <= 2 * limit).all() for s, limit in zip(energy.strains(trial), bearable))
        if sound and energy.change(state, trial, share * step) <= allowed:
            return coefficients + share * step, trial
    return None
