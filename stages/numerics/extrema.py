"""The largest value of a function on a surface's domain or on its boundary data.

Samples are spread evenly, and also placed on each narrow feature of the formulas. The best of them
then climb by a compass search, which needs no derivatives and so copes with kinks and jumps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from stages.numerics.boundary_data import Cell, data_cells, given_heights
from stages.numerics.regions import cell_partition
from stages.problem.arrays import Array, Indices
from stages.problem.domains import Ball, Box, Domain
from stages.problem.surfaces import SurfaceProblem

_EVEN_SAMPLES, _FEWEST_ON_A_CELL = 4096, 64
_FEATURE_CELLS, _FEWEST_FEATURE_CELLS = 2**14, 1024  # For all the faces, and the least for each.
_OVERHANG = 0.05  # Samples reach this far beyond a face and are pulled back, onto its edges.
# After each few steps the better part of the climbers goes on, down to the last few.
_STEPS_A_ROUND, _SURVIVING_SHARE, _LAST_CLIMBERS = 3, 1 / 4, 4
# A step halves where it fails, so these place a smooth peak to 1e-3 and to 1e-9 of its width.
_ROUGH_STEPS, _FINE_STEPS = 18, 54
_CLIMBERS, _RANGE_CLIMBERS = 16, 512  # A formula costs far less to evaluate than a solution.


@dataclass(frozen=True)
class Samples:
    """Points (m, d), each with its distances `steps` (m, d) from the next, and its bounds.

    `lower` and `upper` keep each point on its own face: they bound its coordinates (m, d) in a box,
    and its radius (m, 1) in a ball.
    """

    points: Array
    steps: Array
    lower: Array
    upper: Array

    def __getitem__(self, rows: Indices) -> "Samples":
        return Samples(self.points[rows], self.steps[rows], self.lower[rows], self.upper[rows])


@dataclass(frozen=True)
class Peak:
    value: float
    place: Array


def data_samples(problem: SurfaceProblem) -> list[Samples]:
    """Two sets of points that have data: spread evenly, and on its features."""
    domain, cells, generator = problem.domain, data_cells(problem), np.random.default_rng(0)
    count = max(_EVEN_SAMPLES // len(cells), _FEWEST_ON_A_CELL)
    budget = max(_FEATURE_CELLS // len(cells), _FEWEST_FEATURE_CELLS)
    features = [
        _on_features(problem, cell, [problem.boundary.formula_on(cell)], budget) for cell in cells
    ]
    return [_joined([_even(domain, cell, count, generator) for cell in cells]), _joined(features)]


def domain_samples(problem: SurfaceProblem, formulas: Sequence[sympy.Expr]) -> list[Samples]:
    """Two sets of points of the closed domain: spread evenly, and on the formulas' features."""
    even = _even(problem.domain, (), _EVEN_SAMPLES, np.random.default_rng(0))
    return [even, _on_features(problem, (), formulas, _FEATURE_CELLS)]


def samples_at(domain: Domain, points: Array, step: float) -> Samples:
    """Points that are free to climb anywhere in the domain. `step` is a share of its widths."""
    return _held(domain, (), points, step * (domain.upper - domain.lower))


def data_range(problem: SurfaceProblem) -> tuple[float, float]:
    """The least and the greatest height in the boundary data."""
    samples = data_samples(problem)

    def extreme(sign: int) -> float:
        def height(points: Array) -> Array:
            return sign * given_heights(problem, points)

        return sign * highest(height, problem.domain, samples, _RANGE_CLIMBERS, _FINE_STEPS).value

    return extreme(-1), extreme(1)


def highest(
    function: Callable[[Array], Array],
    domain: Domain,
    sets: Sequence[Samples],
    climbers: int = _CLIMBERS,
    steps: int = _ROUGH_STEPS,
) -> Peak:
    """The greatest value found from the best `climbers` of each set. NaN counts as the least."""

    def height(points: Array) -> Array:
        values = function(points.reshape(-1, domain.dimension)).reshape(points.shape[:-1])
        return np.where(np.isnan(values), -np.inf, values)

    best = _joined([each[_best(height(each.points), climbers)] for each in sets])
    values = height(best.points)
    for step in range(1, steps + 1):
        best, values = _climb(height, domain, best, values)
        if step % _STEPS_A_ROUND == 0:
            kept = _best(values, max(int(_SURVIVING_SHARE * len(values)), _LAST_CLIMBERS))
            best, values = best[kept], values[kept]
    return Peak(float(values.max()), best.points[values.argmax()])


