"""Area and volume: the Jacobi fields' determinant, integrated over directions and radius.

One rule for the whole sphere is raised in order while that is cheap. After that the patches with
the largest errors are halved. A patch's error is the change from its rule of the order below. The
volume is the integral of the areas, on panels of the radius that are halved likewise.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stages.baseline.rays.tracer import survey_states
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
# At most this many panels are chosen before any area is known.
FIRST_PANELS = 24
# Those are chosen, and the tracer's error is measured, along this many rays.
PROBES = 32
# Two rules may agree by chance to within a small factor, and no sum is better than its rounding.
SAFETY, ROUNDING = 2, 2e-14
# Patches and panels whose error is within this factor of the worst are refined together.
TOGETHER = 8


@dataclass(frozen=True)
class _Areas:
    """The front's area and its error at each of some radii, from a rule with this many `rays`.

    `traced` also counts the rays of the rules before it. A `blind` rule could miss a spot.
    """

    values: Array
    errors: Array
    rays: int
    traced: int
    blind: bool


def integrate(
    rays: ExponentialMap, radius: float, spots: list[Spot], target: float, budget: int
) -> Integrals:
    """Refined until the relative errors are below `target`, or `budget` rays are traced."""
    floor = _tracing_error(rays, radius)
    aim = max(target, floor)
    panels = _first_panels(rays, radius, spots, aim / 4)
    rows: list[list[float]] = []
    for areas in _refinements(Integrand(rays, panels.radii, tuple(spots)), aim, budget):
        profile = _profile(panels, areas.values, areas.errors, floor)
        rows = [*(row for row in rows if row[0] < areas.rays), [areas.rays, *profile[-1, 1:]]]

    while not areas.blind and areas.traced < budget:
        # A series' tail that is no larger than the areas' own errors won't shrink.
        tails = panels.errors(areas.values)
        noise = areas.errors.reshape(-1, DEGREE).max(axis=1) * np.diff(panels.edges)
        tails[tails <= noise] = 0
        if tails.sum() <= aim * profile[-1, 2] / 2:
            break
        finer = panels.split(tails >= tails.max() / TOGETHER)
        areas, panels = _on_finer(rays, spots, areas, panels, finer, aim, budget), finer
        profile = _profile(panels, areas.values, areas.errors, floor)
        rows.append([areas.rays, *profile[-1, 1:]])

    accurate = np.all(profile[-1, 3:] <= SAFETY * target * profile[-1, 1:3])
    return Integrals(np.array(rows), profile, bool(accurate) and not areas.blind)


def _refinements(integrand: Integrand, target: float, budget: int) -> Iterator[_Areas]:
    """The areas by better and better rules."""
    dimension, traced = integrand.rays.dimension, 0
    estimates = integrand.refined(integrand.estimates([(whole_sphere(dimension), ORDERS[0])]))
    while True:
        blind = any(estimate.blind for estimate in estimates)
        values = np.sum([estimate.areas for estimate in estimates], axis=0)
        errors = SAFETY * np.sum([estimate.changes for estimate in estimates], axis=0)
        due = _due(estimates, target, dimension)
        cost = sum(_cost(estimates[index]) for index in due)
        last = not due or traced + cost > budget
        if blind and last:
            errors += sum(_share(integrand, spot) for spot in integrand.spots)
        if last or not blind:
            yield _Areas(values, errors, sum(e.rays for e in estimates), traced, blind)
        if last:
            return
        finer, traced = integrand.refined([estimates[index] for index in due]), traced + cost
        estimates = [
            estimates[index] for index in sorted({*range(len(estimates))} - {*due})
        ] + finer


def _on_finer(
    rays: ExponentialMap,
    spots: list[Spot],
    known: _Areas,
    panels: Panels,
    finer: Panels,
    target: float,
    budget: int,
) -> _Areas:
    """The areas at the radii of the `finer` panels. Only those not yet known are integrated."""
    new = ~np.isin(finer.radii, panels.radii)
    integrand = Integrand(rays, finer.radii[new], tuple(spots))
    *_, added = _refinements(integrand, target, budget)
    values, errors = (np.interp(finer.radii, panels.radii, x) for x in (known.values, known.errors))
    values[new], errors[new] = added.values, added.errors
    return _Areas(values, errors, known.rays + added.rays, known.traced + added.traced, added.blind)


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


def _profile(panels: Panels, areas: Array, errors: Array, floor: float) -> Array:
    """Rows of radius, area, volume and their errors."""
    # A change can pass through zero at one radius; it can't at all the radii before.
    area_errors = np.maximum.accumulate(errors) + floor * areas
    radial = np.repeat(np.cumsum(panels.errors(areas)), DEGREE)
    volume_errors = np.abs(panels.integrals(errors + floor * areas)) + radial
    volumes = panels.integrals(areas)
    return np.column_stack([panels.radii, areas, volumes, area_errors, volume_errors])


def _first_panels(rays: ExponentialMap, radius: float, spots: list[Spot], target: float) -> Panels:
    """Panels with an edge at each thin spot; with none, those that resolve a few rays' density."""
    edges = [0, radius / 2, radius]
    for spot in spots:
        if spot.is_thin(radius) and np.abs(np.array(edges) - spot.radius).min() > spot.width:
            edges.append(min(spot.radius, radius))
    panels, directions = Panels(np.unique(edges)), spread(PROBES, rays.dimension)
    while not spots and len(panels.edges) <= FIRST_PANELS:
        areas = Integrand(rays, panels.radii).sample(directions)[0].mean(axis=0)
        errors = panels.errors(areas)
        if errors.sum() <= target * panels.integrals(areas)[-1]:
            break
        panels = panels.split(errors >= errors.max() / TOGETHER)
    return panels


def _tracing_error(rays: ExponentialMap, radius: float) -> float:
    """The density's relative error, from a trace with other steps and a looser tolerance.

    Digits that cancel in the metric's formula may be lost alike by both, and are added.
    """
    directions = spread(PROBES, rays.dimension)
    loose = rays.with_tolerance(3 * rays.tolerance)
    fine = Integrand(rays, np.linspace(0, radius, DEGREE + 1)[1:]).sample(directions)[0][:, -1]
    coarse = Integrand(loose, np.array([radius])).sample(directions)[0][:, -1]
    traces = rays.trace(directions, np.linspace(0, radius, DEGREE + 1))
    cancelled = survey_states(rays.metric, traces.points, traces.velocities).cancellation.mean()
    return float(SAFETY * (np.abs(fine - coarse).sum() / fine.sum() + cancelled) + ROUNDING)
