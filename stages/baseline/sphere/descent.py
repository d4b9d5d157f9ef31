"""Minimising over directions, from several starts at once, by Newton steps in a trust region."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from stages.baseline.sphere.directions import turned
from stages.problem.arrays import Array, Indices

Objective = Callable[[Array, Indices], Array]
"""Values (m,) for directions (m, n), each with the number of the start that it belongs to."""

ITERATIONS = 30
# Differences are taken over this share of the trust radius.
STENCIL = 1 / 64
# A start is given up when its trust radius has shrunk by this factor.
EXHAUSTED = 1e-7


def descend(
    objective: Objective, starts: Array, reach: Array, gain: Array | float
) -> tuple[Array, Array]:
    """Local minima of a positive objective, in steps of about `reach`, to a relative `gain`."""
    stencil = _stencil(starts.shape[1] - 1)
    best, trial, radius = starts.copy(), starts.copy(), reach.copy()
    lowest = np.full(len(starts), np.inf)
    active, gains = np.arange(len(starts)), np.broadcast_to(gain, len(starts))
    for _ in range(ITERATIONS):
        step = STENCIL * np.minimum(radius, reach)[active, None]
        around = turned(trial[active], step[:, None] * stencil)
        owners = np.repeat(active, len(stencil))
        values = objective(around.reshape(len(owners), -1), owners).reshape(len(active), -1)

        least, rows = values.argmin(axis=1), np.arange(len(active))
        better = values[rows, least] < lowest[active]
        best[active[better]] = around[rows, least][better]
        # A rejected trial is followed by a look around the best point, which must be accepted.
        accepted = values[rows, least] <= lowest[active]
        lowest[active] = np.minimum(lowest[active], values[rows, least])
        modelled = accepted & np.isfinite(values).all(axis=1)

        radius[active] *= np.where(modelled, 1.5, 0.25)
        move, expected = _newton(
            np.where(modelled[:, None], values, 0), radius[active] / step[:, 0]
        )
        moved = turned(trial[active], (step * move)[:, None])[:, 0]
        trial[active] = np.where(modelled[:, None], moved, best[active])
        finished = (modelled & (expected < gains[active] * lowest[active])) | (
            radius[active] < EXHAUSTED * reach[active]
        )
        active = active[~finished & np.isfinite(lowest[active])]
        if not len(active):
            break
    return best, lowest


def _stencil(size: int) -> Array:
    """The origin, then ±eᵢ and ±(eᵢ + eⱼ): enough for central differences of second order."""
    identity = np.eye(size)
    half = np.array([*identity, *(a + b for a, b in combinations(identity, 2))])
    return np.concatenate([np.zeros((1, size)), half, -half])


def _newton(values: Array, radius: Array) -> tuple[Array, Array]:
    """The step, in stencil widths, that lowers the quadratic through `values`, and by how much."""
    forward, backward = np.split(values[:, 1:] - values[:, :1], 2, axis=1)
    size = int(np.sqrt(2 * forward.shape[1]))
    gradient, bends = (forward - backward)[:, :size] / 2, forward + backward
    hessian = bends[:, :size, None] * np.eye(size)
    i, j = np.triu_indices(size, 1)
    hessian[:, i, j] = hessian[:, j, i] = (bends[:, size:] - bends[:, i] - bends[:, j]) / 2
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = np.einsum("mi,mij->mj", gradient, axes)
    inside = np.abs(slopes) < curvatures * radius[:, None]
    edge = -np.copysign(radius[:, None], slopes)
    move = np.where(inside, -slopes / np.where(inside, curvatures, 1), edge)
    expected = -(slopes * move + curvatures * move**2 / 2).sum(axis=1)
    return np.einsum("mij,mj->mi", axes, move), expected