def _best(values: Array, count: int) -> Indices:
    """Equal values count once, or a plateau or a symmetry would crowd out a peak's flanks."""
    return np.unique(values, return_index=True)[1][-count:]


def _climb(
    height: Callable[[Array], Array], domain: Domain, at: Samples, values: Array
) -> tuple[Samples, Array]:
    """Try a step each way along each axis, and then those that gained all together."""
    rows, d = np.arange(len(values)), domain.dimension
    compass = np.vstack([np.eye(d), -np.eye(d)])
    single = _confined(domain, at, at.points[:, None] + at.steps[:, None] * compass)
    reached = height(single)
    forward, backward = reached[:, :d], reached[:, d:]
    gained = np.maximum(forward, backward) > values[:, None]
    move = gained * np.where(forward > backward, at.steps, -at.steps)
    joint = _confined(domain, at, at.points[:, None] + move[:, None] * np.array([[1], [3]]))
    points = np.hstack([at.points[:, None], single, joint])
    reached = np.column_stack([values, reached, height(joint)])
    winner = reached.argmax(axis=1)
    steps = np.where(gained, at.steps, at.steps / 2)
    return Samples(points[rows, winner], steps, at.lower, at.upper), reached[rows, winner]


def _confined(domain: Domain, bounds: Samples, points: Array) -> Array:
    """Points (m, k, d), each row moved within its own bounds."""
    lower, upper = bounds.lower[:, None], bounds.upper[:, None]
    if isinstance(domain, Box):
        return np.clip(points, lower, upper)
    offsets = points - domain.center
    offsets[~offsets.any(axis=-1), 0] = np.spacing(domain.radius)  # The centre has no direction.
    radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
    return domain.center + offsets * (np.clip(radii, lower, upper) / radii)


def _bounds(domain: Domain, cell: Cell) -> Array:
    """(2, d) in a box, and (2, 1) in a ball."""
    if isinstance(domain, Box):
        bounds = np.array([domain.lower, domain.upper], dtype=float)
    else:
        bounds = np.array([[domain.inner_radius], [domain.radius]], dtype=float)
    for face in cell:
        bounds[:, face[0]] = domain.wall(face)
    return bounds


def _held(domain: Domain, cell: Cell, points: Array, steps: Array) -> Samples:
    lower, upper = np.repeat(_bounds(domain, cell)[:, None], len(points), axis=1)
    loose = Samples(points, np.broadcast_to(steps, points.shape), lower, upper)
    return Samples(_confined(domain, loose, points[:, None])[:, 0], loose.steps, lower, upper)


def _even(domain: Domain, cell: Cell, count: int, generator: np.random.Generator) -> Samples:
    lower, upper = _bounds(domain, cell)
    shares = generator.uniform(-_OVERHANG, 1 + _OVERHANG, (count, len(lower)))
    points = lower + shares * (upper - lower)
    if isinstance(domain, Ball):
        directions = generator.standard_normal((count, domain.dimension))
        points = domain.center + points * directions / np.linalg.norm(directions, axis=1)[:, None]
    spacing = count ** (-1 / max(domain.dimension - len(cell), 1))
    return _held(domain, cell, points, spacing / 2 * (domain.upper - domain.lower))


def _on_features(
    problem: SurfaceProblem, cell: Cell, formulas: Sequence[sympy.Expr], budget: int
) -> Samples:
    domain = problem.domain
    found = cell_partition(domain, cell, problem.coordinates, formulas, budget)
    return _held(domain, cell, found.centers, (found.upper - found.lower) / 4)


def _joined(sets: Sequence[Samples]) -> Samples:
    columns = zip(*((each.points, each.steps, each.lower, each.upper) for each in sets))
    return Samples(*map(np.concatenate, columns))
