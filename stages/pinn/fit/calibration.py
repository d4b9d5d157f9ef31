"""Least squares on the observations, within the unknowns' bounds and subject to the equation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stages.pinn.matching import Matching, Predict, Prediction, remembering
from stages.pinn.objective import Assessment
from stages.pinn.optimisers import Schedule, minimise
from stages.pinn.results import History
from stages.problem.arrays import Array, Mask
from stages.problem.fitting import Unknown
from stages.problem.training import Training

DEPENDENT = 1e-7
"""Unit columns of a Jacobian that cancel to this are dependent, as far as a network can tell."""
_BLIND = 1e-10  # An unknown whose whole size moves the solution by this share moves it not at all.
_SETTLED = 0.1  # A step of this many standard deviations is left to the final linear correction.
# A misfit is judged only if it is this many times the solver's own error, and this share of the
# spread: observations that were computed have a small smooth error of their own.
_CLEAR, _NEGLIGIBLE = 10, 1e-6
_SCHEDULE = Schedule(patience=5, progress=0.999, damping=1e-7)


@dataclass(frozen=True)
class Scope:
    """The unknowns with their typical `sizes` (k,), and the observations' `spreads` (c,).

    A change in the solution below `tolerance` times its spread is of no account.
    """

    unknowns: Sequence[Unknown]
    sizes: Array
    spreads: Array
    tolerance: float

    @property
    def guesses(self) -> Array:
        return np.array([unknown.guess for unknown in self.unknowns])

    @property
    def bounds(self) -> Array:
        return np.array([(unknown.lower, unknown.upper) for unknown in self.unknowns]).T

    def blind(self, derivatives: Array) -> Mask:
        """The unknowns that no observation feels."""
        shares = derivatives * self.sizes / self.spreads[:, None]
        return abs(shares).max(axis=(0, 1)) <= _BLIND

    def floor(self, error: Array) -> Array:
        """The least misfit (c,) that means anything, given the solver's `error` (c,)."""
        return _CLEAR * error + _NEGLIGIBLE * self.spreads


@dataclass(frozen=True)
class Estimate:
    values: Array
    prediction: Prediction[Any]
    settled: bool
    history: History


def typical_size(unknown: Unknown, otherwise: float = 1.0) -> float:
    width = unknown.upper - unknown.lower
    return abs(unknown.guess) or (width if np.isfinite(width) else otherwise)


def accurate(training: Training) -> Training:
    """Settings that hold the equation to the tolerance, which only Levenberg–Marquardt does."""
    if training.plain or training.optimizers != ("lm",):
        return Training(training.tolerance, device=training.device)
    return training


def calibrate(
    predict: Predict[Any],
    used: Mask,
    scope: Scope,
    start: Array,
    units: Array,
    steps: int,
    held: bool = False,
) -> Estimate:
    """Only the `used` (m, c) observations count.

    If `held`, unknowns that these say little about stay near the `start`.
    """
    objective = Calibration(remembering(partial(_only, used, predict)), scope, start, units, held)
    origin = torch.zeros(len(start), dtype=torch.float64)
    outcome = minimise(objective, origin, Training(tolerance=1.0, steps=steps), _SCHEDULE)
    values = objective.values(outcome.parameters)
    prediction = predict(tuple(values.tolist()))
    return Estimate(values, prediction, outcome.stop == "tolerance", outcome.history)


def _only(used: Mask, predict: Predict[Any], values: tuple[float, ...]) -> Prediction[Any]:
    whole = predict(values)

    def respond() -> tuple[Array, Array]:
        derivatives, error = whole.response
        return np.where(used[..., None], derivatives, 0.0), error

    return Prediction(whole.solution, np.where(used, whole.misses, 0.0), whole.pde, respond)


class Calibration(Matching[Any]):
    """The parameters are changes from `start`, scaled to move the observations equally."""

    def __init__(
        self, predict: Predict[Any], scope: Scope, start: Array, units: Array, held: bool
    ) -> None:
        super().__init__(predict, units)
        self.scope, self.start = scope, start
        first = predict(tuple(start.tolist()))
        # Changing an unknown by its whole size then costs as much as one typical miss.
        self.hold = held * np.sqrt(np.mean((first.misses / units) ** 2)) / scope.sizes
        derivatives = first.response[0]
        norms = np.hypot(np.linalg.norm(derivatives / units[:, None], axis=(0, 1)), self.hold)
        self.scales = np.where(scope.blind(derivatives), 0.0, 1 / norms)

    def values(self, parameters: Tensor) -> Array:
        return np.clip(self.start + self.scales * parameters.numpy(), *self.scope.bounds)

    def at(self, parameters: Tensor) -> Prediction[Any]:
        return self.predict(tuple(self.values(parameters).tolist()))

    def project(self, parameters: Tensor) -> Tensor:
        room = np.nan_to_num((self.scope.bounds - self.start) / self.scales)
        return parameters.clamp(*torch.from_numpy(room))

    def residuals(self, parameters: Tensor) -> Tensor:
        held = torch.from_numpy(self.hold * (self.values(parameters) - self.start))
        return torch.cat([super().residuals(parameters), held])

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        residuals, jacobian = (part.numpy() for part in super().linearise(parameters))
        jacobian = np.vstack([jacobian, np.diag(self.hold)]) * self.scales
        jacobian[:, pressed(self.scope, self.values(parameters), residuals @ jacobian)] = 0
        return torch.from_numpy(residuals), torch.from_numpy(jacobian)

    def assess(self, parameters: Tensor) -> Assessment:
        """`error` is what a Gauss–Newton step would still change, over what is of no account."""
        found, prediction = super().assess(parameters), self.at(parameters)
        residuals, jacobian = (part.numpy() for part in self.linearise(parameters))
        error = np.inf
        if np.isfinite(found.test + jacobian.sum()):
            change = jacobian @ np.linalg.lstsq(jacobian, residuals, rcond=DEPENDENT)[0]
            blur = (prediction.response[1] + self.scope.tolerance * self.scope.spreads) / self.units
            noise = np.sqrt(found.test / prediction.misses.size)
            floor = np.linalg.norm(blur) * np.sqrt(len(prediction.misses))
            error = float(np.linalg.norm(change) / (_SETTLED * noise + floor))
        return replace(found, error=error, boundary=0.0, data=float(np.mean(prediction.misses**2)))


def pressed(scope: Scope, values: Array, gradient: Array) -> Mask:
    """The unknowns that the misfit presses against a bound."""
    lower, upper = abs(values - scope.bounds) <= _BLIND * scope.sizes
    return lower & (gradient > 0) | upper & (gradient < 0)
