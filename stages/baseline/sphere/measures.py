"""Whether the front is a metric sphere and, as far as it is, its area and volume."""

import numpy as np

from stages.baseline.sphere.conjugate import first_conjugate
from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.obstacles import find_obstacles
from stages.baseline.sphere.overlap import first_overlap
from stages.baseline.sphere.patches import IrregularRaysError
from stages.baseline.sphere.quadrature import integrate
from stages.baseline.sphere.results import TIE, Event, Fault, Integrals, Measures
from stages.baseline.sphere.scouts import scout
from stages.baseline.sphere.spots import Spot, narrow, spot_radii
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric, Sphere

# The status needs this much of the tracer, whatever accuracy is asked of area and volume.
LOOSEST_TOLERANCE = 1e-10
# Quadrature is refined to this multiple of the tolerance; above 4D each digit costs far more.
TARGET_FACTOR, HIGH_DIMENSION_FACTOR = 400, 400_000
RAY_BUDGET = 350_000
# After an event only curves are wanted, and the integrand may be singular at the event itself.
SHORT_OF_EVENT, CURVE_TARGET, CURVE_BUDGET = 0.98, 1e-7, 10_000
# Of events at one radius the earlier in this list explains the later: a stated wall is often
# where the metric degenerates, and a singularity is where rays can't be resolved.
PRECEDENCE: tuple[Fault, ...] = (
    "left_domain",
    "past_conjugate",
    "singular",
    "overlapping",
    "unresolved",
)
SEARCHES = 3
MOST_HINTS = 64
# The search's cost grows as the square of the number of spots. From the next on, it is unresolved.
MOST_SPOTS = 64


def measure(metric: Metric, sphere: Sphere, tolerance: float) -> Measures:
    rays = ExponentialMap(metric, sphere.center, min(tolerance, LOOSEST_TOLERANCE))
    target = tolerance * (TARGET_FACTOR if metric.dimension <= 4 else HIGH_DIMENSION_FACTOR)
    hints = np.empty((0, metric.dimension))
    for _ in range(SEARCHES):
        first, conjugate, spots = _search(rays, sphere.radius, hints)
        guards = spot_radii(spots, sphere.radius)
        try:
            integrals = _integrals(rays, sphere.radius, first, spots, target)
            smooth = not (first or spots) and integrals is not None and integrals.converged
            return Measures(first, conjugate, integrals, guards, smooth)
        except IrregularRaysError as error:
            hints = np.concatenate([hints, error.directions[:MOST_HINTS]])
    first = first or _first_irregular(rays, hints[-1], sphere.radius)
    return Measures(first, conjugate, None, guards, smooth=False)


def _search(
    rays: ExponentialMap, radius: float, hints: Array
) -> tuple[Event | None, Event | None, list[Spot]]:
    """The first event, the first conjugate point, and the spots."""
    scouts = scout(rays, radius, hints)
    events, spots = find_obstacles(rays, scouts)
    spots = narrow(spots, radius)
    spots, dropped = spots[:MOST_SPOTS], spots[MOST_SPOTS:]
    if spots:
        hints = np.concatenate([hints, *(spot.directions_near() for spot in spots)])
        # A spot may hold a wall or singularity too small to have shown before.
        scouts = scout(rays, radius, hints, spot_radii(spots, radius))
        events = find_obstacles(rays, scouts)[0]
    events += [rays.event("unresolved", spot.direction, spot.radius) for spot in dropped[:1]]
    if conjugate := first_conjugate(rays, scouts):
        events.append(conjugate)
    first = _earliest(events)
    # On a round sphere every loop ties with the conjugate point, which then is the event.
    regular = radius if first is None else first.radius * (1 - TIE)
    overlap = first_overlap(rays, regular, hints) if regular else None
    return overlap or first, conjugate, spots


def _earliest(events: list[Event]) -> Event | None:
    if not events:
        return None
    radius = min(event.radius for event in events)
    tied = [event for event in events if event.radius <= radius * (1 + TIE)]
    return min(tied, key=lambda event: (PRECEDENCE.index(event.fault), event.radius))


def _integrals(
    rays: ExponentialMap, radius: float, first: Event | None, spots: list[Spot], target: float
) -> Integrals | None:
    if first is None:
        return integrate(rays, radius, spots, target, RAY_BUDGET)
    if not first.radius:
        return None
    radius = SHORT_OF_EVENT * first.radius
    inside = [spot for spot in spots if spot.radius - 4 * spot.width < radius]
    return integrate(rays, radius, inside, max(target, CURVE_TARGET), CURVE_BUDGET)


def _first_irregular(rays: ExponentialMap, direction: Array, radius: float) -> Event:
    """Where a ray's density stops making sense though nothing is there, as when it overflows."""
    radii = np.linspace(0, radius, 257)[1:]
    traces = rays.trace(direction[None], radii, jacobi=True)
    density = rays.density(traces)[0]
    index = np.argmin((density > 0) & np.isfinite(density) & (traces.taus[0] == radii))
    return Event("unresolved", float(radii[index] - radii[0]), direction, traces.points[0, index])
