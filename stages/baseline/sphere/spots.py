"""Narrow features of a metric, which could lie between two rays or two samples of one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stages.baseline.sphere.directions import around, turned
from stages.baseline.sphere.exponential import ExponentialMap
from stages.problem.arrays import Array

# A feature is narrow below this angle, by dimension, or this share of the radius: about the gaps
# that a quadrature leaves anyway. The last angle serves all higher dimensions.
NARROW_ANGLE, NARROW_WIDTH = {2: 0.05, 3: 0.12, 4: 0.16, 5: 0.3}, 1 / 40
# In a spot's widths: the radii around it at which rays are examined, and how far from it more
# rays are aimed.
RADIUS_OFFSETS = np.array([-8, -4, -2, -1, 0, 1, 2, 4, 8])
HINT_OFFSETS = np.geomspace(0.02, 6, 96)
TRIAL_ANGLES = np.geomspace(1e-8, 1, 36)
# A ray misses a spot if the witness on it stays above this multiple of the spot's depth. It is
# sampled this many times on each side of the spot, and searched between to 1e-7 of each gap.
MISS, PATH_SAMPLES, TRISECTIONS = 1.5, 8, 40


@dataclass(frozen=True)
class Spot:
    """A dip of `witness` to `depth`: `width` along the ray, and `angle` as seen from the centre."""

    witness: Callable[[Array], Array]
    depth: float
    direction: Array
    radius: float
    width: float
    angle: float

    def remoteness(self, points: Array) -> Array:
        """Near 0 within the spot, and rising like the logarithm of the distance outside it."""
        return np.log(np.hypot(self.witness(points) / self.depth, 1))

    def is_thin(self, radius: float) -> bool:
        return self.width < NARROW_WIDTH * radius

    def directions_near(self) -> Array:
        return around(self.direction, self.angle * HINT_OFFSETS)


def spot_at(
    rays: ExponentialMap,
    witness: Callable[[Array], Array],
    direction: Array,
    radius: float,
    width: float,
) -> Spot:
    """Its angle is the least by which a ray must turn to miss it, so a wall's is large."""
    depth = abs(float(witness(rays.points(direction[None], np.array([radius]))[0, 0])))
    sides = np.vstack([np.eye(rays.dimension - 1), -np.eye(rays.dimension - 1)])
    offsets = np.multiply.outer(TRIAL_ANGLES, sides).reshape(1, -1, rays.dimension - 1)
    steps = np.geomspace(min(width, radius / 2), radius, PATH_SAMPLES)
    radii = radius + np.concatenate([-steps[::-1], steps])
    paths = rays.points(turned(direction[None], offsets)[0], radii)
    misses = (_least_on_paths(witness, paths) > MISS * depth).reshape(-1, len(sides)).any(axis=1)
    angle = TRIAL_ANGLES[misses.argmax() if misses.any() else -1]
    return Spot(witness, depth, direction, radius, width, angle)


def _least_on_paths(witness: Callable[[Array], Array], paths: Array) -> Array:
    """The least size of the witness on each polyline (m, k, n), by ternary search of each side."""
    start, end = paths[:, :-1], paths[:, 1:]
    for _ in range(TRISECTIONS):
        near, far = (2 * start + end) / 3, (start + 2 * end) / 3
        nearer = (np.abs(witness(near)) < np.abs(witness(far)))[..., None]
        start, end = np.where(nearer, start, near), np.where(nearer, far, end)
    return np.fmin.reduce(np.abs(witness(start)), axis=1)


def narrow(spots: list[Spot], radius: float) -> list[Spot]:
    """The distinct spots that need care, the nearest first."""
    kept: list[Spot] = []
    for spot in sorted(spots, key=lambda spot: spot.radius):
        limit = NARROW_ANGLE[min(len(spot.direction), max(NARROW_ANGLE))]
        small = spot.angle < limit or spot.is_thin(radius)
        if small and not any(_coincide(spot, other) for other in kept):
            kept.append(spot)
    return kept


def spot_radii(spots: list[Spot], radius: float) -> Array:
    radii: list[float] = []
    for spot in (spot for spot in spots if spot.is_thin(radius)):
        wanted = spot.radius + spot.width * RADIUS_OFFSETS
        gaps = np.abs(wanted[:, None] - np.array(radii)).min(axis=1, initial=np.inf)
        radii += wanted[(gaps > spot.width / 2) & (wanted > 0) & (wanted < radius)].tolist()
    return np.sort(radii)


def _coincide(spot: Spot, other: Spot) -> bool:
    aside = np.linalg.norm(spot.direction - other.direction) / min(spot.angle, other.angle)
    return max(aside, abs(spot.radius - other.radius) / min(spot.width, other.width)) < 2
