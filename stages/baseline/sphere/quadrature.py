"""Area and volume: the Jacobi fields' determinant, integrated over directions and radius.

One rule for the whole sphere is raised in order while that is cheap. After that the patches with
the largest errors are halved. A patch's error is the change from its rule of the order below.
"""

from dataclasses import dataclass

import numpy as np

from stages.baseline.sphere.directions import spread, turned
from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.obstacles import Spot
from stages.baseline.sphere.panels import DEGREE, Panels
from stages.baseline.sphere.results import Integrals
from stages.baseline.sphere.rules import Patch, whole_sphere
from stages.problem.arrays import Array
from stages.problem.domains import unit_sphere_area

ORDERS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
PATCH_ORDERS = (8, 12)
# No rule is believed below this order, by dimension; the last serves all higher ones.
LEAST_ORDER = {2: 64, 3: 16, 4: 12, 5: 6, 6: 4, 7: 3}
# Halving a patch pays only up to here: above, a patch costs as much as the whole sphere.
HIGHEST_SPLIT_DIMENSION = 4
MOST_PANELS = 32
# Two rules may agree by chance to within a small factor, and no sum is better than its rounding.
SAFETY, ROUNDING = 2, 2e-14
# A patch's rule sees a spot if the patch is at most this many times as wide.
SPOT_WIDTHS = 6


class IrregularRaysError(Exception):
    """Rays of the quadrature stopped or folded, though the search found nothing."""

    def __init__(self, directions: Array) -> None:
        self.directions = directions


@dataclass(frozen=True)
class _Estimate:
    """A patch's area at each radius by the rule of `order`, and its change from the rule below."""

    patch: Patch
    order: int
    rays: int
    areas: Array
    changes: Array


def least_order(dimension: int) -> int:
    return LEAST_ORDER[min(dimension, max(LEAST_ORDER))]


def integrate(
    rays: ExponentialMap, radius: float, spots: list[Spot], target: float, budget: int
) -> Integrals:
    """Refined until the relative errors are below `target`, or about `budget` rays are traced."""
    panels = _panels(rays, radius, spots, target)
    floor = _tracing_error(rays, radius)
    whole = whole_sphere(rays.dimension)
    estimates = [_estimate(rays, panels, whole, ORDERS[1], _areas(rays, panels, whole, ORDERS[0]))]
    rows = []
    while True:
        profile = _profile(panels, estimates, floor)
        rows.append([sum(estimate.rays for estimate in estimates), *profile[-1, 1:]])
        due = _due(estimates, spots, max(target, floor))
        cost = sum(_cost(estimates[index]) for index in due)
        if not due or cost > budget:
            break
        budget -= cost
        finer = [part for index in due for part in _refined(rays, panels, estimates[index])]
        estimates = [old for index, old in enumerate(estimates) if index not in due] + finer

    missed = [spot for spot in spots if any(_misses(estimate, spot) for estimate in estimates)]
    profile = _profile(panels, estimates, floor, sum(_share(rays, panels, spot) for spot in missed))
    rows[-1][1:] = profile[-1, 1:]
    converged = bool(np.all(profile[-1, 3:] <= 10 * target * profile[-1, 1:3]))
    return Integrals(np.array(rows), profile, converged)


def _densities(rays: ExponentialMap, directions: Array, radii: Array) -> Array:
    densities = np.empty((len(directions), len(radii)))
    for chunk in rays.chunks(*densities.shape):
        traces = rays.trace(directions[chunk], radii, jacobi=True)
        densities[chunk] = np.where(traces.status[:, None] == 0, rays.density(traces), np.nan)
    irregular = ~((densities > 0) & np.isfinite(densities)).all(axis=1)
    if irregular.any():
        raise IrregularRaysError(directions[irregular])
    return densities


def _areas(rays: ExponentialMap, panels: Panels, patch: Patch, order: int) -> Array:
    directions, weights = patch.rule(order)
    return weights @ _densities(rays, directions, panels.radii)


def _estimate(
    rays: ExponentialMap, panels: Panels, patch: Patch, order: int, coarser: Array
) -> _Estimate:
    areas = _areas(rays, panels, patch, order)
    return _Estimate(patch, order, len(patch.rule(order)[1]), areas, np.abs(areas - coarser))


def _next_order(estimate: _Estimate) -> int | None:
    """The order to which the estimate is raised next; None if its patch is to be halved."""
    dimension = len(estimate.patch.intervals) + 1
    if estimate.patch != whole_sphere(dimension) or estimate.order == ORDERS[-1]:
        return None
    cheap = dimension > HIGHEST_SPLIT_DIMENSION or estimate.order < 3 * least_order(dimension)
    return ORDERS[ORDERS.index(estimate.order) + 1] if cheap else None


