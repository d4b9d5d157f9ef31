"""Area and volume: the Jacobi fields' determinant, integrated over directions and radius.

One rule for the whole sphere is raised in order while that is cheap. After that the patches with
the largest errors are halved. A patch's error is the change from its rule of the order below.
"""

import numpy as np

from stages.baseline.sphere.directions import spread
from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.panels import DEGREE, Panels
from stages.baseline.sphere.patches import ORDERS, Estimate, Integrand, next_rules
from stages.baseline.sphere.results import Integrals
from stages.baseline.sphere.rules import whole_sphere
from stages.baseline.sphere.spots import Spot
from stages.problem.arrays import Array
from stages.problem.domains import unit_sphere_area

# No rule is believed below this order, by dimension; the last serves all higher ones.
LEAST_ORDER = {2: 64, 3: 16, 4: 12, 5: 6, 6: 4, 7: 3}
MOST_PANELS = 24
# Panels are chosen, and the tracer's error is measured, along this many rays.
PROBES = 32
# Two rules may agree by chance to within a small factor, and no sum is better than its rounding.
SAFETY, ROUNDING = 2, 2e-14
# Patches and panels whose error is within this factor of the worst are refined together.
TOGETHER = 8


def integrate(
    rays: ExponentialMap, radius: float, spots: list[Spot], target: float, budget: int
) -> Integrals:
    """Refined until the relative errors are below `target`, or `budget` rays are traced."""
    floor = _tracing_error(rays, radius)
    panels = _panels(rays, radius, spots, max(target, floor) / 4)
    integrand = Integrand(rays, panels.radii, tuple(spots))
    estimates = integrand.refined(integrand.estimate(whole_sphere(rays.dimension), ORDERS[0]))
    unseen = sum(_share(integrand, spot) for spot in spots)
    history: list[tuple[int, Array]] = []
    while True:
        blind = any(estimate.blind for estimate in estimates)
        count = sum(estimate.rays for estimate in estimates)
        history = [step for step in history if step[0] < count]
        history.append((count, _profile(panels, estimates, floor, unseen * blind)))
        due = _due(estimates, max(target, floor), rays.dimension)
        budget -= sum(_cost(estimates[index]) for index in due)
        if not due or budget < 0:
            break
        finer = [part for index in due for part in integrand.refined(estimates[index])]
        estimates = [old for index, old in enumerate(estimates) if index not in due] + finer

    profile = history[-1][1]
    rows = [[count, *step[-1, 1:]] for count, step in history]
    converged = bool(np.all(profile[-1, 3:] <= SAFETY * target * profile[-1, 1:3]))
    return Integrals(np.array(rows), profile, converged)


def _due(estimates: list[Estimate], target: float, dimension: int) -> list[int]:
    """The numbers of the estimates to refine next."""
    if len(estimates) == 1 and estimates[0].order < LEAST_ORDER[min(dimension, max(LEAST_ORDER))]:
        return [0]
    errors = np.array([estimate.changes.max() for estimate in estimates])
    due = np.array([estimate.blind for estimate in estimates])
    if SAFETY * errors.sum() > target * sum(estimate.areas[-1] for estimate in estimates):
        due |= errors >= errors.max() / TOGETHER
    return np.flatnonzero(due).tolist()


def _cost(estimate: Estimate) -> int:
    orders, patches = next_rules(estimate)
    each = sum(order ** len(estimate.patch.intervals) for order in orders)
    return each * (2 if patches[0].is_whole else len(patches))  # Twice the azimuths when whole.


def _share(integrand: Integrand, spot: Spot) -> Array:
    """A bound on the area that a spot can add unseen: its solid angle × the density's range."""
    size = len(spot.direction) - 1
    solid_angle = unit_sphere_area(size) / size * min(3 * spot.angle, 1) ** size
    return solid_angle * np.ptp(integrand.sample(spot.directions_near())[0], axis=0)


def _profile(panels: Panels, estimates: list[Estimate], floor: float, unseen: Array | int) -> Array:
    """Rows of radius, area, volume and their errors."""
    areas = np.sum([estimate.areas for estimate in estimates], axis=0)
    changes = SAFETY * np.sum([estimate.changes for estimate in estimates], axis=0) + unseen
    # A change can pass through zero at one radius; it can't at all the radii before.
    area_errors = np.maximum.accumulate(changes) + floor * areas
    radial = np.repeat(np.cumsum(panels.errors(areas)), DEGREE)
    volume_errors = np.abs(panels.integrals(changes + floor * areas)) + radial
    volumes = panels.integrals(areas)
    return np.column_stack([panels.radii, areas, volumes, area_errors, volume_errors])


def _panels(rays: ExponentialMap, radius: float, spots: list[Spot], target: float) -> Panels:
    """Panels that resolve the density along a few rays, and along those through the spots."""
    directions = np.vstack([spread(PROBES, rays.dimension), *(spot.direction for spot in spots)])
    shares = [min(spot.angle ** (rays.dimension - 1), 1 / PROBES) for spot in spots]
    weights = np.array([1 / PROBES] * PROBES + shares)
    edges = [0, radius / 2, radius]
    # A thin spot's own radius is an edge, so that the rules sample it.
    for spot in spots:
        if spot.is_thin(radius) and np.abs(np.array(edges) - spot.radius).min() > spot.width:
            edges.append(min(spot.radius, radius))
    panels = Panels(np.unique(edges))
    while len(panels.edges) <= MOST_PANELS:
        areas = weights @ Integrand(rays, panels.radii).sample(directions)[0]
        errors = panels.errors(areas)
        if errors.sum() <= target * panels.integrals(areas)[-1]:
            break
        panels = panels.split(errors >= errors.max() / TOGETHER)
    return panels


def _tracing_error(rays: ExponentialMap, radius: float) -> float:
    """The density's relative error, from a trace with other steps and a looser tolerance."""
    directions = spread(PROBES, rays.dimension)
    loose = rays.with_tolerance(3 * rays.tolerance)
    fine = Integrand(rays, np.linspace(0, radius, DEGREE + 1)[1:]).sample(directions)[0][:, -1]
    coarse = Integrand(loose, np.array([radius])).sample(directions)[0][:, -1]
    return float(SAFETY * np.abs(fine - coarse).sum() / fine.sum() + ROUNDING)
