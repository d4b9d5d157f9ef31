"""From points and cells to a mesh, drawn where the study's view places it."""

import numpy as np
import sympy

from stages.mesh.results import Mesh, Shape
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array, Indices
from stages.problem.geodesics import Placement

Coordinates = tuple[sympy.Symbol, ...]
SIMPLICES: dict[int, Shape] = {1: "vertex", 2: "line", 3: "triangle", 4: "tetra"}


def place(coordinates: Coordinates, placement: Placement, points: Array) -> Array:
    """Where points (…, n) of the chart are drawn, (…, 3)."""
    return compile_formulas(coordinates, placement.position)(points)


def finite_mesh(
    positions: Array,
    cells: Indices,
    fields: dict[str, Array],
    axes: tuple[str, ...],
    shape: Shape | None = None,
) -> Mesh:
    """Without the points that have no finite position, or the cells that meet there.

    Cells are simplices unless a `shape` is named.
    """
    kept = np.isfinite(positions.sum(axis=1))
    if not kept.all():
        positions, cells = positions[kept], (np.cumsum(kept) - 1)[cells[kept[cells].all(axis=1)]]
        fields = {name: values[kept] for name, values in fields.items()}
    return Mesh(positions, shape or SIMPLICES[cells.shape[1]], cells, fields, axes)


def polylines(positions: Array, fields: dict[str, Array], axes: tuple[str, ...]) -> Mesh:
    """m curves of k `positions` each, (m, k, 3), with `fields` that broadcast to (m, k)."""
    index = np.arange(positions[..., 0].size).reshape(positions.shape[:-1])
    segments = np.stack([index[:, :-1], index[:, 1:]], axis=-1).reshape(-1, 2)
    arrays = {
        name: np.broadcast_to(values, index.shape).astype(float).ravel()
        for name, values in fields.items()
    }
    return finite_mesh(positions.reshape(-1, 3), segments, arrays, axes)


def placed_mesh(
    coordinates: Coordinates,
    placement: Placement,
    points: Array,
    cells: Indices,
    fields: dict[str, Array],
    shape: Shape | None = None,
) -> Mesh:
    """Of `points` in the chart. Those that are left in no cell are dropped too."""
    positions = place(coordinates, placement, points)
    finite = np.isfinite(positions.sum(axis=1) + points.sum(axis=1))
    if not finite.all():
        cells = cells[finite[cells].all(axis=1)]
    positions[np.bincount(cells.ravel(), minlength=len(points)) == 0] = np.nan
    return finite_mesh(positions, cells, fields, placement.axes, shape)
