"""A block of a fan of rays, sampled for drawing."""

from dataclasses import replace

import numpy as np

from stages.baseline.rays.accuracy import before_stop, norm_drift, position_error
from stages.baseline.rays.results import Fan
from stages.baseline.rays.tracer import trace
from stages.baseline.rays.vectors import kinds
from stages.problem.geodesics import Metric, Rays

# Points on a ray: a small fan is smooth under zoom, and a large one stays near this total.
_MOST_SAMPLES, _LEAST_SAMPLES, _TOTAL_SAMPLES = 257, 3, 500_000
_LONGEST_STEP = 1 / 16  # As a share of τ, however few the samples.


def trace_fan(metric: Metric, rays: Rays, tolerance: float, whole_count: int) -> Fan:
    """`whole_count` is the number of rays in all blocks together."""
    starts, velocities = rays.starts, rays.velocities
    count = np.clip(_TOTAL_SAMPLES // whole_count, _LEAST_SAMPLES, _MOST_SAMPLES)
    longest = rays.tau * min(_LONGEST_STEP, 1 / count)
    fates = trace(metric, starts, velocities, rays.tau, tolerance, max_step=longest)
    taus = np.linspace(0, fates.reached, count, axis=1)
    traces = trace(metric, starts, velocities, taus, tolerance, max_step=longest)
    traces = replace(traces, status=np.where(fates.status, fates.status, traces.status))
    states = (before_stop(traces, part, part[:, :1]) for part in (traces.points, traces.velocities))
    return Fan(
        labels=rays.labels,
        taus=traces.taus,
        points=np.ascontiguousarray(traces.points),
        status=traces.status,
        kinds=kinds(metric, starts, velocities),
        drift=norm_drift(metric, *states),
        error_estimate=position_error(metric, starts, velocities, tolerance, traces),
    )
