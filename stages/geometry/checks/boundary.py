"""Where each piece of boundary data holds, and the jumps where pieces disagree."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import sympy

from stages.geometry.checks.regions import Cell, Coordinates, Region, region_of
from stages.geometry.results import Jump
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.continuation import continued
from stages.problem.surfaces import Boundary, Piece, SurfaceProblem

ROUNDING = 1e-12  # As a share of the heights: differences below this aren't the user's.
_ZOOMS = 10


def piece_regions(problem: SurfaceProblem) -> dict[Piece, Region]:
    cells = defaultdict(list)
    for cell in _cells(problem, problem.data_codimension):
        for piece in _pieces_on(problem.boundary, cell):
            cells[piece].append(cell)
    return {piece: region_of(problem.domain, held) for piece, held in cells.items()}


def boundary_heights(problem: SurfaceProblem) -> Array:
    """Samples of all the data."""
    return np.concatenate(
        [
            compile_formulas(problem.coordinates, piece.formula)(region.samples()).ravel()
            for piece, region in piece_regions(problem).items()
        ]
    )


def jumps(problem: SurfaceProblem) -> tuple[Jump, ...]:
    """The largest difference between each two pieces that meet, largest first."""
    if not problem.boundary.pieces:
        return ()
    meeting, shared = problem.data_codimension, defaultdict(list)
    for cell in (*_cells(problem, meeting), *_cells(problem, meeting + 1)):
        around = combinations(cell, meeting)
        pieces = {piece for part in around for piece in _pieces_on(problem.boundary, part)}
        for a, b in combinations(sorted(pieces, key=lambda piece: piece.key), 2):
            if a.formula != b.formula:
                shared[a, b].append(cell)
    found = [
        Jump((a.key, b.key), *largest(a.formula - b.formula, problem.coordinates, region))
        for (a, b), cells in shared.items()
        for region in [region_of(problem.domain, cells)]
    ]
    noise = ROUNDING * np.abs(boundary_heights(problem)).max()
    return tuple(sorted((jump for jump in found if jump.size > noise), key=lambda jump: -jump.size))


def largest(
    formula: sympy.Expr, coordinates: Coordinates, region: Region
) -> tuple[float, tuple[float, ...]]:
    """The largest absolute value and its place, by drawing the samples in around the best."""
    value_at, points = compile_formulas(coordinates, formula), region.samples()
    for _ in range(_ZOOMS):
        sizes = np.nan_to_num(np.abs(value_at(points)))
        best = np.take_along_axis(points, sizes.argmax(axis=1)[:, None, None], axis=1)
        points = region.nearest(best + (points - best) / 4)
    return float(sizes.max()), tuple(best[sizes.max(axis=1).argmax(), 0].tolist())


def _cells(problem: SurfaceProblem, meeting: int) -> Iterator[Cell]:
    return (
        cell for cell in combinations(problem.domain.faces, meeting) if len(dict(cell)) == meeting
    )


def _pieces_on(boundary: Boundary, cell: Cell) -> list[Piece]:
    """The smallest pieces that cover the cell: several, if a wire frame is given by faces."""
    covering = [piece for piece in boundary.pieces if set(piece.faces) <= set(cell)]
    most = max((len(piece.faces) for piece in covering), default=0)
    smallest = [piece for piece in covering if len(piece.faces) == most]
    return [
        replace(piece, formula=continued(piece.formula))
        for piece in smallest or [Piece("default", (), boundary.default)]
    ]
