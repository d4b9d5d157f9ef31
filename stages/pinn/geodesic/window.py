"""The geodesic equation on one window, as a least-squares problem in its output layer."""

import sys

import numpy as np
import torch
from torch import Tensor

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import Features
from stages.pinn.geodesic.results import Curve
from stages.pinn.objective import Assessment, Objective
from stages.pinn.tensors import to_array, to_tensor
from stages.problem.arrays import Array

# Rounding's effect on the defect, in units of a first-order bound with one error in each input.
_ROUNDING = 4 * sys.float_info.epsilon


class Window(Objective):
    """The parameters are the output layer (n, features), each row in its coordinate's `scales`."""

    accelerate = False  # The problem is nearly linear.

    def __init__(
        self, equation: Equation, features: Features, origin: Array, slope: Array, scales: Array
    ) -> None:
        self.equation, self.features = equation, features
        self.origin, self.slope = origin, slope
        self.scales = to_tensor(scales, equation.device)
        self._lines = [
            to_tensor(straight_jet(origin, slope, s), equation.device)
            for s in (features.train_points, features.test_points)
        ]

    @property
    def straight(self) -> Tensor:
        """The parameters of the straight line."""
        return self.scales.new_zeros(len(self.origin) * self.features.train.shape[-1])

    def curve(self, parameters: Tensor, start: float, end: float) -> Curve:
        head, features = to_array(self._head(parameters)), self.features
        windows = (part[None] for part in (self.origin, self.slope, head))
        return Curve(features.network, features.mask, np.array([start, end]), *windows, end)

    def jet(self, parameters: Tensor, test: bool = False) -> Tensor:
        functions = self.features.test if test else self.features.train
        return self._lines[test] + functions @ self._head(parameters).T

    def residuals(self, parameters: Tensor, test: bool = False) -> Tensor:
        x, v, bend = self.jet(parameters, test)
        return self._weighted(bend - self.equation.acceleration(x, v))

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        x, v, bend = self.jet(parameters)
        m, n = x.shape
        acceleration, derivatives = self.equation.linearise(x, v)
        identity = torch.diag(x.new_ones(n)).expand(m, n, n)
        by_jet = torch.stack([-derivatives[..., :n], -derivatives[..., n : 2 * n], identity], -1)
        by_jet *= (self.scales / self.scales[:, None] / m**0.5)[..., None]
        jacobian = by_jet.reshape(m, n * n, 3) @ self.features.train.transpose(0, 1)
        return self._weighted(bend - acceleration), jacobian.reshape(m * n, -1)

    def assess(self, parameters: Tensor) -> Assessment:
        test = float(self.residuals(parameters, test=True).square().sum())
        return Assessment(test=test, error=test**0.5, pde=test)

    def _head(self, parameters: Tensor) -> Tensor:
        return parameters.reshape(len(self.origin), -1) * self.scales[:, None]

    def _weighted(self, defect: Tensor) -> Tensor:
        return (defect / (self.scales * len(defect) ** 0.5)).flatten()


def straight_jet(origin: Array, slope: Array, s: Array) -> Array:
    return np.stack(np.broadcast_arrays(origin + slope * s[:, None], slope, 0.0))


def coordinate_scales(equation: Equation, jet: Array, target: float) -> Array:
    """How far each coordinate moves along a jet (3, m, n), so that its unit doesn't matter.

    No scale is so small that `target` times it is below the defect's rounding.
    """
    defect, derivatives = equation.defect(jet)
    n = defect.shape[1]
    coupling = abs(derivatives[..., : 2 * n]).mean(axis=0)
    motion = abs(jet[1]).max(axis=0) + abs(jet[2] - defect).mean(axis=0)
    sizes = abs(jet[:2]).max(axis=1).ravel()
    scales = motion + _ROUNDING * (coupling @ sizes) / target
    # A coordinate at rest may yet be set moving by the others.
    scales = np.where(motion == 0, scales + coupling @ np.tile(motion, 2), scales)
    return np.where(scales == 0, 1.0, scales)
