"""The point at which a ray stops, by Aitken's extrapolation along its approach.

The tracer halts a little short of a stop. A coordinate that nears its limit like (τ* − τ)^p may
then still be far from it: for light that runs back into a big bang p is 1/5, and the last 1e-15
of τ holds a thousandth of the way. At times that approach τ* geometrically, such a coordinate's
increments are a geometric series, which is summed. If they don't shrink, it has no limit.
"""

from dataclasses import dataclass

import numpy as np

from stages.baseline.rays.tracer import survey_states, trace
from stages.numerics.compiled import compile_program
from stages.numerics.stopping import EPSILON, Survey
from stages.numerics.tape import record
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric

# The nearest sample is this many times the uncertainty of τ* before it, and each next one further.
_NEAREST, _RATIO, _LEVELS = 16, 4.0, 16
# Increments that shrink by less than this factor diverge: p is below 0.007, as for a logarithm.
_DIVERGING = 0.99
# Smaller increments are noise: that of rounding for a point, and beside a horizon for a velocity.
_POINT_NOISE, _VELOCITY_NOISE = 1000 * EPSILON, 1e-2
# Where no series can be summed, the way that is left is put at this many times the last increment.
_TAIL = 4
# If a coordinate goes like log(τ* − τ) ^−k, its sums move by 1/(k + 1) of its increments.
# That is tested where mistiming has faded, on samples that are still near the stop.
_LEAST_DRIFT, _DRIFT_LEVELS = 0.05, slice(3, 8)


@dataclass(frozen=True)
class Limits:
    """At each stop: the point with its `errors`, the velocity, and a bound on the τ `remaining`."""

    points: Array
    errors: Array
    velocities: Array
    remaining: Array


@np.errstate(all="ignore")  # A series of equal terms has no sum.
def limit_states(
    metric: Metric, taus: Array, points: Array, velocities: Array, tolerance: float, budget: int
) -> Limits:
    """`taus` (…, 2), `points` and `velocities` (…, 2, n) are rays on their way, and then halted."""
    shape, n = points.shape[:-2], metric.dimension
    earlier, halted = taus.reshape(-1, 2).T
    (start, point), (motion, velocity) = (
        part.reshape(-1, 2, n).swapaxes(0, 1) for part in (points, velocities)
    )
    remaining = np.fmin(_time_left(metric, survey_states(metric, point, velocity), halted), halted)
    span = (halted - earlier)[:, None]
    before = np.outer(remaining, _NEAREST * _RATIO ** np.arange(_LEVELS))
    targets = np.maximum(span - before, 0)[:, ::-1]
    approach = trace(metric, start, motion, targets, tolerance, budget=budget)
    within = (before <= span)[..., None] | (np.arange(_LEVELS) == 0)[:, None]
    near_points, near_velocities = (
        np.where(within, part[:, ::-1], np.nan) for part in (approach.points, approach.velocities)
    )
    size = (abs(start) + span * abs(motion)).max(axis=1, keepdims=True)
    point, errors = _limit(point, near_points, _POINT_NOISE * size)
    noise = _VELOCITY_NOISE * abs(near_velocities[:, 0]) + _POINT_NOISE * size / span
    velocity, velocity_errors = _limit(velocity, near_velocities, noise)
    velocity[np.isinf(velocity_errors)] = np.nan
    point, errors, velocity = (part.reshape(*shape, n) for part in (point, errors, velocity))
    return Limits(point, errors, velocity, remaining.reshape(shape))


def _time_left(metric: Metric, seen: Survey, taus: Array) -> Array:
    """`Survey.time_left` is recorded arithmetic, which is run here on arrays."""
    columns = [taus, *seen.pack()]
    program = record(lambda x: [Survey.unpack(x[1:], metric).time_left(x[0])], len(columns))
    return compile_program(program)(np.stack(np.broadcast_arrays(*columns), axis=-1))[..., 0]


def _limit(last: Array, samples: Array, noise: Array) -> tuple[Array, Array]:
    """The limit (m, n) and its error, from the `last` value and `samples` ever further back."""
    increments = -np.diff(samples, axis=1)
    ratios = increments[:, :-1] / increments[:, 1:]
    sums = samples[:, :-2] + increments[:, :-1] * ratios / (1 - ratios)
    gaps = abs(np.diff(sums, axis=1))
    tail = np.where(abs(ratios[:, 0]) < 1, 2 * abs(sums[:, 0] - last), 0)
    best, error = last, np.maximum(_TAIL * abs(last - samples[:, 0]), tail)
    for level in range(1, sums.shape[1] - 1):
        # The sums agree with their neighbours even if τ* is a little off, so that is added.
        mistiming = abs(increments[:, level]) / (_NEAREST * _RATIO**level)
        doubt = 2 * (np.maximum(gaps[:, level - 1], gaps[:, level]) + mistiming)
        better = (doubt < error) & (abs(sums[:, level] - best) <= error)
        best, error = np.where(better, sums[:, level], best), np.where(better, doubt, error)
    # Within its error, the limit is kept on the ray's side of it, and so inside the domain.
    best = best + np.clip(last - best, -error, error)
    # The nearest ratio feels the mistiming most, and the next two may lie before the ray's start.
    steady = (ratios[:, 0] > _DIVERGING**_NEAREST) & ~(ratios[:, 1:3] <= _DIVERGING).any(axis=1)
    # On an approach that is slower than any power, the sums themselves move on as the samples do.
    moving = -np.diff(sums, axis=1) / increments[:, : sums.shape[1] - 1]
    drifting = (moving[:, _DRIFT_LEVELS] > _LEAST_DRIFT).all(axis=1)
    diverging = (steady | drifting) & (abs(increments[:, 0]) > noise)
    return np.where(diverging, last, best), np.where(diverging, np.inf, 2 * error)
