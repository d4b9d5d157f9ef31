"""Evenly spread points in a domain and on its faces."""

import numpy as np
from scipy.special import ndtri

from stages.problem.arrays import Array
from stages.problem.domains import Box, Domain, Face


def sobol(count: int, dimension: int, seed: int | np.random.Generator) -> Array:
    """Scrambled Sobol points in the open unit cube."""
    from scipy.stats.qmc import Sobol  # scipy.stats is slow to import.

    whole = Sobol(dimension, rng=seed).random_base2(max(count - 1, 1).bit_length())
    return whole[:count] + 2.0**-31  # Half a cell of the 30-bit lattice: never on a wall.


def interior_points(domain: Domain, count: int, seed: int | np.random.Generator) -> Array:
    """Points of uniform density in the domain."""
    d = domain.dimension
    if isinstance(domain, Box):
        return domain.lower + sobol(count, d, seed) * (domain.upper - domain.lower)
    unit = sobol(count, d + 1, seed)
    hollow = (domain.inner_radius / domain.radius) ** d
    radii = domain.radius * (hollow + (1 - hollow) * unit[:, :1]) ** (1 / d)
    return domain.center + radii * unit_vectors(unit[:, 1:])


def face_points(domain: Domain, face: Face, count: int, seed: int | np.random.Generator) -> Array:
    """Points of uniform density on one face."""
    if isinstance(domain, Box):
        points = interior_points(domain, count, seed)
        points[:, face[0]] = domain.wall(face)
        return points
    return domain.center + domain.wall(face) * unit_vectors(sobol(count, domain.dimension, seed))


def unit_vectors(unit: Array) -> Array:
    """Uniform points of the unit cube, mapped to uniform directions in as many dimensions."""
    normal = ndtri(unit)
    return normal / np.linalg.norm(normal, axis=-1, keepdims=True)
