"""Samples of the distance from the centre, from which a ball is cut into slices.

By Gauss's lemma the gradient of d²/2 at a ray's point is τ g v, and Jacobi fields differentiate it.
"""

import numpy as np

from stages.baseline.sphere.directions import spacing, spread
from stages.baseline.sphere.exponential import ExponentialMap, differential
from stages.baseline.sphere.results import DistanceSamples, Measures
from stages.problem.geodesics import Metric, Sphere

# Samples are then about a tenth of the radius apart, and the series' error is cubic in that.
OUTER_DIRECTIONS, SHELLS = 16_000, 10
# A series is trusted as far as this many gaps between samples.
TRUSTED_GAPS = 2


def sample_distance(
    metric: Metric, sphere: Sphere, tolerance: float, measures: Measures
) -> DistanceSamples | None:
    """Within the sphere or, after an event, within the part that is still a metric ball."""
    if not (radius := measures.ball_radius):
        return None
    rays, n = ExponentialMap(metric, sphere.center, tolerance), metric.dimension
    shares = np.arange(1, SHELLS + 1) / SHELLS
    counts = 2 * (OUTER_DIRECTIONS / 2 * shares**2).astype(int)
    # In opposite pairs, so that a symmetric ball gets symmetric slices.
    directions = np.vstack([side * spread(count // 2, n) for count in counts for side in (1, -1)])
    taus = np.repeat(radius * shares, counts)[:, None]
    traces = rays.trace(directions, taus, jacobi=True)

    points, velocities, moves = traces.ends, traces.velocities[:, 0], differential(traces)[:, 0]
    g = rays.components(points)
    lowered = np.einsum("mij,mj->mi", g, velocities)
    slopes = np.einsum("mkij,mj->mki", rays.derivatives(points), velocities)
    # The geodesic equation: d(g v)ₖ/dτ = ½ ∂ₖg(v, v).
    along = lowered + taus / 2 * np.einsum("mki,mi->mk", slopes, velocities)
    across = taus[:, None] * (moves[:, 1:] @ slopes + traces.field_rates[:, 0] @ g)
    inverse = np.linalg.inv(moves)
    hessians = inverse @ np.concatenate([along[:, None], across], axis=1)

    gaps = [[radius / SHELLS, *[spacing(count, n)] * (n - 1)] for count in counts]
    trust = inverse.mT / (TRUSTED_GAPS * np.repeat(gaps, counts, axis=0)[:, :, None])
    return DistanceSamples(radius, points, taus[:, 0] ** 2 / 2, taus * lowered, hessians, trust)
