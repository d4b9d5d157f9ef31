"""One network for the whole curve, with all of its weights trained."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import collocation_points
from stages.pinn.geodesic.results import (
    BOTH_ENDS,
    INITIAL_VALUES,
    UNCONDITIONED,
    Curve,
    masked,
    one_window,
)
from stages.pinn.geodesic.window import measure, straight_jet
from stages.pinn.jacobian import jacobian_rows
from stages.pinn.network import Forward, layers
from stages.pinn.objective import Assessment, Objective
from stages.pinn.results import Network
from stages.pinn.tensors import to_array, to_tensor
from stages.problem.geodesics import GeodesicProblem, InitialValues
from stages.problem.training import Training

# Scales are taken from the straight line's first stretch, since further on it may be far astray.
_NEAR_START = np.linspace(0, 0.1, 8)
_SCALE_TARGET = 1e-10
# The defect bounds the error only roughly, so training goes on until it is this share of it.
_MARGIN = 0.1


class WholeCurve(Objective):
    """x = origin + slope s + scales mask(s) N(s), which meets the conditions exactly.

    With `plain`, x = N(τ), and the conditions are a second term of the loss.
    """

    def __init__(
        self, equation: Equation, network: Network, problem: GeodesicProblem, training: Training
    ) -> None:
        self.equation, self.network, self.weights = equation, network, training.weights
        self.plain, n = training.plain, len(problem.start)
        if isinstance(problem, InitialValues):
            self.tau, self.mask = problem.tau, INITIAL_VALUES
            self.line = np.stack([problem.start, problem.velocity * problem.tau])
            self.conditions = to_tensor([problem.start, problem.velocity], equation.device)
        else:
            self.tau, self.mask = 1.0, BOTH_ENDS
            self.line = np.stack([problem.start, problem.end - problem.start])
            self.conditions = to_tensor([problem.start, problem.end], equation.device)
        self.both_ends = self.mask == BOTH_ENDS
        scales = measure(
            equation, straight_jet(problem.start, self.line[1], _NEAR_START), _SCALE_TARGET
        )[0]
        self.motion = float(scales.max())
        if self.plain:
            self.mask, self.line, scales = UNCONDITIONED, np.zeros((2, n)), np.ones(n)
        self.stretch = self.tau if self.plain else 1.0  # The network's input is this times s.
        self.scales, self._line = (to_tensor(part, equation.device) for part in (scales, self.line))
        # The last two points are where the conditions hold.
        self._train, self._test = (
            to_tensor(self.stretch * np.append(s, [0, self.both_ends])[:, None], equation.device)
            for s in collocation_points(training)
        )

    def curve(self, parameters: Tensor) -> Curve:
        weights = to_array(parameters).copy()
        layers(self.network.sizes, weights)[0][:, 0] *= self.stretch
        network, head = replace(self.network, parameters=weights), np.diag(to_array(self.scales))
        return one_window(network, self.mask, (0, self.tau), self.line[0], self.line[1], head)

    def residuals(self, parameters: Tensor) -> Tensor:
        return self._weighted(*self._terms(parameters, self._train)[1:]).T.flatten()

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        forward, *terms = self._terms(parameters.detach().requires_grad_(), self._train)
        columns = self._weighted(*terms).T
        return columns.flatten(), torch.cat([jacobian_rows(forward, column) for column in columns])

    def assess(self, parameters: Tensor) -> Assessment:
        terms = self._terms(parameters, self._test)[1:]
        pde, boundary = (float(term.square().sum()) for term in terms)
        test = self.weights.pde * pde + self.weights.boundary * boundary
        size = (pde**0.5 * self.tau**2 + boundary**0.5) / self.motion if self.plain else pde**0.5
        return Assessment(test, size / _MARGIN, pde, boundary)

    def _terms(self, parameters: Tensor, inputs: Tensor) -> tuple[Forward, Tensor, Tensor]:
        """The defects (m, n), scaled so that their squares sum to a mean, and the misses (2, n)."""
        matrices = layers(self.network.sizes, parameters)
        forward = Forward(matrices, self.network.activation, inputs, torch.ones_like(inputs)[None])
        x, v, bend = (self.scales * part for part in masked(forward, self.mask, inputs))
        origin, slope = self._line
        x, v = x + origin + slope * inputs, v + slope
        defects = (bend[:-2] - self.equation.acceleration(x[:-2], v[:-2])) / self.scales
        misses = torch.stack([x[-2], x[-1] if self.both_ends else v[-1]]) - self.conditions
        return forward, defects / len(defects) ** 0.5, misses * self.plain

    def _weighted(self, defects: Tensor, misses: Tensor) -> Tensor:
        return torch.cat([defects * self.weights.pde**0.5, misses * self.weights.boundary**0.5])
