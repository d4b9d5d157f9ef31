"""How far traced rays can be trusted."""

import numpy as np

from stages.baseline.rays.results import Status, Traces
from stages.baseline.rays.tracer import trace
from stages.baseline.rays.vectors import squared_norms
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric

# A finer tracing's own error is negligible beside the first one's, down to where rounding rules.
_REFINEMENT = 1e-2


def position_error(
    metric: Metric, starts: Array, velocities: Array, tolerance: float, traces: Traces
) -> Array:
    """Each ray's RMS error as a share of its range, from tracing it again more finely."""
    halved = np.diff(traces.taus, prepend=0).max(axis=1) / 2
    finer = trace(metric, starts, velocities, traces.taus, tolerance * _REFINEMENT, None, halved)
    first = np.broadcast_to(starts, velocities.shape)[:, None]
    coarse, fine = (
        np.concatenate([first, before_stop(traces, points, first)], axis=1)
        for points in (traces.points, finer.points)
    )
    return relative_error(coarse, fine)


def before_stop(traces: Traces, values: Array, instead: Array) -> Array:
    """`values` (m, k, n), replaced where a ray has stopped: coordinates may diverge there."""
    stopped = (traces.status != Status.OK)[:, None] & (traces.taus == traces.reached[:, None])
    return np.where(stopped[..., None], instead, values)


def relative_error(curves: Array, better: Array) -> Array:
    """The RMS difference of curves (…, k, n), as a share of the coordinates' widest range."""
    extent = np.ptp(better, axis=-2).max(axis=-1)[..., None, None]
    return np.sqrt(np.mean(((curves - better) / np.where(extent > 0, extent, 1)) ** 2, (-2, -1)))


def norm_drift(metric: Metric, points: Array, velocities: Array) -> Array:
    """The greatest change of g(v, v) along curves (…, k, n), as a share of its terms' sizes.

    That stays meaningful for a light ray, whose g(v, v) is zero.
    """
    norms, sizes = squared_norms(metric, points, velocities)
    sizes = np.maximum(sizes, sizes[..., :1])
    return np.nanmax(abs(norms - norms[..., :1]) / np.where(sizes > 0, sizes, 1.0), axis=-1)
