"""The geodesic equation on one window, as a least-squares problem in its output layer."""

import sys

import numpy as np
import torch
from torch import Tensor

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import Features
from stages.pinn.geodesic.results import Curve, one_window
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
        self._line = to_tensor(straight_jet(origin, slope, features.points), equation.device)
        self._latest: tuple[Tensor, Tensor] | None = None

    def parameters(self, head: Array) -> Tensor:
        return (to_tensor(head, self.equation.device) / self.scales[:, None]).flatten()

    def curve(self, parameters: Tensor, start: float, end: float) -> Curve:
        head, features = to_array(self._head(parameters)), self.features
        return one_window(
            features.network, features.mask, (start, end), self.origin, self.slope, head
        )

    def residuals(self, parameters: Tensor) -> Tensor:
        return self._weighted(self._defects(parameters)[: self.features.count])

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        x, v, bend = self._jet(parameters)[:, : self.features.count]
        m, n = x.shape
        acceleration, derivatives = self.equation.linearise(x, v)
        identity = torch.diag(x.new_ones(n)).expand(m, n, n)
        by_jet = torch.stack([-derivatives[..., :n], -derivatives[..., n : 2 * n], identity], -1)
        by_jet *= (self.scales / self.scales[:, None] / m**0.5)[..., None]
        jacobian = by_jet.reshape(m, n * n, 3) @ self.features.train.transpose(0, 1)
        return self._weighted(bend - acceleration), jacobian.reshape(m * n, -1)

    def assess(self, parameters: Tensor) -> Assessment:
        test = float(
            self._weighted(self._defects(parameters)[self.features.count :]).square().sum()
        )
        return Assessment(test=test, error=test**0.5, pde=test)

    def _defects(self, parameters: Tensor) -> Tensor:
        """At the training and test points together: a step asks for both, one after the other."""
        if self._latest is None or self._latest[0] is not parameters:
            x, v, bend = self._jet(parameters)
            self._latest = parameters, bend - self.equation.acceleration(x, v)
        return self._latest[1]

    def _jet(self, parameters: Tensor) -> Tensor:
        return self._line + self.features.functions @ self._head(parameters).T

    def _head(self, parameters: Tensor) -> Tensor:
        return parameters.reshape(len(self.origin), -1) * self.scales[:, None]

    def _weighted(self, defect: Tensor) -> Tensor:
        return (defect / (self.scales * len(defect) ** 0.5)).flatten()


def straight_jet(origin: Array, slope: Array, s: Array) -> Array:
    return np.stack(np.broadcast_arrays(origin + slope * s[:, None], slope, 0.0))


def measure(equation: Equation, jet: Array, target: float) -> tuple[Array, Array]:
    """Each coordinate's scale along a jet (3, m, n), and its RMS defect.

    The scale is how far the coordinate moves, so that its unit doesn't matter. None is so small
    that `target` times it is below the defect's rounding.
    """
    defect, derivatives = equation.defect(jet)
    n = defect.shape[1]
    coupling = abs(derivatives[..., : 2 * n]).mean(axis=0)
    motion = abs(jet[1]).max(axis=0) + abs(jet[2] - defect).mean(axis=0)
    sizes = abs(jet[:2]).max(axis=1).ravel()
    scales = motion + _ROUNDING * (coupling @ sizes) / target
    # A coordinate at rest may yet be set moving by the others.
    scales = np.where(motion == 0, scales + coupling @ np.tile(motion, 2), scales)
    return np.where(scales == 0, 1.0, scales), np.sqrt(np.mean(defect**2, axis=0))
