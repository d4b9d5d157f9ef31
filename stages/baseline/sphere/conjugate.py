"""Conjugate points, found where the front's least curvature κ falls to −∞.

A distance ρ before one, κ = −1/ρ + O(ρ), whatever its multiplicity. The determinant of the Jacobi
fields would not do: it keeps its sign through a double conjugate point.
"""

import numpy as np

from stages.baseline.sphere.descent import descend
from stages.baseline.sphere.directions import around
from stages.baseline.sphere.exponential import ExponentialMap, arrived, differential
from stages.baseline.sphere.results import Event
from stages.baseline.sphere.scouts import RADII, Scouts, scouting_radii
from stages.problem.arrays import Array, Mask

# Curvature between two radii may bring a focus nearer than forecast by this factor.
FORESIGHT = 1.5
# The forecast's error is cubic in the step: two subdivisions take it from 1e-3 to 1e-10.
SUBDIVISIONS, PASSES = 24, 2
STARTS = 8
# Besides the minima, rays at these angles from them and this many scouts are traced again, at these
# multiples of the tolerance. A radius is then bounded by adding this multiple of its scatter.
SURROUNDINGS, FALLBACKS = np.array([0, *np.geomspace(1e-5, 1e-2, 7)]), 16
RETRACES, DISTRUST = (0.6, 1.7, 3.1), 5
ACCURACY = 1e-9
# At a coarse tolerance the tracer takes about one step for each radian that a Jacobi field turns.
COARSE, RADII_PER_STEP, MOST_RADII = 1e-6, 3, 512


def first_conjugate(rays: ExponentialMap, scouts: Scouts) -> Event | None:
    """The nearest conjugate point within the scouts' horizon, between their rays too."""
    horizon = scouts.radii[-1]
    limit = horizon * (1 + ACCURACY)
    radii = resolving_radii(rays, scouts.directions, horizon, scouts.extra)
    values = conjugate_radii(rays, scouts.directions, radii)
    if values.min() < horizon / 4:  # Then the radii may have been too far apart.
        radii = resolving_radii(rays, scouts.directions, 2 * values.min(), scouts.extra)
        values = conjugate_radii(rays, scouts.directions, radii)

    with np.errstate(invalid="ignore"):
        hope = values - 2 * (scouts.highest_around(values) - values)
    lowest = (values == scouts.lowest_around(values)) & (hope <= min(limit, values.min()))
    starts = np.flatnonzero(lowest)[np.argsort(values[lowest], kind="stable")[:STARTS]]
    if not len(starts):
        return None
    ends, _ = descend(
        lambda directions, _: conjugate_radii(rays, directions, radii),
        scouts.directions[starts],
        scouts.reach[starts],
        ACCURACY,
    )
    fallbacks = scouts.directions[np.isfinite(values)]
    fallbacks = fallbacks[:: len(fallbacks) // FALLBACKS + 1]
    surroundings = [around(end, SURROUNDINGS) for end in ends]
    direction, radius = _most_certain(rays, np.vstack([*surroundings, fallbacks]), radii)
    return (
        rays.event("past_conjugate", direction, min(radius, horizon)) if radius <= limit else None
    )


def _most_certain(rays: ExponentialMap, directions: Array, radii: Array) -> tuple[Array, float]:
    """The direction whose conjugate radius has the least upper bound, and that radius.

    A ray that grazes a chart's axis loses digits, and a descent is drawn to errors of one sign.
    Tracing again with other steps shows them.
    """
    retraced = [rays.with_tolerance(factor * rays.tolerance) for factor in RETRACES]
    values = np.array([conjugate_radii(other, directions, radii) for other in retraced])
    with np.errstate(invalid="ignore"):
        bounds = np.nan_to_num(
            values[0] + DISTRUST * np.ptp(values, axis=0), nan=np.inf, posinf=np.inf
        )
    best = bounds.argmin()
    return directions[best], float(values[0, best])


def resolving_radii(rays: ExponentialMap, directions: Array, horizon: float, extra: Array) -> Array:
    sample = directions[:: max(len(directions) // 64, 1)]
    steps = rays.with_tolerance(COARSE).trace(sample, np.array([horizon]), jacobi=True).steps
    count = np.clip(RADII_PER_STEP * np.median(steps), RADII, MOST_RADII)
    return scouting_radii(horizon, extra, int(count))


def conjugate_radii(rays: ExponentialMap, directions: Array, radii: Array) -> Array:
    """Each ray's first conjugate radius; infinite if the ray stops first.

    Past the last of the `radii` it is continued by a smooth forecast, which a descent can follow.
    """
    chunks = rays.chunks(len(directions), len(radii))
    return np.concatenate([_conjugate_radii(rays, directions[chunk], radii) for chunk in chunks])


def _conjugate_radii(rays: ExponentialMap, directions: Array, radii: Array) -> Array:
    horizon = radii[-1]
    curvature, focusing = _focusing(rays, directions, radii)
    result = horizon * (1 + np.arctan2(1, -horizon * curvature[:, -1]))
    result[np.isnan(result)] = np.inf
    # A forecast is withdrawn if the front opens again within the step; the next is then tried.
    while len(pending := np.flatnonzero(focusing.any(axis=1))):
        index = focusing[pending].argmax(axis=1)
        width = FORESIGHT * (radii[index + 1] - radii[index])
        found = _narrow_down(rays, directions[pending], radii[index], width)
        focusing[pending, index] = False
        confirmed = np.isfinite(found)
        result[pending[confirmed]] = found[confirmed]
        focusing[pending[confirmed]] = False
    return result


def _narrow_down(rays: ExponentialMap, directions: Array, start: Array, width: Array) -> Array:
    """The conjugate radius in [start, start + width], or NaN."""
    rows, confirmed = np.arange(len(directions)), np.ones(len(directions), dtype=bool)
    for _ in range(PASSES):
        radii = start[:, None] + width[:, None] * np.linspace(0, 1, SUBDIVISIONS + 1)
        curvature, focusing = _focusing(rays, directions, radii)
        index = focusing.argmax(axis=1)
        confirmed &= focusing.any(axis=1)
        start, width = radii[rows, index], FORESIGHT * width / SUBDIVISIONS
    return start - 1 / np.where(confirmed, curvature[rows, index], np.nan)


def _focusing(rays: ExponentialMap, directions: Array, radii: Array) -> tuple[Array, Mask]:
    """κ at the radii, and the steps between them in which the ray may meet a conjugate point."""
    traces = rays.trace(directions, radii, jacobi=True)
    alive = arrived(traces, radii)
    curvature = np.where(alive, rays.least_curvature(traces), np.nan)
    forecast = curvature[:, :-1] * np.diff(radii) * FORESIGHT < -1
    folded = np.diff(np.linalg.det(differential(traces)) < 0) & alive[:, 1:]
    return curvature, forecast | folded
