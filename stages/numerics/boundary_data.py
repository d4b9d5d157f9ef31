"""The boundary data at any points: which of them lie on it, and the heights that it gives them."""

import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

import numpy as np

from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array, Mask
from stages.problem.continuation import CANCELLED
from stages.problem.domains import Box, Domain, Face
from stages.problem.surfaces import SurfaceProblem

Cell = tuple[Face, ...]
"""The part of the boundary where these faces meet."""

# What a formula's few operations add to the rounding of its arguments, as a share of their size.
_ROUNDING = 4 * sys.float_info.epsilon

_compiled = lru_cache(maxsize=256)(compile_formulas)  # A search reads the data many times.


def data_cells(problem: SurfaceProblem) -> list[Cell]:
    """The faces, or the edges of a wire frame."""
    meeting = problem.data_codimension
    cells = combinations(problem.domain.faces, meeting)
    return [cell for cell in cells if len(dict(cell)) == meeting]


def given_heights(problem: SurfaceProblem, points: Array) -> Array:
    """The data (m,) at those points (m, d) that lie on it to within rounding; NaN at the others.

    Where faces meet and disagree, the surface has a vertical edge from one height to the other.
    The first face's is given, so that every height is one that the user wrote.
    """
    heights = np.full(len(points), np.nan)
    for cell, on in _cells_under(problem, points):
        on &= np.isnan(heights)
        heights[on] = _data(problem, cell, points[on])
    return heights


def given_errors(problem: SurfaceProblem, points: Array) -> Array:
    """How far (m,) the data may be from `given_heights` within rounding of each point.

    That is rounding too, unless the data jumps there.
    """
    heights = given_heights(problem, points)
    nudges = np.diag(_ROUNDING * _sizes(problem.domain))
    nudges = np.vstack([np.zeros(problem.dimension), nudges, -nudges])
    errors = np.zeros(len(points))
    for cell, on in _cells_under(problem, points):
        nearby = np.clip(points[on, None] + nudges, problem.domain.lower, problem.domain.upper)
        changes = np.abs(_data(problem, cell, nearby) - heights[on, None])
        errors[on] = np.fmax(errors[on], np.fmax.reduce(changes, axis=1))
    return errors + _ROUNDING * np.abs(heights)


def onto(domain: Domain, cell: Cell, points: Array) -> Array:
    """The nearest points (…, d) at which the cell's faces meet."""
    if isinstance(domain, Box):
        moved = np.clip(points, domain.lower, domain.upper)
        for face in cell:
            moved[..., face[0]] = domain.wall(face)
        return moved
    offsets = points - domain.center
    radii = np.linalg.norm(offsets, axis=-1, keepdims=True)
    return points + offsets * (domain.wall(cell[0]) / radii - 1)


def _depths(domain: Domain, face: Face, points: Array) -> Array:
    """The distances (m,) from the face; negative beyond it."""
    if isinstance(domain, Box):
        along = points[:, face[0]]
    else:
        along = np.linalg.norm(points - domain.center, axis=-1)
    return domain.wall(face) - along if face[1] else along - domain.wall(face)


def _cells_under(problem: SurfaceProblem, points: Array) -> Iterator[tuple[Cell, Mask]]:
    """Each cell with data that holds some of the points, and which those are."""
    domain, sizes = problem.domain, _sizes(problem.domain)
    slack = CANCELLED * (sizes if isinstance(domain, Box) else sizes.max(keepdims=True))
    touches = {face: _depths(domain, face, points) <= slack[face[0]] for face in domain.faces}
    for cell in data_cells(problem):
        on = np.logical_and.reduce([touches[face] for face in cell])
        if on.any():
            yield cell, on


def _data(problem: SurfaceProblem, cell: Cell, points: Array) -> Array:
    formula = _compiled(problem.coordinates, problem.boundary.formula_on(cell))
    heights = formula(onto(problem.domain, cell, points))
    return np.where(np.isfinite(heights), heights, np.nan)


def _sizes(domain: Domain) -> Array:
    """Each coordinate's largest magnitude, to which its rounding is proportional."""
    return np.maximum(np.abs(domain.lower), np.abs(domain.upper))