def _cost(estimate: _Estimate) -> int:
    order = _next_order(estimate)
    orders = PATCH_ORDERS if order is None else (order,)
    return sum(2 * order ** len(estimate.patch.intervals) for order in orders)


def _refined(rays: ExponentialMap, panels: Panels, estimate: _Estimate) -> list[_Estimate]:
    if order := _next_order(estimate):
        return [_estimate(rays, panels, estimate.patch, order, estimate.areas)]
    low, high = PATCH_ORDERS
    patches = list(estimate.patch.halves())
    # The parts must sample at least as finely as the whole did.
    while patches[0].sides.max() / high > estimate.patch.sides.max() / estimate.order:
        patches = [half for patch in patches for half in patch.halves()]
    return [_estimate(rays, panels, p, high, _areas(rays, panels, p, low)) for p in patches]


def _due(estimates: list[_Estimate], spots: list[Spot], target: float) -> set[int]:
    """The numbers of the estimates to refine next."""
    if len(estimates) == 1 and estimates[0].order < least_order(len(estimates[0].patch.sides) + 1):
        return {0}
    errors = np.array([estimate.changes.max() for estimate in estimates])
    due = {i for i, estimate in enumerate(estimates) if any(_misses(estimate, s) for s in spots)}
    if SAFETY * errors.sum() > target * sum(estimate.areas for estimate in estimates).max():
        due |= set(np.flatnonzero(errors >= errors.max() / 8).tolist())
    return due


def _misses(estimate: _Estimate, spot: Spot) -> bool:
    """Whether the spot reaches into the patch and could lie between its directions."""
    gap = estimate.patch.sides.max() / estimate.order
    if estimate.patch == whole_sphere(len(spot.direction)):
        gap /= 2
    if gap <= SPOT_WIDTHS * spot.angle / PATCH_ORDERS[1]:
        return False
    distances = np.linalg.norm(estimate.patch.rule(4)[0] - spot.direction, axis=1)
    return bool(distances.min() < estimate.patch.sides.max() / 2 + 3 * spot.angle)


def _share(rays: ExponentialMap, panels: Panels, spot: Spot) -> Array:
    """A bound on the area that a spot can add unseen: its solid angle × the density's range."""
    n, angle = rays.dimension, min(2 * spot.angle, 1)
    offsets = spread(64, n)[:, 1:] * np.linspace(0, angle, 64)[:, None]
    densities = _densities(rays, turned(spot.direction[None], offsets[None])[0], panels.radii)
    return unit_sphere_area(n - 1) / (n - 1) * angle ** (n - 1) * np.ptp(densities, axis=0)


def _profile(
    panels: Panels, estimates: list[_Estimate], floor: float, unseen: Array | float = 0
) -> Array:
    """Rows of radius, area, volume and their errors."""
    areas = np.sum([estimate.areas for estimate in estimates], axis=0)
    changes = SAFETY * np.sum([estimate.changes for estimate in estimates], axis=0) + unseen
    # A change can pass through zero at one radius; it can't at all the radii before.
    area_errors = np.maximum.accumulate(changes) + floor * areas
    radial = np.repeat(np.cumsum(panels.errors(areas)), DEGREE)
    volume_errors = np.abs(panels.integrals(changes + floor * areas)) + radial
    return np.column_stack(
        [panels.radii, areas, panels.integrals(areas), area_errors, volume_errors]
    )


def _panels(rays: ExponentialMap, radius: float, spots: list[Spot], target: float) -> Panels:
    """Panels that resolve the density along a few rays, and along those through the spots."""
    directions = spread(32, rays.dimension)
    weights = np.full(len(directions), 1 / len(directions))
    edges = [0, radius / 2, radius]
    for spot in spots[: MOST_PANELS // 8]:
        edges += [spot.radius + spot.width * step for step in (-4, 0, 4)]
        directions = np.vstack([directions, spot.direction])
        weights = np.append(weights, spot.angle ** (rays.dimension - 1))
    panels = Panels(np.unique(np.clip(edges, 0, radius)))
    while len(panels.edges) <= MOST_PANELS:
        areas = weights @ _densities(rays, directions, panels.radii)
        errors = panels.errors(areas)
        if errors.sum() <= target * panels.integrals(areas)[-1]:
            break
        panels = panels.split(errors >= errors.max() / 8)
    return panels


def _tracing_error(rays: ExponentialMap, radius: float) -> float:
    """The density's relative error, from a trace with other steps and a looser tolerance."""
    directions = spread(32, rays.dimension)
    loose = ExponentialMap(rays.metric, rays.center, 3 * rays.tolerance, rays.guards)
    fine = _densities(rays, directions, np.linspace(0, radius, DEGREE + 1)[1:])[:, -1]
    coarse = _densities(loose, directions, np.array([radius]))[:, 0]
    return float(SAFETY * np.abs(fine - coarse).sum() / fine.sum() + ROUNDING)
