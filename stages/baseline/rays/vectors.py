"""Tangent vectors as the metric sees them: their norms, their kinds, and frames."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stages.baseline.rays.results import KINDS
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array, Indices, Mask
from stages.problem.geodesics import Metric

# g(v, v) counts as zero below this share of its terms' sizes: what solving for v leaves of it.
_NULL = 1e-13
_ROUNDING = 1e-15  # A few units in the last place.


def squared_norms(metric: Metric, points: Array, velocities: Array) -> tuple[Array, Array]:
    """g(v, v), and the sum of its terms' sizes."""
    with np.errstate(all="ignore"):
        terms = _matrix(metric)(points) * velocities[..., :, None] * velocities[..., None, :]
        return terms.sum(axis=(-2, -1)), abs(terms).sum(axis=(-2, -1))


def speeds(metric: Metric, points: Array, velocities: Array) -> Array:
    """√|g(v, v)|, and exactly 0 for a null vector."""
    norms, sizes = squared_norms(metric, points, velocities)
    null = (abs(norms) <= _NULL * sizes) & ~definite(metric, points)
    return np.where(null, 0.0, np.sqrt(abs(norms)))


def speed_error(metric: Metric, point: Array, velocity: Array) -> float:
    """How far rounding, of the point too, may have moved the speed. A null vector's is exact."""
    speed = float(speeds(metric, point, velocity))
    if not speed:
        return 0.0
    moved = point + np.diag(_ROUNDING * point)
    norm, size = squared_norms(metric, point, velocity)
    change = np.nansum(abs(squared_norms(metric, moved, velocity)[0] - norm))
    return float(change + _ROUNDING * size) / (2 * speed)


def lowered(metric: Metric, point: Array, velocity: Array) -> Array:
    """The covariant components gᵢⱼ vʲ."""
    return _matrix(metric)(point) @ velocity


def kinds(metric: Metric, points: Array, velocities: Array) -> Indices:
    """Each vector's index in KINDS.

    Time has the rarer sign, so both conventions work. In a tie it has the negative one.
    """
    mostly_minus = np.sign(_principal_axes(metric, points)[0]).sum(axis=-1) < 0
    timelike = (squared_norms(metric, points, velocities)[0] > 0) == mostly_minus
    cases = {
        "riemannian": definite(metric, points),
        "null": speeds(metric, points, velocities) == 0,
        "timelike": timelike,
    }
    return np.select(list(cases.values()), list(map(KINDS.index, cases)), KINDS.index("spacelike"))


def definite(metric: Metric, points: Array) -> Mask:
    values = _principal_axes(metric, points)[0]
    return np.sign(values[..., 0]) == np.sign(values[..., -1])


def frame(metric: Metric, point: Array) -> Array:
    """Columns that are g-orthogonal, with g(e, e) = ±1."""
    values, axes = _principal_axes(metric, point)
    return axes / np.sqrt(abs(values))


def _principal_axes(metric: Metric, points: Array) -> tuple[Array, Array]:
    """g diagonalised in rescaled coordinates, which saves small eigenvalues from rounding."""
    g = _matrix(metric)(points)
    units = np.sqrt(abs(np.diagonal(g, axis1=-2, axis2=-1)))[..., None]
    units = np.where(units > 0, units, 1.0)
    values, axes = np.linalg.eigh(g / units / units.mT)
    return values, axes / units


@lru_cache(maxsize=16)
def _matrix(metric: Metric) -> Callable[[Array], Array]:
    return compile_formulas(metric.coordinates, metric.matrix)
