"""Sets of unit vectors (m, n), and who is next to whom among them."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from stages.numerics.sampling import unit_vectors
from stages.problem.arrays import Array, Indices
from stages.problem.domains import unit_sphere_area

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# Their square roots are independent over the rationals, so multiples fill the unit cube evenly.
PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53)


def normalized(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def from_angles(angles: Sequence[Array]) -> Array:
    """From polar angles, each measured from the last axis still free, and then an azimuth."""
    *polar, azimuth = np.broadcast_arrays(*angles)
    components = [np.cos(azimuth), np.sin(azimuth)]
    for angle in reversed(polar):
        components = [*(np.sin(angle) * part for part in components), np.cos(angle)]
    return np.stack(components, axis=-1)


def spread(count: int, dimension: int) -> Array:
    """Evenly spread directions, none of them along an axis."""
    steps = np.arange(count) + 0.5
    if dimension == 2:
        return from_angles([2 * np.pi * steps / count])
    if dimension == 3:
        return from_angles([np.arccos(1 - 2 * steps / count), GOLDEN_ANGLE * steps])
    return normalized(unit_vectors(np.outer(steps, np.sqrt(PRIMES[:dimension])) % 1))


def spacing(count: int, dimension: int) -> float:
    """The typical angle between neighbours among `count` evenly spread directions."""
    return (unit_sphere_area(dimension) / count) ** (1 / (dimension - 1))


def tangents(directions: Array) -> Array:
    """Rows (m, n − 1, n) that complete each direction to a positive orthonormal basis."""
    sign = np.where(directions[:, :1] < 0, -1.0, 1.0)
    identity = np.eye(directions.shape[1])
    mirror = normalized(directions + sign * identity[0])
    basis = identity[1:] - 2 * mirror[:, 1:, None] * mirror[:, None, :]
    basis[:, 0] *= sign
    return basis


def turned(directions: Array, offsets: Array) -> Array:
    """The directions (m, s, n) at small `offsets` (m, s, n − 1) along the tangents of each."""
    return normalized(directions[:, None] + offsets @ tangents(directions))


def around(direction: Array, angles: Array) -> Array:
    """A direction at each of these small angles from one direction, on all sides of it."""
    size = len(direction) - 1
    sides = np.outer(np.arange(len(angles)) + 1.0, np.sqrt(PRIMES[:size])) % 1
    return turned(direction[None], (angles[:, None] * unit_vectors(sides))[None])[0]


def hull_cells(directions: Array) -> Indices:
    """The segments or triangles that join directions of the plane or of space, facing outward."""
    if directions.shape[1] == 2:
        order = np.argsort(np.arctan2(directions[:, 1], directions[:, 0]))
        return np.stack([order, np.roll(order, -1)], axis=1)
    cells = ConvexHull(directions).simplices.astype(np.int64)
    return np.where(np.linalg.det(directions[cells])[:, None] > 0, cells, cells[:, ::-1])


def neighbours(directions: Array) -> Indices:
    """Ordered pairs (i, j), sorted, of directions next to each other, (i, i) among them."""
    count, dimension = directions.shape
    own = np.arange(count)[:, None]
    if dimension <= 3:
        first = hull_cells(directions)
        second = np.roll(first, 1, axis=1)
    else:  # A hull has too many faces here; this many nearest directions surround most.
        first, second = own, KDTree(directions).query(directions, 4 * dimension)[1]
    codes = [first * count + second, second * count + first, own * (count + 1)]
    return np.stack(np.divmod(np.unique(np.concatenate(codes, axis=None)), count), axis=1)
