"""Whether g or ∂g jumps at a place where the metric's formula changes its case or has a pole.

Rays pass a kink unharmed, but their Jacobi fields miss the curvature that is concentrated on it.
"""

from collections.abc import Callable

import numpy as np

from stages.baseline.sphere.exponential import ExponentialMap
from stages.problem.arrays import Array, Mask

# A smaller jump in g, or in its change over the sphere's radius, is taken for rounding.
SLIGHTEST_JUMP = 1e-7
# So is one below this share of the change from one sample to the next.
_SLIGHTEST_SHARE = 0.01
# Across a switch, samples are this share of the coordinates apart: some 10⁵ roundings.
_CLOSE = 1e-10
_BISECTIONS = 52  # The bits of a double.
# An odd and an even difference, both of which vanish on a linear function, and a first difference.
_OFFSETS = np.array([-2, -1, 1, 2])
_DIFFERENCES = np.array([[1, -2, 2, -1], [1, -1, -1, 1], [0, 0, -1, 1]])


def kinks_between(
    rays: ExponentialMap, switch: Callable[[Array], Array], starts: Array, ends: Array, scale: float
) -> Array:
    """For m segments of the chart (m, n) on which the switch changes sign, where each has a kink.

    The result (m,) is a share of the segment, or NaN if the metric is smooth across the switch.
    """
    chords, sign = ends - starts, np.sign(switch(starts))
    shares = np.zeros((len(starts), 1))
    for step in 0.5 ** np.arange(1, _BISECTIONS + 1):
        shares += step * (np.sign(switch(starts + (shares + step) * chords)) == sign)[:, None]
    points = starts + shares * chords
    size = scale + np.linalg.norm(points @ rays.coframe.T, axis=1, keepdims=True)
    steps = _CLOSE * size * chords / np.linalg.norm(chords @ rays.coframe.T, axis=1, keepdims=True)
    return np.where(is_rough(rays, points, steps, scale), shares[:, 0], np.nan)


def is_rough(rays: ExponentialMap, points: Array, steps: Array, scale: float) -> Mask:
    """Whether g or ∂g jumps or blows up at each point: then differences don't shrink with the step.

    `points` and `steps` are (m, n), and `scale` is the length over which ∂g is judged.
    """
    around = points + np.multiply.outer(np.outer(_OFFSETS, [1, 0.1]), steps)
    with np.errstate(all="ignore"):
        slopes = scale * np.einsum("ka,...kij->...aij", rays.frame, rays.derivatives(around))
        jet = np.concatenate([rays.components(around)[..., None, :, :], slopes], axis=-3)
        differences = np.tensordot(_DIFFERENCES, rays.frame.T @ jet @ rays.frame, 1)
    odd, even, first = np.abs(differences).max(axis=(-3, -2, -1))
    coarse, fine = np.maximum(odd, even)
    return ~(fine <= np.maximum(coarse / 2, SLIGHTEST_JUMP + _SLIGHTEST_SHARE * first[1]))
