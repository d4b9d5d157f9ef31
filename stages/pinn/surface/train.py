"""The minimal surface PINN: one network for any dimension, domain and area density."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from stages.numerics.walls import Walls, span
from stages.pinn.results import Status, Stop, join
from stages.pinn.surface.area import area_of
from stages.pinn.surface.results import TrainedSurface
from stages.pinn.surface.setting import Attempt, Setting
from stages.pinn.surface.strategy import attempts
from stages.pinn.tensors import choose_device
from stages.problem.arrays import Array
from stages.problem.domains import Box
from stages.problem.surfaces import SurfaceProblem
from stages.problem.training import Training

# The faces of a wire frame leave most of the tolerance to what they bound.
_FACE_TOLERANCE_SHARE = 0.5
_INHERITED_SHARE = 0.5  # Of the faces' RMS error, this much is felt inside.
_WORK_A_DIMENSION = 2e8  # Rough operations in a step, for the choice of a device.

_REASONS: dict[Stop, str] = {
    "tolerance": "The estimated error is within the tolerance.",
    "stall": "Training stalled at an estimated error of {:.2g} of the range.",
    "budget": "The budget of steps ran out at an estimated error of {:.2g} of the range.",
}
_FAILED = "The network or the equation's residual was never finite."
_EDGES_ONLY = "Data on the edges alone doesn't determine a surface."


@dataclass(frozen=True)
class _Solution:
    setting: Setting
    best: Attempt
    stop: Stop

    def __call__(self, points: Array) -> Array:
        return self.best.ansatz(points)


def train_surface(problem: SurfaceProblem, training: Training, seed: int) -> TrainedSurface:
    """The surface, to an RMS error of the tolerance times its range if the budget allows."""
    generator = np.random.default_rng(seed)
    device = choose_device(training.device, _WORK_A_DIMENSION * problem.dimension)
    with np.errstate(all="ignore"):  # A state that isn't finite is dropped, not warned of.
        if training.plain and isinstance(problem.domain, Box) and problem.dimension > 2:
            return _summary(_on_edges(Setting(problem, None, training, generator, device)), seed)
        return _summary(_spanned(problem, training, generator, device), seed)


def _spanned(
    problem: SurfaceProblem,
    training: Training,
    generator: np.random.Generator,
    device: torch.device,
) -> _Solution:
    errors: dict[int, list[float]] = {}

    def solve(cell: SurfaceProblem, walls: Walls) -> _Solution:
        missing = problem.dimension - cell.dimension
        own = replace(training, tolerance=training.tolerance * _FACE_TOLERANCE_SHARE**missing)
        below = errors.get(cell.dimension - 1, [0.0])
        inherited = _INHERITED_SHARE * math.hypot(*below) / math.sqrt(len(below))
        solution = _solve(Setting(cell, walls, own, generator, device), inherited, not missing)
        errors.setdefault(cell.dimension, []).append(solution.best.error)
        return solution

    return span(problem, solve)


def _solve(setting: Setting, inherited: float, thorough: bool) -> _Solution:
    """`inherited` is the error that the boundary data brings, which no training can lessen."""
    tried: list[Attempt] = []
    for attempt in attempts(setting, thorough):
        whole = setting.attempt(attempt.ansatz, math.hypot(attempt.error, inherited))
        tried.append(replace(attempt, error=whole.error, share=whole.share))
        if whole.share <= setting.training.tolerance:
            return _Solution(setting, tried[-1], "tolerance")
        if attempt.error < inherited:
            tried[-1] = replace(tried[-1], stalled=True)
            break
    best = min(tried, key=lambda attempt: attempt.error)
    return _Solution(setting, best, "stall" if tried[-1].stalled else "budget")


def _on_edges(setting: Setting) -> _Solution:
    """The paper's problem, whose solutions differ among themselves by as much as the data does."""
    unreachable = replace(setting.training, tolerance=0.0)
    setting.training = unreachable
    (attempt,) = attempts(setting, thorough=True)
    error = setting.scale if math.isfinite(attempt.error) else math.inf
    stop: Stop = "stall" if attempt.stalled else "budget"
    return _Solution(setting, setting.attempt(attempt.ansatz, error), stop)


def _summary(solution: _Solution, seed: int) -> TrainedSurface:
    setting, best, stop = solution.setting, solution.best, solution.stop
    history = join(setting.histories)
    area, area_error = area_of(setting, best)
    if not math.isfinite(best.error + area):
        return TrainedSurface(
            best.ansatz, seed, "failed", stop, _FAILED, setting.steps, None, None, None, history
        )
    status: Status = "ok" if stop == "tolerance" else "tolerance_not_met"
    reason = _EDGES_ONLY if setting.walls is None else _REASONS[stop].format(best.share)
    return TrainedSurface(
        best.ansatz,
        seed,
        status,
        stop,
        reason,
        setting.steps,
        best.error,
        area,
        area_error,
        history,
    )
