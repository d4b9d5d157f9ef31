"""Collocation points, with weights that make sums over them integrals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from stages.numerics.compiled import compile_formulas
from stages.numerics.sampling import interior_points, sobol, unit_vectors
from stages.numerics.walls import Walls
from stages.pinn.surface.crowding import Crowd, crowded
from stages.pinn.surface.faces import outward_normals
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain, Face
from stages.problem.surfaces import SurfaceProblem

# Above this dimension the grading is eased, or nearly every point would lie in a corner.
_FULLY_GRADED = 4
_TABLE = np.linspace(0, 1, 4097)  # On these the grading is inverted, to about six digits.


@dataclass(frozen=True)
class InteriorSample:
    """`weights` (m,) average to the domain's volume.

    Each is the fraction in `fractions` of what it would be without a crowd: small in a narrow cell.
    """

    points: Array
    weights: Array
    fractions: Array


@dataclass(frozen=True)
class WallSample:
    """Points (m, d) on the boundary, with the data there and the outward `normals` (m, d).

    The faces take turns, so that any run of whole rounds is a sample too. `weights` average to the
    boundary's area, and `fractions` are as inside.
    """

    points: Array
    weights: Array
    fractions: Array
    normals: Array
    heights: Array


def graded_interior(
    domain: Domain, count: int, generator: np.random.Generator, crowd: Crowd | None = None
) -> InteriorSample:
    """Sobol points, crowded toward the walls as Chebyshev's are, and into the crowd's cells."""
    d = domain.dimension
    if isinstance(domain, Box):
        shares, stretch = _graded(sobol(count, d, generator), d)
        points = domain.lower + shares * (domain.upper - domain.lower)
        weights = domain.volume * stretch.prod(axis=1)
    else:
        unit = sobol(count, d + 1, generator)
        shares, stretch = _graded(unit[:, 0], 1)
        hollow = domain.inner_radius / domain.radius
        radii = (hollow + (1 - hollow) * shares) ** (1 / _radial_power(domain))
        points = domain.center + domain.radius * radii[:, None] * unit_vectors(unit[:, 1:])
        weights = _radial_weights(domain, radii, stretch)
    if crowd is None:
        return InteriorSample(points, weights, np.ones(count))
    return InteriorSample(*crowded(points, partial(_even_weights, domain, None), crowd, generator))


def uniform_interior(domain: Domain, count: int, generator: np.random.Generator) -> InteriorSample:
    points = interior_points(domain, count, generator)
    return InteriorSample(points, np.full(count, domain.volume), np.ones(count))


def on_faces(
    domain: Domain,
    walls: Walls,
    count: int,
    generator: np.random.Generator,
    crowds: Mapping[Face, Crowd | None] | None = None,
) -> WallSample:
    """At least `count` points, as many on each face; in a box, crowded toward the face's edges."""
    each = -(-count // len(domain.faces))
    unit = sobol(each, domain.dimension, generator)
    parts = []
    for face in domain.faces:
        shifted = (unit + generator.random(domain.dimension)) % 1
        if isinstance(domain, Box):
            points, stretch = _on_side(domain, face, shifted)
        else:
            points, stretch = _on_sphere(domain, face, shifted), np.ones(each)
        weights, fractions = stretch * domain.face_area(face), np.ones(each)
        if crowd := crowds and crowds[face]:
            even = partial(_even_weights, domain, face)
            points, weights, fractions = crowded(points, even, crowd, generator)
        normals = outward_normals(domain, face, points)
        parts.append((points, weights * len(domain.faces), fractions, normals, walls[face](points)))
    return WallSample(*(_in_turn(list(column)) for column in zip(*parts)))


def on_edges(
    problem: SurfaceProblem, box: Box, count: int, generator: np.random.Generator
) -> WallSample:
    """Uniform points on the edges of a box, where there are no normals and no area."""
    d = box.dimension
    numbers = np.arange(count, dtype=object)
    if count < edge_count(box):
        numbers = np.array([int.from_bytes(generator.bytes(16)) for _ in numbers], dtype=object)
    numbers %= edge_count(box)
    points, heights = generator.uniform(box.lower, box.upper, (count, d)), np.empty(count)
    chosen: dict[object, list[int]] = {}
    for number in sorted(set(numbers)):
        sides, free = divmod(number, d)
        fixed = [axis for axis in range(d) if axis != free]
        cell = tuple((axis, sides >> bit & 1) for bit, axis in enumerate(fixed))
        rows = np.flatnonzero(numbers == number)
        points[rows[:, None], fixed] = [box.wall(face) for face in cell]
        chosen.setdefault(problem.boundary.formula_on(cell), []).extend(rows)
    for formula, members in chosen.items():
        heights[members] = compile_formulas(problem.coordinates, formula)(points[members])
    return WallSample(points, np.zeros(count), np.ones(count), np.zeros_like(points), heights)


def edge_count(domain: Domain) -> int:
    """A ball's edges are its spheres, and an interval's are its ends."""
    d = domain.dimension
    return d * 2 ** (d - 1) if isinstance(domain, Box) and d > 1 else len(domain.faces)


def _graded(unit: Array, dimension: int) -> tuple[Array, Array]:
    """A map of [0, 1] onto itself that is slow at both ends, and its derivative."""
    strength = min(1, _FULLY_GRADED / dimension)
    shares = unit + strength * (np.sin(np.pi * unit / 2) ** 2 - unit)
    return shares, 1 + strength * (np.pi / 2 * np.sin(np.pi * unit) - 1)


def _stretch_at(shares: Array, dimension: int) -> Array:
    """The derivative of `_graded` where it takes these values."""
    return np.interp(shares, *_graded(_TABLE, dimension))


def _even_weights(domain: Domain, face: Face | None, points: Array) -> Array:
    """The weights that these points would have in a sample without a crowd."""
    if isinstance(domain, Box):
        shares = (points - domain.lower) / (domain.upper - domain.lower)
        stretch = _stretch_at(shares, domain.dimension)
        if face is None:
            return domain.volume * stretch.prod(axis=1)
        return domain.face_area(face) * np.delete(stretch, face[0], axis=1).prod(axis=1)
    if face is not None:
        return np.full(len(points), domain.face_area(face))
    radii = np.linalg.norm(points - domain.center, axis=1) / domain.radius
    hollow = domain.inner_radius / domain.radius
    shares = (radii ** _radial_power(domain) - hollow) / (1 - hollow)
    return _radial_weights(domain, radii, _stretch_at(shares, 1))


def _radial_power(ball: Ball) -> int:
    """A shell's inner wall needs more points than its share of the volume would bring."""
    return 1 if ball.inner_radius else ball.dimension


def _radial_weights(ball: Ball, radii: Array, stretch: Array) -> Array:
    d, power, hollow = ball.dimension, _radial_power(ball), ball.inner_radius / ball.radius
    weights = ball.volume * stretch * d / power * radii ** (d - power)
    return weights * (1 - hollow) / (1 - hollow**d)


def _on_side(box: Box, face: Face, unit: Array) -> tuple[Array, Array]:
    shares, stretch = _graded(unit, box.dimension)
    points = box.lower + shares * (box.upper - box.lower)
    points[:, face[0]], stretch[:, face[0]] = box.wall(face), 1
    return points, stretch.prod(axis=1)


def _on_sphere(ball: Ball, face: Face, unit: Array) -> Array:
    if ball.dimension == 2:  # One Sobol coordinate spaces a circle far more evenly than two.
        angles = 2 * np.pi * unit[:, 0]
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        directions = unit_vectors(unit)
    return ball.center + ball.wall(face) * directions


def _in_turn(arrays: list[Array]) -> Array:
    return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])
