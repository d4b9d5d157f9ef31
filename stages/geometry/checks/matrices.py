"""Tests of symmetric matrices (…, n, n) that don't depend on the coordinates' units."""

import numpy as np

from stages.problem.arrays import Array

# An eigenvalue of a balanced matrix below this is rounding error.
SMALLEST_EIGENVALUE = 1e-14
_SWEEPS = 12  # Each halves the logarithm of the imbalance, which starts below 1e308.


def balancing(matrices: Array) -> Array:
    """The factors dᵢ dⱼ that make the largest entry of each row about one (Ruiz's iteration)."""
    scales = np.ones(matrices.shape[:-1])
    for _ in range(_SWEEPS):
        largest = (np.abs(matrices) * scales[..., None, :]).max(axis=-1) * scales
        scales /= np.sqrt(np.where(largest > np.finfo(float).tiny, largest, 1))
    return scales[..., :, None] * scales[..., None, :]


def balanced_eigenvalues(matrices: Array) -> Array:
    """In rising order. They have the signs of the matrices' own."""
    return np.asarray(np.linalg.eigvalsh(matrices * balancing(matrices)))
