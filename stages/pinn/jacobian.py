"""The derivative of each point's residual by every weight, from one backward pass."""

import torch
from torch import Tensor

from stages.pinn.network import Forward


def jacobian_rows(forward: Forward, residual: Tensor, extra: Tensor | None = None) -> Tensor:
    """The (m, weights) Jacobian of `residual` (m,), in which entry i depends on point i alone.

    The points don't mix, so the gradient of the residuals' sum by a layer's outputs is each point's
    own, and its row is that gradient ⊗ the layer's inputs, summed over the channels. The weights
    must require gradients. `extra` (m, k), a copy of other unknowns for each point, adds k columns.
    """
    outputs = [output for layer in forward.channels for _, output in layer]
    wanted = outputs if extra is None else [*outputs, extra]
    found = torch.autograd.grad(residual.sum(), wanted, retain_graph=True, allow_unused=True)
    adjoints = (torch.zeros_like(x) if grad is None else grad for x, grad in zip(wanted, found))
    with torch.no_grad():
        blocks = [
            _layer_rows([inputs for inputs, _ in layer], [next(adjoints) for _ in layer])
            for layer in forward.channels
        ]
        return torch.cat([*blocks, *adjoints], dim=1)


def _layer_rows(inputs: list[Tensor], adjoints: list[Tensor]) -> Tensor:
    augmented = torch.nn.functional.pad(_by_point(inputs), (0, 1))
    augmented[:, 0, -1] = 1  # The bias enters the value's channel only.
    return torch.bmm(_by_point(adjoints).mT, augmented).flatten(1)


def _by_point(channels: list[Tensor]) -> Tensor:
    """(m, channels, width)."""
    return torch.cat([c[:, None] if c.ndim == 2 else c.transpose(0, 1) for c in channels], dim=1)
