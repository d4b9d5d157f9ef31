"""How far traced rays can be trusted, and what kind of geodesics they are."""

import numpy as np

from stages.baseline.rays.results import Traces
from stages.baseline.rays.tracer import trace
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric

# A finer tracing's own error is negligible beside the first one's, down to where rounding rules.
_REFINEMENT = 1e-2
# g(v, v) counts as zero below this share of its terms' sizes: a little above their rounding.
_NULL = 1e-13


def position_error(
    metric: Metric, starts: Array, velocities: Array, tolerance: float, traces: Traces
) -> Array:
    """Each ray's RMS error as a share of its range, from tracing it again more finely.

    The point at which a ray stops is left out: coordinates may diverge there.
    """
    finer = trace(metric, starts, velocities, traces.taus, tolerance * _REFINEMENT)
    stopped = (traces.status != 0)[:, None] & (traces.taus == traces.reached[:, None])
    first = np.broadcast_to(starts, velocities.shape)[:, None]
    coarse, fine = (np.where(stopped[..., None], first, t.points) for t in (traces, finer))
    return relative_error(*(np.concatenate([first, points], axis=1) for points in (coarse, fine)))


def relative_error(curves: Array, better: Array) -> Array:
    """The RMS difference of curves (…, k, n), as a share of the coordinates' widest range."""
    extent = np.ptp(better, axis=-2).max(axis=-1)
    error = np.sqrt(np.mean((curves - better) ** 2, axis=(-2, -1)))
    return error / np.where(extent > 0, extent, 1.0)


def squared_norms(metric: Metric, points: Array, velocities: Array) -> tuple[Array, Array]:
    """g(v, v), and the sum of its terms' sizes."""
    g = compile_formulas(metric.coordinates, metric.matrix)(points)
    with np.errstate(all="ignore"):
        terms = g * velocities[..., :, None] * velocities[..., None, :]
        return terms.sum(axis=(-2, -1)), abs(terms).sum(axis=(-2, -1))


def norm_drift(metric: Metric, points: Array, velocities: Array) -> Array:
    """The greatest change of g(v, v) along curves (…, k, n), as a share of its terms' sizes.

    That stays meaningful for a light ray, whose g(v, v) is zero.
    """
    norms, sizes = squared_norms(metric, points, velocities)
    sizes = np.maximum(sizes, sizes[..., :1])
    return np.nanmax(abs(norms - norms[..., :1]) / np.where(sizes > 0, sizes, 1.0), axis=-1)


def kinds(metric: Metric, points: Array, velocities: Array) -> tuple[str, ...]:
    """Timelike, null or spacelike for each of m vectors; "riemannian" where g is definite.

    Time has the rarer sign, so both conventions work. In a tie it has the negative one.
    """
    negative = negative_directions(metric, points)
    norms, sizes = squared_norms(metric, points, velocities)
    spatial = np.where(2 * negative > metric.dimension, -norms, norms)
    definite = negative % metric.dimension == 0
    names = np.select(
        [definite, abs(norms) <= _NULL * sizes, spatial < 0],
        ["riemannian", "null", "timelike"],
        "spacelike",
    )
    return tuple(names.tolist())


def negative_directions(metric: Metric, points: Array) -> Array:
    """How many eigenvalues of g are negative at each point."""
    g = compile_formulas(metric.coordinates, metric.matrix)(points)
    # Scaling the coordinates keeps the signs, and saves small eigenvalues from rounding.
    units = np.sqrt(abs(np.diagonal(g, axis1=-2, axis2=-1)))
    units = np.where(units > 0, units, 1.0)
    return (np.linalg.eigvalsh(g / units[..., :, None] / units[..., None, :]) < 0).sum(axis=-1)
