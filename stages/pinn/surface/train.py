"""The minimal surface PINN: one network for any dimension, domain and area density."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from stages.numerics.walls import Walls, span
from stages.pinn.results import Stop, join
from stages.pinn.surface.area import area_of
from stages.pinn.surface.detachment import detachment
from stages.pinn.surface.results import TrainedSurface
from stages.pinn.surface.setting import Attempt, Setting, root_mean_square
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
    detached: str | None = None

    def __call__(self, points: Array) -> Array:
        return self.best.ansatz(points)


def train_surface(problem: SurfaceProblem, training: Training, seed: int) -> TrainedSurface:
    """The surface, to an RMS error of the tolerance times its range if the budget allows."""
    generator = np.random.default_rng(seed)
    device = choose_device(training.device, _WORK_A_DIMENSION * problem.dimension)
    with np.errstate(all="ignore"):  # A state that isn't finite is dropped, not warned of.
        if training.plain and isinstance(problem.domain, Box) and problem.dimension > 2:
            endless = replace(training, tolerance=0.0)  # There is no one solution to come near.
            return _summary([_on_edges(Setting(problem, None, endless, generator, device))], seed)
        return _summary(_spanned(problem, training, generator, device), seed)


def _spanned(
    problem: SurfaceProblem,
    training: Training,
    generator: np.random.Generator,
    device: torch.device,
) -> list[_Solution]:
    """The faces of a wire frame, if it is one, and last the surface itself."""
    parts: list[_Solution] = []

    def solve(cell: SurfaceProblem, walls: Walls) -> _Solution:
        missing = problem.dimension - cell.dimension
        own = replace(training, tolerance=training.tolerance * _FACE_TOLERANCE_SHARE**missing)
        below = [p.best.error for p in parts if p.setting.domain.dimension == cell.dimension - 1]
        inherited = _INHERITED_SHARE * root_mean_square(np.array(below or [0.0]))
        parts.append(_solve(Setting(cell, walls, own, generator, device, not missing), inherited))
        return parts[-1]

    span(problem, solve)
    return parts


def _solve(setting: Setting, inherited: float) -> _Solution:
    """`inherited` is the error that the boundary data brings, which no training can lessen."""
    tried: list[Attempt] = []
    for attempt in attempts(setting):
        whole = setting.attempt(attempt.ansatz, math.hypot(attempt.error, inherited))
        tried.append(replace(attempt, error=whole.error, share=whole.share))
        if attempt.relaxed and (detached := detachment(setting, attempt)):
            return _Solution(setting, tried[-1], "stall", detached)
        if whole.share <= setting.training.tolerance:
            return _Solution(setting, tried[-1], "tolerance")
        if attempt.error < inherited and attempt.share <= setting.training.tolerance:
            return _Solution(setting, tried[-1], "stall")
    best = min(tried, key=lambda attempt: attempt.error)
    spent = not setting.steps_left(1) or not tried[-1].stalled
    return _Solution(setting, best, "budget" if spent else "stall")


def _on_edges(setting: Setting) -> _Solution:
    """The paper's problem, whose solutions differ among themselves by as much as the data does."""
    (attempt,) = attempts(setting)
    error = setting.scale if math.isfinite(attempt.error) else math.inf
    stop: Stop = "stall" if attempt.stalled else "budget"
    return _Solution(setting, setting.attempt(attempt.ansatz, error), stop)


def _summary(parts: list[_Solution], seed: int) -> TrainedSurface:
    setting, best, stop = parts[-1].setting, parts[-1].best, parts[-1].stop
    history = join(setting.histories)
    failed = TrainedSurface(
        best.ansatz, seed, "failed", stop, _FAILED, setting.steps, None, None, None, history
    )
    if detached := next((part.detached for part in parts if part.detached), None):
        return replace(failed, status="no_solution", reason=detached)
    area, area_error = area_of(setting, best)
    if not math.isfinite(best.error + area):
        return failed
    gaps = best.ansatz(setting.rim.points) - setting.rim.heights
    return replace(
        failed,
        status="ok" if stop == "tolerance" else "tolerance_not_met",
        reason=_EDGES_ONLY if setting.walls is None else _REASONS[stop].format(best.share),
        error_estimate=best.error,
        area=area,
        area_error=area_error,
        max_error_estimate=3 * best.error + float(np.abs(gaps).max()),
        stable=None
        if setting.problem.density.ambient.has(setting.problem.density.height)
        else True,
    )
