"""Levenberg–Marquardt steps that follow the curved valley of the loss.

A step δ is meant to change the residuals by Jδ. What they do besides is measured and made up for
with the same factorisation: to second order by geodesic acceleration, and then by iteration.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from stages.pinn.objective import Objective

Solver = Callable[[Tensor], Tensor]
"""Takes residuals r to the δ that minimises |r + Jδ|² + λ|δ|²."""

# The damping λ is counted in units of the Jacobian's largest squared column.
_CHOLESKY_DAMPING = 1e-13  # Below it the normal equations lose the step, and QR takes over.
_LEAST_DAMPING = 1e-28  # The square of the singular values that rounding leaves.
_MOST_DAMPING = 1e6  # A step this short that still fails means a minimum, to rounding.
_RELAX, _STIFFEN = 3.0, 2.0  # After a success and after a failure.
_PROBE = 0.1  # The share of the step at which the residuals' second derivative is measured.
_LARGEST_BEND = 0.75  # An acceleration larger than this share of the step is not trusted.
_CORRECTIONS = 8  # At most. Each costs one evaluation of the residuals, a small part of a step.
_WORTHWHILE = 0.7  # A correction that leaves more than this share of the loss is the last.


def marquardt(objective: Objective, parameters: Tensor, damping: float) -> Iterator[Tensor]:
    """The parameters after each step; ends when no step lowers the loss."""
    loss = None
    while True:
        if objective.refresh(parameters) or loss is None:
            loss = _loss(objective, parameters)
        residuals, jacobian = (part.detach() for part in objective.linearise(parameters))
        system, stiffen = DampedSystem(jacobian), _STIFFEN
        while True:
            if damping > _MOST_DAMPING or not 0 < system.unit < torch.inf:
                return
            trial, lower = _trial(objective, parameters, residuals, system, damping)
            if lower < loss:
                break
            damping, stiffen = damping * stiffen, stiffen * _STIFFEN
        parameters, loss, damping = trial, lower, max(damping / _RELAX, _LEAST_DAMPING)
        del jacobian, system  # Before the next pair is built.
        yield parameters


class DampedSystem:
    """Damped least squares in J, solved in the smaller of parameter and residual space."""

    def __init__(self, jacobian: Tensor) -> None:
        self.jacobian = jacobian
        self.wide = jacobian.shape[0] < jacobian.shape[1]
        self.tall = jacobian.T if self.wide else jacobian
        self.gram = _gram(self.tall)
        self.unit = float(self.gram.diagonal().max())

    def solver(self, damping: float) -> Solver:
        if damping >= _CHOLESKY_DAMPING:
            damped = self.gram.clone()
            damped.diagonal().add_(damping * self.unit)
            factor, failed = torch.linalg.cholesky_ex(damped)
            if not failed:
                return lambda residuals: self._by_cholesky(factor, residuals)
        ridge = torch.diag(torch.full_like(self.gram[0], (damping * self.unit) ** 0.5))
        reflectors, scales = torch.geqrf(torch.cat([self.tall, ridge]))
        return lambda residuals: self._by_qr(reflectors, scales, residuals)

    def _by_cholesky(self, factor: Tensor, residuals: Tensor) -> Tensor:
        side = residuals if self.wide else self.jacobian.T @ residuals
        half = torch.linalg.solve_triangular(factor, -side[:, None], upper=False)
        solution = torch.linalg.solve_triangular(factor.T, half, upper=True)[:, 0]
        return self.jacobian.T @ solution if self.wide else solution

    def _by_qr(self, reflectors: Tensor, scales: Tensor, residuals: Tensor) -> Tensor:
        rows, columns = self.tall.shape
        triangle, padded = reflectors[:columns], reflectors.new_zeros(rows + columns, 1)
        padded[: len(residuals), 0] = -residuals
        if self.wide:
            head = padded[:columns]
            head.copy_(torch.linalg.solve_triangular(triangle.T, head, upper=False))
            return torch.ormqr(reflectors, scales, padded)[:rows, 0]
        rotated = torch.ormqr(reflectors, scales, padded, transpose=True)[:columns]
        return torch.linalg.solve_triangular(triangle, rotated, upper=True)[:, 0]


def _gram(tall: Tensor) -> Tensor:
    """AᵀA. NumPy sees that it is symmetric, and does half the work that torch would."""
    if not tall.is_cpu:
        return tall.T @ tall
    array = tall.detach().numpy()
    with np.errstate(all="ignore"):  # The caller refuses a matrix that isn't finite.
        return torch.from_numpy(array.T @ array)


@torch.no_grad()
def _trial(
    objective: Objective,
    parameters: Tensor,
    residuals: Tensor,
    system: DampedSystem,
    damping: float,
) -> tuple[Tensor, float]:
    """Where the step ends, and the loss there: infinite if the step bends too much."""
    solve, jacobian = system.solver(damping), system.jacobian
    step = solve(residuals)
    if not objective.accelerate:
        trial = objective.project(parameters + step)
        return trial, _loss(objective, trial)
    change = (objective.residuals(parameters + _PROBE * step) - residuals) / _PROBE
    acceleration = solve(2 / _PROBE * (change - jacobian @ step))
    best, least = parameters, math.inf
    if not acceleration.norm() <= _LARGEST_BEND * step.norm():
        return best, least
    step = step + acceleration / 2
    for _ in range(_CORRECTIONS + 1):
        trial = objective.project(parameters + step)
        reached = objective.residuals(trial)
        loss, before = float(reached.square().sum()), least
        if loss < least:
            best, least = trial, loss
        if not loss < _WORTHWHILE * before:
            break
        step = solve(reached - jacobian @ (trial - parameters))
    return best, least


@torch.no_grad()
def _loss(objective: Objective, parameters: Tensor) -> float:
    return float(objective.loss(parameters))
