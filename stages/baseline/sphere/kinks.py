"""Whether g or ∂g jumps at a place where the metric's formula changes its case or has a pole.

Rays pass a kink unharmed, but their Jacobi fields miss the curvature that is concentrated on it.
"""

from collections.abc import Callable

import numpy as np

from stages.baseline.sphere.exponential import ExponentialMap
from stages.problem.arrays import Array

# A smaller jump in g, or in its change over the length `scale`, is taken for rounding.
SLIGHTEST_JUMP = 1e-7
# Across a switch, samples are this share of the coordinates apart, which is 10⁴ roundings. A jump
# between the middle two is this many times any other change, be that smooth or mere rounding.
_CLOSE, _STANDS_OUT = 2e-12, 8
_SIDE = 16  # Samples on each side: enough that rounding shows among them.
_BISECTIONS = 52  # The bits of a double.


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
    jets = _jets(rays, points + np.multiply.outer(np.arange(-_SIDE, _SIDE) + 0.5, steps), scale)
    changes = np.abs(np.diff(jets, axis=0)).max(axis=-1)
    others = np.delete(changes, _SIDE - 1, axis=0).max(axis=0)
    smooth = changes[_SIDE - 1] <= SLIGHTEST_JUMP + _STANDS_OUT * others
    return np.where(smooth, np.nan, shares[:, 0])


def is_rough(rays: ExponentialMap, point: Array, step: Array, scale: float) -> bool:
    """Whether g or ∂g blows up or jumps there: then differences don't shrink with the step."""
    offsets = np.outer([-2, -1, 1, 2], [1, 0.1])
    jets = _jets(rays, point + np.multiply.outer(offsets, step), scale)
    # An odd and an even difference, both of which vanish on a linear function.
    differences = np.tensordot([[1, -2, 2, -1], [1, -1, -1, 1]], jets, 1)
    coarse, fine = np.abs(differences).max(axis=(0, 2))
    return not fine <= max(coarse / 2, SLIGHTEST_JUMP)


def _jets(rays: ExponentialMap, points: Array, scale: float) -> Array:
    """All the entries of g and of scale × ∂g at points (…, n), in the frame of the centre."""
    with np.errstate(all="ignore"):
        slopes = scale * np.einsum("ka,...kij->...aij", rays.frame, rays.derivatives(points))
        jets = np.concatenate([rays.components(points)[..., None, :, :], slopes], axis=-3)
        n = rays.dimension
        return (rays.frame.T @ jets @ rays.frame).reshape(*points.shape[:-1], (n + 1) * n * n)
