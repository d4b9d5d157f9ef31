"""The hidden layers that all windows of a curve share."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stages.pinn.geodesic.results import Mask, basis
from stages.pinn.network import glorot, layers
from stages.pinn.results import Network
from stages.pinn.tensors import to_tensor
from stages.problem.arrays import Array
from stages.problem.training import Training

# With these, 64 tanh units resolve about as much as 40 Chebyshev polynomials, with weights small
# enough to keep 14 digits. Units centred beyond the window are what resolves its ends.
_WIDTHS = (64,)
_SLOPES = (2.0, 4.0)
_CENTRES = (-0.5, 1.5)
_POINTS = 56
_ZOOMS, _SPANNED = 0.6 ** np.arange(16), 1e-12
_WINDOWS = 30  # With few features, the defect is what about this many windows to a bend can reach.
_ROUNDING = 1e-15  # Singular values below this share of the largest are noise.


@dataclass(frozen=True)
class Features:
    """A network's masked outputs and their derivatives, `functions` (3, m, features).

    The first `count` of the `points` are for training, and the others for testing.
    """

    network: Network
    mask: Mask
    points: Array
    count: int
    functions: Tensor

    @property
    def reach(self) -> float:
        """The least relative defect that is worth aiming at with this many features."""
        return float(_WINDOWS) ** -(self.functions.shape[-1] + 1)

    @property
    def train(self) -> Tensor:
        return self.functions[:, : self.count]


def chebyshev_points(count: int) -> Array:
    """In (0, 1), ascending, crowded toward the ends."""
    return np.sin(np.pi * (np.arange(count) + 0.5) / (2 * count)) ** 2


def collocation_points(training: Training) -> tuple[Array, Array]:
    """Values of s to train on, and others, between and beyond them, to test on."""
    count = training.interior_points or _POINTS
    if training.plain:
        return (np.arange(count) + 0.5) / count, np.linspace(0, 1, count + 1)
    return chebyshev_points(count), chebyshev_points(max(count, _POINTS) + 9)


def initial_network(training: Training, outputs: int, generator: np.random.Generator) -> Network:
    """Glorot's weights. Unless `plain`, the first layer's units are spread over the window."""
    sizes = (1, *(training.widths or _WIDTHS), outputs)
    parameters = glorot(sizes, generator)
    if not training.plain:
        first, *_, last = layers(sizes, parameters)
        shares = (np.arange(len(first)) + generator.random(len(first))) / len(first)
        first[:, 0] = generator.uniform(*_SLOPES, len(first))
        first[:, 1] = -first[:, 0] * np.interp(shares, (0, 1), _CENTRES)
        last[:] = 0
    return Network(sizes, training.activation, parameters)


def orthonormal_features(
    network: Network, mask: Mask, training: Training, device: torch.device
) -> Features:
    """The last hidden layer, mixed to give the masked outputs orthonormal second derivatives.

    An output layer on these spans the same curves as one on the raw units, whose condition number
    is 10¹⁶. But its least-squares problem is near the identity.
    """
    train, test = collocation_points(training)
    mixed = _spanning_cubics(network, mask, len(train))
    points = np.concatenate([train, test])
    return Features(mixed, mask, points, len(train), to_tensor(basis(mixed, mask, points), device))


def _spanning_cubics(network: Network, mask: Mask, most: int) -> Network:
    """Orthonormal features, with the input shrunk about s = ½ until they span cubics, or nearest.

    Shortening a window makes its curve polynomial, which helps only if polynomials can be followed.
    A few features can do that only where the units are nearly flat.
    """
    s, units = chebyshev_points(_POINTS), network.sizes[-2] + 1
    cubics, tried = np.vander(2 * s - 1, min(4, units, most)), []
    for zoom in _ZOOMS:
        raw = _with_outputs(network, np.eye(units))
        first = layers(raw.sizes, raw.parameters)[0]
        first[:] = first @ [[zoom, (1 - zoom) / 2], [0, 1]]
        shapes, singular, mixes = np.linalg.svd(basis(raw, mask, s)[2], full_matrices=False)
        kept = np.flatnonzero(singular > _ROUNDING * singular[0])[:most]
        miss = abs(shapes[:, kept] @ (shapes[:, kept].T @ cubics) - cubics).max()
        tried.append((miss, _with_outputs(raw, mixes[kept] * _POINTS**0.5 / singular[kept, None])))
        if miss < _SPANNED:
            break
    return min(tried, key=lambda pair: pair[0])[1]


def _with_outputs(network: Network, layer: Array) -> Network:
    *hidden, _ = layers(network.sizes, network.parameters)
    parameters = np.concatenate([matrix.ravel() for matrix in (*hidden, layer)])
    return Network((*network.sizes[:-1], len(layer)), network.activation, parameters)
