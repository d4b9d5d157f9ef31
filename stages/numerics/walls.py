"""The heights that a solver must attain on each face, and wire frames spanned to give them."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product
from typing import TypeVar

import numpy as np
import sympy

from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.density import induced_density
from stages.problem.domains import Box, Face
from stages.problem.surfaces import Boundary, Piece, SurfaceProblem

Heights = Callable[[Array], Array]
Walls = dict[Face, Heights]
"""For each face, its heights (m,) at points (m, d) on it."""

Solution = TypeVar("Solution", bound=Heights)


def span(problem: SurfaceProblem, solve: Callable[[SurfaceProblem, Walls], Solution]) -> Solution:
    """Solve `problem` by `solve`, which reads the boundary from its `Walls` argument alone.

    With data on the faces that is one call. A wire frame is spanned one dimension at a time: each
    square by its own minimal surface, each cube by those, and the problem itself last.
    """

    @cache
    def heights(cell: tuple[Face, ...]) -> Heights:
        """u where the faces of `cell` meet, as a function of all the coordinates."""
        if len(cell) == problem.data_codimension:
            return compile_formulas(problem.coordinates, problem.boundary.formula_on(cell))
        assert isinstance(problem.domain, Box)
        box = problem.domain
        free = [axis for axis in range(box.dimension) if axis not in dict(cell)]
        walls = {
            (index, side): _within(box, cell, free, heights(tuple(sorted((*cell, (axis, side))))))
            for index, axis in enumerate(free)
            for side in (0, 1)
        }
        solution = solve(_restricted(problem, box, cell, free), walls)
        return lambda points: solution(points[:, free])

    return solve(problem, {face: heights((face,)) for face in problem.domain.faces})


def _within(box: Box, cell: tuple[Face, ...], free: list[int], heights: Heights) -> Heights:
    """`heights` as a function of the cell's own coordinates."""

    def on_cell(points: Array) -> Array:
        whole = np.empty((len(points), box.dimension))
        whole[:, free] = points
        for face in cell:
            whole[:, face[0]] = box.wall(face)
        return heights(whole)

    return on_cell


def _restricted(
    problem: SurfaceProblem, box: Box, cell: tuple[Face, ...], free: list[int]
) -> SurfaceProblem:
    """The minimal surface problem of one cell of the box's boundary."""
    fixed = {problem.coordinates[face[0]]: sympy.Float(box.wall(face)) for face in cell}
    kept = [*free, box.dimension]
    density = induced_density(
        tuple(problem.coordinates[axis] for axis in free),
        problem.density.height,
        problem.density.ambient.extract(kept, kept).xreplace(fixed),
    )
    domain = Box(box.lower[free], box.upper[free])
    return SurfaceProblem(domain, _wires(problem, cell, free, fixed), density, sympy.S.Zero)


def _wires(
    problem: SurfaceProblem,
    cell: tuple[Face, ...],
    free: list[int],
    fixed: dict[sympy.Symbol, sympy.Float],
) -> Boundary:
    """The formulas on the cell's edges, for finding their features. The `Walls` give the heights.

    A formula that has only a limit on the cell, as x log x has at x = 0, is left out.
    """
    pieces = []
    for axes in combinations(range(len(free)), len(free) - 1):
        for sides in product((0, 1), repeat=len(axes)):
            edge = tuple(zip(axes, sides))
            whole = (*cell, *((free[axis], side) for axis, side in edge))
            written = problem.boundary.written_on(whole)
            assert written is not None
            formula = written.xreplace(fixed)
            if not formula.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I):
                pieces.append(Piece(str(edge), edge, formula))
    return Boundary(tuple(pieces), None, "edges" if len(free) > 2 else "faces")
