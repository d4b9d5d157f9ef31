"""Runs optimisers on an objective until its tolerance is met, it stalls or the budget is spent."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from stages.pinn.marquardt import marquardt
from stages.pinn.objective import Assessment, Objective
from stages.pinn.results import History, Stop, history_of
from stages.problem.training import Optimizer, Training

_DEFAULT_STEPS: dict[Optimizer, int] = {"lm": 300, "adam": 10_000, "lbfgs": 5_000}
# Steps between assessments, each of which costs about as much as one first-order step.
_ASSESSED_EVERY: dict[Optimizer, int] = {"lm": 1, "adam": 50, "lbfgs": 20}
# torch's L-BFGS drops curvature below an absolute 1e-10, so the loss is scaled to start here.
_LBFGS_FIRST_LOSS = 1e10
_LBFGS_LINE_SEARCH = 25  # Evaluations allowed in one step: torch's own default.


@dataclass(frozen=True)
class Schedule:
    """A solver's choices, beside the user's `Training`.

    `steps` replaces the default budgets where the user set none. Training has stalled when
    `patience` assessments leave the test loss above `progress` times what it was; Adam, whose loss
    is noisy, runs on. `damping` is where Levenberg–Marquardt starts.
    """

    steps: Mapping[Optimizer, int] = field(default_factory=dict)
    patience: int = 30
    progress: float = 0.9
    damping: float = 1e-3


@dataclass(frozen=True)
class Outcome:
    """The state with the least finite test loss, or the one that met the tolerance."""

    parameters: Tensor
    assessment: Assessment
    stop: Stop
    steps: int
    history: History


def minimise(
    objective: Objective, parameters: Tensor, training: Training, schedule: Schedule
) -> Outcome:
    """Each of the optimisers in turn, from the best state of those before it."""
    record = _Record(objective, parameters, training.tolerance)
    stop: Stop = "tolerance"
    for name in training.optimizers:
        if not record.converged:
            stop = _run(name, record, training, schedule)
    return Outcome(record.best, record.assessment, stop, record.steps, history_of(record.rows))


class _Record:
    def __init__(self, objective: Objective, parameters: Tensor, tolerance: float) -> None:
        self.objective, self.tolerance = objective, tolerance
        self.steps = 0
        self.rows: list[tuple[float, ...]] = []
        self.best, self.assessment = parameters, self._assess(parameters)

    @property
    def converged(self) -> bool:
        return self.assessment.error <= self.tolerance

    def offer(self, parameters: Tensor) -> None:
        found = self._assess(parameters)
        better = math.isfinite(found.test) and not found.test >= self.assessment.test
        if better or found.error <= self.tolerance:
            self.best, self.assessment = parameters.detach().clone(), found

    @torch.no_grad()
    def _assess(self, parameters: Tensor) -> Assessment:
        found, train = self.objective.assess(parameters), float(self.objective.loss(parameters))
        self.rows.append((self.steps, train, found.test, found.pde, found.boundary, found.data))
        return found


def _run(name: Optimizer, record: _Record, training: Training, schedule: Schedule) -> Stop:
    budget = training.steps or schedule.steps.get(name, _DEFAULT_STEPS[name])
    if name == "lm":
        states = marquardt(record.objective, record.best, schedule.damping)
    elif name == "adam":
        states = _adam(record.objective, record.best, training.learning_rate)
    else:
        states = _lbfgs(record.objective, record.best)
    tests = [record.assessment.test]
    for step, parameters in zip(range(1, budget + 1), states):
        record.steps += 1
        if step % _ASSESSED_EVERY[name] and step < budget:
            continue
        record.offer(parameters)
        tests.append(record.assessment.test)
        if record.converged:
            return "tolerance"
        if step == budget:
            return "budget"
        if name != "adam" and _stalled(tests, schedule):
            return "stall"
    if record.steps > record.rows[-1][0]:
        record.offer(parameters)
    return "tolerance" if record.converged else "stall"


def _stalled(tests: list[float], schedule: Schedule) -> bool:
    if len(tests) <= schedule.patience:
        return False
    before = tests[-1 - schedule.patience]
    return before - tests[-1] < (1 - schedule.progress) * abs(before)


def _adam(objective: Objective, start: Tensor, learning_rate: float) -> Iterator[Tensor]:
    parameters = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([parameters], lr=learning_rate)
    while (loss := objective.loss(parameters)).isfinite():
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield parameters.detach()


def _lbfgs(objective: Objective, start: Tensor) -> Iterator[Tensor]:
    parameters = start.clone().requires_grad_()
    scale = _LBFGS_FIRST_LOSS / objective.loss(start).abs()
    optimiser = torch.optim.LBFGS(
        [parameters],
        max_iter=1,
        max_eval=_LBFGS_LINE_SEARCH,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        loss = scale * objective.loss(parameters)
        if not loss.isfinite():  # The line search backs away from a large value, but not from NaN.
            return loss.new_tensor(2 * _LBFGS_FIRST_LOSS)
        loss.backward()
        return loss

    while True:
        before = parameters.detach().clone()
        optimiser.step(closure)
        if torch.equal(before, parameters) or not parameters.isfinite().all():
            return
        yield parameters.detach()
