"""SOAP: Adam in the eigenbases of each layer's gradient covariances."""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_MEMORY = 0.95  # Of the covariances and the squared gradients.
_REFRESH = 20  # Steps between eigendecompositions, once the first ones have settled the bases.
_TINY = 1e-300  # A layer with no gradient stays where it is.
_LARGEST = 3.0  # Just after the bases turn, a mean may meet a square that is far too small.


class Soap:
    """The state for one weight matrix."""

    def __init__(self, matrix: Tensor) -> None:
        rows, columns = matrix.shape
        self.steps = 0
        self.mean, self.square = torch.zeros_like(matrix), torch.zeros_like(matrix)
        self.covariances = matrix.new_zeros(rows, rows), matrix.new_zeros(columns, columns)
        self.bases: list[Tensor] = []

    def direction(self, gradient: Tensor) -> Tensor:
        """What to subtract from the matrix, times the learning rate."""
        self.steps += 1
        self.covariances[0].addmm_(gradient, gradient.T, beta=_MEMORY)
        self.covariances[1].addmm_(gradient.T, gradient, beta=_MEMORY)
        if self.steps < _REFRESH or self.steps % _REFRESH == 0:
            self.bases = [torch.linalg.eigh(matrix).eigenvectors for matrix in self.covariances]
        left, right = self.bases
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.square.lerp_((left.T @ gradient @ right).square_(), 1 - _MEMORY)
        unbiased = (1 - _MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        scaled = (left.T @ self.mean @ right).div_(self.square.sqrt().add_(_TINY))
        return left @ scaled.mul_(unbiased).clamp_(-_LARGEST, _LARGEST) @ right.T
