"""The front's area over one patch of directions, at every radius, and how to improve on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stages.baseline.sphere.exponential import ExponentialMap
from stages.baseline.sphere.rules import Patch
from stages.baseline.sphere.spots import Spot
from stages.problem.arrays import Array

ORDERS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
# By dimension: the highest order for the whole sphere, and the two orders for a part of it. In
# other dimensions a part would cost as much as the whole.
SPLITTING = {2: (128, 12, 16), 3: (48, 12, 16), 4: (48, 8, 12)}
# A rule sees a spot if its remoteness changes by less than this from each direction to the next.
SEEN = 0.7
# The order of the differences that show along which angle the density is roughest.
ROUGHNESS_ORDER = 7
# The rays of this many rules are traced together, which spreads the cost of a call.
RULES_AT_ONCE = 32


class IrregularRaysError(Exception):
    """Rays of the quadrature stopped or folded, though the search found nothing."""

    def __init__(self, directions: Array) -> None:
        self.directions = directions


@dataclass(frozen=True)
class Estimate:
    """The `areas` by the rule of `order`, and their `changes` from the rule below.

    A `blind` rule could miss a spot. `axis` is the angle along which the patch is best halved.
    """

    patch: Patch
    order: int
    rays: int
    areas: Array
    changes: Array
    blind: bool
    axis: int


@dataclass(frozen=True)
class Integrand:
    """The density along `rays`, at these `radii`."""

    rays: ExponentialMap
    radii: Array
    spots: tuple[Spot, ...] = ()

    def sample(self, directions: Array) -> tuple[Array, Array]:
        """The densities (m, k), and the rays' remoteness from the spots at several radii (m, ·).

        Those include each spot's own radius, since a spot disturbs the rays behind it too.
        """
        spots = [spot for spot in self.spots if spot.radius < self.radii[-1]]
        radii = np.union1d(self.radii, [spot.radius for spot in spots])
        wanted = np.searchsorted(radii, self.radii)
        deepest = sorted(self.spots, key=lambda spot: -spot.depth)
        kinds = list({spot.witness: spot for spot in deepest}.values())
        densities = np.empty((len(directions), len(radii)))
        remoteness = np.zeros((len(directions), len(radii) if kinds else 0))
        for chunk in self.rays.chunks(*densities.shape):
            traces = self.rays.trace(directions[chunk], radii, jacobi=True)
            densities[chunk] = np.where(traces.status[:, None], np.nan, self.rays.density(traces))
            if kinds:
                remoteness[chunk] = np.min([spot.remoteness(traces.points) for spot in kinds], 0)
        irregular = ~((densities > 0) & np.isfinite(densities)).all(axis=1)
        if irregular.any():
            raise IrregularRaysError(directions[irregular])
        return densities[:, wanted], remoteness

    def estimates(self, rules: Sequence[tuple[Patch, int]]) -> list[Estimate]:
        """An estimate, whose change isn't yet known, for each patch and order."""
        found: list[Estimate] = []
        for first in range(0, len(rules), RULES_AT_ONCE):
            batch = rules[first : first + RULES_AT_ONCE]
            directions, weights = zip(*(patch.rule(order) for patch, order in batch))
            cuts = np.cumsum([len(part) for part in directions])[:-1]
            samples = (np.split(part, cuts) for part in self.sample(np.concatenate(directions)))
            found += map(_estimate, *zip(*batch), weights, *samples)
        return found

    def refined(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        """What replaces these: the whole sphere at a higher order, or smaller patches."""
        plans = [next_rules(estimate) for estimate in estimates]
        rules = [
            (patch, order) for orders, patches in plans for patch in patches for order in orders
        ]
        found = self.estimates(rules)
        pairs = zip(found[::2], found[1::2]) if len(found) > 1 else [(estimates[0], found[0])]
        return [replace(high, changes=np.abs(high.areas - low.areas)) for low, high in pairs]


def _estimate(
    patch: Patch, order: int, weights: Array, densities: Array, remoteness: Array
) -> Estimate:
    areas = weights.ravel() @ densities
    jumps = _differences(remoteness.reshape(*weights.shape, -1), 1)
    blind = bool(jumps.max() > SEEN)
    roughness = _differences(densities[:, -1].reshape(*weights.shape, 1), ROUGHNESS_ORDER)
    axis = int((jumps if blind else roughness).argmax())
    return Estimate(patch, order, weights.size, areas, np.full_like(areas, np.inf), blind, axis)


def next_rules(estimate: Estimate) -> tuple[tuple[int, ...], list[Patch]]:
    """The next order for the whole sphere; or the orders for parts, and those parts."""
    patch = estimate.patch
    highest, *pair = SPLITTING.get(len(patch.intervals) + 1, (ORDERS[-1],))
    if not patch.is_whole:
        return tuple(pair), patch.halves(estimate.axis)
    # No order that can be afforded would see a small spot.
    if estimate.order < (pair[-1] if estimate.blind and pair else highest):
        return (ORDERS[ORDERS.index(estimate.order) + 1],), [patch]
    # The parts must sample about as finely as the whole did.
    parts = [patch]
    while len(parts) == 1 or parts[0].sides.max() / pair[-1] > 2 * np.pi / estimate.order:
        axis = int(parts[0].sides.argmax())
        parts = [half for part in parts for half in part.halves(axis)]
    return tuple(pair), parts


def _differences(values: Array, order: int) -> Array:
    """The largest difference of this order along each axis but the last."""
    axes = range(values.ndim - 1)
    return np.array([np.abs(np.diff(values, order, axis)).max(initial=0) for axis in axes])
