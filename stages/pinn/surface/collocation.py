"""The strong form: least squares of the equation's residual and the boundary's mismatch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from stages.pinn.jacobian import jacobian_rows
from stages.pinn.network import Forward
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.setting import Setting

# A mismatch reaches into the domain undiminished, while a residual is integrated twice.
_BOUNDARY_WEIGHT = 5.0
# The residual's weight falls as the root of the wall distance, to this share at the wall.
_WEIGHT_AT_WALL = 0.03


class Collocation:
    """Networks of the ansatz's shape at one set of points. `pde` and `boundary` are row weights."""

    def __init__(self, setting: Setting, ansatz: Ansatz, interior: int, boundary: int) -> None:
        self.setting, self.ansatz = setting, ansatz
        points, self.rim = setting.interior(interior).points, setting.boundary(boundary)
        self.inputs = ansatz.inputs(points).converted(setting.tensor)
        self.wall_inputs = setting.tensor(ansatz.inputs(self.rim.points).values)
        self.wall_heights = setting.tensor(self.rim.heights)
        weights = setting.training.weights
        pde = np.full(len(points), np.sqrt(weights.pde / len(points)))
        self.boundary = float(np.sqrt(weights.boundary / len(self.rim.points)))
        if not setting.training.plain:
            depth = np.clip(2 * setting.domain.depth(points) / setting.length, 0, 1)
            pde *= np.sqrt(depth + _WEIGHT_AT_WALL**2) * setting.length / setting.flux
            self.boundary *= _BOUNDARY_WEIGHT / setting.scale
        self.pde = setting.tensor(pde)

    def terms(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """The unweighted residuals and mismatches."""
        residual = self.ansatz.residual(self.setting.equation, parameters, self.inputs)[1]
        return residual, self._mismatch(parameters)[1]

    def weighted(self, residual: Tensor, mismatch: Tensor) -> Tensor:
        return torch.cat([self.pde * residual, self.boundary * mismatch])

    def residuals(self, parameters: Tensor) -> Tensor:
        return self.weighted(*self.terms(parameters))

    @torch.enable_grad()
    def linearise(self, parameters: Tensor, first_layer: int = 0) -> tuple[Tensor, Tensor]:
        """The weighted residuals, and their Jacobian by the layers from `first_layer` on."""
        parameters, inputs = parameters.detach().requires_grad_(), self.inputs
        if first_layer == 0:  # The rows of its weights need the zeros written out.
            identity = torch.eye(inputs.values.shape[1]).to(parameters)
            inputs = replace(inputs, tangents=inputs.tangents @ identity)
        inside, residual = self.ansatz.residual(self.setting.equation, parameters, inputs)
        outside, mismatch = self._mismatch(parameters)
        del inside.channels[:first_layer], outside.channels[:first_layer]
        rows = [
            jacobian_rows(inside, self.pde * residual),
            jacobian_rows(outside, self.boundary * mismatch),
        ]
        return self.weighted(residual, mismatch).detach(), torch.cat(rows)

    def _mismatch(self, parameters: Tensor) -> tuple[Forward, Tensor]:
        forward, heights = self.ansatz.heights(parameters, self.wall_inputs)
        return forward, heights - self.wall_heights
