"""A block of a fan of rays, sampled for drawing, with each ray's end and its error."""

import numpy as np

from stages.baseline.rays.accuracy import Checker, norm_drift
from stages.baseline.rays.results import Fan, Status
from stages.baseline.rays.vectors import kinds
from stages.problem.geodesics import Metric, Rays

# Points on a ray: a small fan is smooth under zoom, and a large one stays near this total.
_MOST_SAMPLES, _LEAST_SAMPLES, _TOTAL_SAMPLES = 257, 3, 500_000
_LEAST_INTERVALS = 16  # However few the samples, a ray is checked at several τ.
# Pairs of replicas for each ray: several while the whole fan has no more than this many.
_MOST_PAIRS, _TOTAL_PAIRS = 4, 2000
# A step's tolerance, as a share of the ray's: the steps' errors add up.
_STEP_SHARE, _FINEST, _COARSEST = 0.1, 1e-15, 1e-8


def trace_fan(metric: Metric, rays: Rays, tolerance: float, whole_count: int) -> Fan:
    """`whole_count` is the number of rays in all blocks together."""
    intervals = int(np.clip(_TOTAL_SAMPLES // whole_count, _LEAST_SAMPLES, _MOST_SAMPLES)) - 1
    stride = -(-_LEAST_INTERVALS // intervals)
    pairs = int(np.clip(_TOTAL_PAIRS // whole_count, 1, _MOST_PAIRS))
    tolerance = min(max(_STEP_SHARE * tolerance, _FINEST), _COARSEST)
    checker = Checker(metric, tolerance, stride * intervals, pairs)
    checked = checker.follow(rays.starts, rays.velocities, rays.tau)
    traces = checked.traces
    points, velocities = (part[:, ::stride].copy() for part in (traces.points, traces.velocities))
    stopped = traces.status != Status.OK  # The state may diverge at the stop itself.
    points[stopped, -1], velocities[stopped, -1] = points[stopped, 0], velocities[stopped, 0]
    drift = norm_drift(metric, points, velocities)
    points[:, -1] = checked.ends
    return Fan(
        labels=rays.labels,
        taus=traces.taus[:, ::stride],
        points=points,
        status=traces.status,
        kinds=kinds(metric, rays.starts, rays.velocities),
        drift=drift,
        error_estimate=checked.error_estimate,
        end_errors=checked.end_errors,
        tau_errors=checked.tau_errors,
    )
