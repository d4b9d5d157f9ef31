"""The strong form: least squares of the equation's residual and the boundary's mismatch."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from stages.pinn.jacobian import jacobian_rows
from stages.pinn.network import Forward
from stages.pinn.surface.inputs import Inputs
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.setting import Setting

# A mismatch reaches into the domain undiminished, while a residual is integrated twice.
_BOUNDARY_WEIGHT = 5.0
# The residual's weight falls as the root of the wall distance, to this share at the wall.
_WEIGHT_AT_WALL = 0.03
# Numbers in one layer's gradients for a chunk of points. A pass keeps dozens of such arrays.
_CHUNK_ENTRIES = 2**19


class Collocation:
    """Networks of the ansatz's shape at one set of points. `pde` and `boundary` are row weights."""

    def __init__(self, setting: Setting, ansatz: Ansatz, interior: int, boundary: int) -> None:
        self.setting, self.ansatz = setting, ansatz
        plain = setting.training.plain
        inside, self.rim = setting.interior(interior, plain), setting.boundary(boundary, plain)
        points = inside.points
        self.inputs = ansatz.inputs(points).converted(setting.tensor)
        self.wall_inputs = setting.tensor(ansatz.inputs(self.rim.points).values)
        self.wall_heights = setting.tensor(self.rim.heights)
        weights = setting.training.weights
        pde = np.sqrt(weights.pde * inside.fractions / len(points))
        self.boundary = float(np.sqrt(weights.boundary / len(self.rim.points)))
        if not plain:
            depth = np.clip(2 * setting.domain.depth(points) / setting.length, 0, 1)
            pde *= np.sqrt(depth + _WEIGHT_AT_WALL**2) * setting.length / setting.flux
            self.boundary *= _BOUNDARY_WEIGHT / setting.scale
        self.pde = setting.tensor(pde)
        self._wall_fractions = setting.tensor(np.sqrt(self.rim.fractions))
        size = max(_CHUNK_ENTRIES // (setting.domain.dimension * max(ansatz.network.sizes)), 1)
        self._chunks = [slice(start, start + size) for start in range(0, len(points), size)]

    def terms(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """The unweighted residuals and mismatches."""
        parts = [self._residual(parameters, self.inputs.part(rows))[1] for rows in self._chunks]
        return torch.cat(parts), self._mismatch(parameters)[1]

    def weighted(self, residual: Tensor, mismatch: Tensor) -> Tensor:
        return torch.cat([self.pde * residual, self.boundary * self._wall_fractions * mismatch])

    def residuals(self, parameters: Tensor) -> Tensor:
        return self.weighted(*self.terms(parameters))

    @torch.enable_grad()
    def linearise(self, parameters: Tensor, first_layer: int = 0) -> tuple[Tensor, Tensor]:
        """The weighted residuals, and their Jacobian by the layers from `first_layer` on."""
        parameters, residuals, jacobians = parameters.detach().requires_grad_(), [], []

        def add(forward: Forward, weighted: Tensor) -> None:
            del forward.channels[:first_layer]
            residuals.append(weighted.detach())
            jacobians.append(jacobian_rows(forward, weighted))

        for rows in self._chunks:
            inputs = self.inputs.part(rows)
            if first_layer == 0:  # The rows of its weights need the zeros written out.
                identity = torch.eye(inputs.values.shape[1]).to(parameters)
                inputs = replace(inputs, tangents=inputs.tangents @ identity)
            forward, residual = self._residual(parameters, inputs)
            add(forward, self.pde[rows] * residual)
        forward, mismatch = self._mismatch(parameters)
        add(forward, self.boundary * self._wall_fractions * mismatch)
        return torch.cat(residuals), torch.cat(jacobians)

    def _residual(self, parameters: Tensor, inputs: Inputs) -> tuple[Forward, Tensor]:
        return self.ansatz.residual(self.setting.equation, parameters, inputs)

    def _mismatch(self, parameters: Tensor) -> tuple[Forward, Tensor]:
        forward, heights = self.ansatz.heights(parameters, self.wall_inputs)
        return forward, heights - self.wall_heights
