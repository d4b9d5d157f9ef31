"""A smooth front on a fine polar grid, from far fewer rays than it has vertices."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from stages.problem.arrays import Array, Indices

Sample = Callable[[Array | Indices, Array | Indices], Array]
"""Values (m, c) at m fractional rings and columns of the grid."""

# Chebyshev nodes across a band of rings, and Fourier nodes around it, in the order tried.
SIZES = ((8, 32), (12, 64), (16, 128), (24, 256), (32, 512))
CHECKS = 256
# The checks must be this much better than required, as they are only a sample.
MARGIN = 10


def interpolated(
    sample: Sample, rings: Indices, columns: Indices, azimuths: int, accuracy: float
) -> Array | None:
    """The values at the vertices, if traced rays confirm them to `accuracy` of their size."""
    checked = np.random.default_rng(0).integers(len(rings), size=CHECKS)
    middle, half = (rings[0] + rings[-1]) / 2, (rings[-1] - rings[0] + 1) / 2
    band = (np.arange(rings[0], rings[-1] + 1) - middle) / half
    rows = rings - rings[0]
    truth = sample(rings[checked], columns[checked])
    allowed = accuracy / MARGIN * np.abs(truth).max(axis=0)
    for across, around in SIZES:
        if across * around > len(rings) / 4 or around > azimuths:
            break
        nodes = chebpts1(across)
        coarse = np.meshgrid(
            middle + half * nodes, np.arange(around) * azimuths / around, indexing="ij"
        )
        values = sample(*(axis.ravel() for axis in coarse)).reshape(across, around, -1)
        values = np.fft.irfft(
            np.fft.rfft(values, axis=1, norm="forward")[:, :-1], azimuths, axis=1, norm="forward"
        )
        weights = chebvander(band, across - 1) @ np.linalg.inv(chebvander(nodes, across - 1))
        found = np.einsum("ma,amc->mc", weights[rows[checked]], values[:, columns[checked]])
        if np.all(np.abs(found - truth) <= allowed + np.finfo(float).eps):
            grid = np.tensordot(weights, values, axes=1).reshape(-1, truth.shape[1])
            return grid.take(rows * azimuths + columns, axis=0)
    return None
