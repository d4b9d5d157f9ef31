"""Collocation points, with weights that make sums over them integrals."""

from dataclasses import dataclass

import numpy as np

from stages.numerics.compiled import compile_formulas
from stages.numerics.sampling import interior_points, sobol, unit_vectors
from stages.numerics.walls import Walls
from stages.problem.arrays import Array
from stages.problem.domains import INNER, Ball, Box, Domain, Face
from stages.problem.surfaces import SurfaceProblem

# Above this dimension the grading is eased, or nearly every point would lie in a corner.
_FULLY_GRADED = 4


@dataclass(frozen=True)
class InteriorSample:
    """`weights` (m,) average to the domain's volume."""

    points: Array
    weights: Array


@dataclass(frozen=True)
class WallSample:
    """Points (m, d) on the boundary, with the data there and the outward `normals` (m, d).

    The faces take turns, so that any run of whole rounds is a sample too. `weights` average to the
    boundary's area.
    """

    points: Array
    weights: Array
    normals: Array
    heights: Array


def graded_interior(domain: Domain, count: int, generator: np.random.Generator) -> InteriorSample:
    """Sobol points, crowded toward the walls as Chebyshev's are."""
    d = domain.dimension
    if isinstance(domain, Box):
        shares, stretch = _graded(sobol(count, d, generator), d)
        points = domain.lower + shares * (domain.upper - domain.lower)
        return InteriorSample(points, domain.volume * stretch.prod(axis=1))
    unit = sobol(count, d + 1, generator)
    shares, stretch = _graded(unit[:, 0], 1)
    # A shell's inner wall needs more points than its share of the volume would bring.
    power = 1 if domain.inner_radius else d
    hollow = domain.inner_radius / domain.radius
    radii = (hollow + (1 - hollow) * shares) ** (1 / power)
    weights = domain.volume * stretch * d / power * radii ** (d - power)
    points = domain.center + domain.radius * radii[:, None] * unit_vectors(unit[:, 1:])
    return InteriorSample(points, weights * (1 - hollow) / (1 - hollow**d))


def uniform_interior(domain: Domain, count: int, generator: np.random.Generator) -> InteriorSample:
    return InteriorSample(interior_points(domain, count, generator), np.full(count, domain.volume))


def on_faces(
    domain: Domain, walls: Walls, count: int, generator: np.random.Generator
) -> WallSample:
    """At least `count` points, as many on each face; in a box, crowded toward the face's edges."""
    each = -(-count // len(domain.faces))
    unit = sobol(each, domain.dimension, generator)
    parts = []
    for face in domain.faces:
        shifted = (unit + generator.random(domain.dimension)) % 1
        if isinstance(domain, Box):
            points, stretch, normals = _on_side(domain, face, shifted)
        else:
            points, stretch, normals = _on_sphere(domain, face, shifted)
        weights = stretch * domain.face_area(face) * len(domain.faces)
        parts.append((points, weights, normals, walls[face](points)))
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
    return WallSample(points, np.zeros(count), np.zeros_like(points), heights)


def edge_count(domain: Domain) -> int:
    """A ball's edges are its spheres, and an interval's are its ends."""
    d = domain.dimension
    return d * 2 ** (d - 1) if isinstance(domain, Box) and d > 1 else len(domain.faces)


def _graded(unit: Array, dimension: int) -> tuple[Array, Array]:
    """A map of [0, 1] onto itself that is slow at both ends, and its derivative."""
    strength = min(1, _FULLY_GRADED / dimension)
    shares = unit + strength * (np.sin(np.pi * unit / 2) ** 2 - unit)
    return shares, 1 + strength * (np.pi / 2 * np.sin(np.pi * unit) - 1)


def _on_side(box: Box, face: Face, unit: Array) -> tuple[Array, Array, Array]:
    axis, side = face
    shares, stretch = _graded(unit, box.dimension)
    points, normals = box.lower + shares * (box.upper - box.lower), np.zeros_like(unit)
    points[:, axis], stretch[:, axis], normals[:, axis] = box.wall(face), 1, 2 * side - 1
    return points, stretch.prod(axis=1), normals


def _on_sphere(ball: Ball, face: Face, unit: Array) -> tuple[Array, Array, Array]:
    if ball.dimension == 2:  # One Sobol coordinate spaces a circle far more evenly than two.
        angles = 2 * np.pi * unit[:, 0]
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        directions = unit_vectors(unit)
    points = ball.center + ball.wall(face) * directions
    return points, np.ones(len(unit)), -directions if face == INNER else directions


def _in_turn(arrays: list[Array]) -> Array:
    return np.stack(arrays, axis=1).reshape(-1, *arrays[0].shape[1:])
