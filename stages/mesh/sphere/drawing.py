"""From cells in the chart to a mesh where the study's view places them."""

import numpy as np
import sympy

from stages.mesh.curves import place
from stages.mesh.results import Mesh, Shape
from stages.problem.arrays import Array, Indices
from stages.problem.geodesics import Placement

Coordinates = tuple[sympy.Symbol, ...]
SIMPLICES: dict[int, Shape] = {1: "vertex", 2: "line", 3: "triangle", 4: "tetra"}


def drawn(
    coordinates: Coordinates,
    placement: Placement,
    points: Array,
    cells: Indices,
    fields: dict[str, Array],
    shape: Shape | None = None,
) -> Mesh:
    """Cells are simplices unless a `shape` is named.

    Points that have no finite position, or belong to no cell, are left out.
    """
    positions = place(coordinates, placement, points)
    finite = np.isfinite(positions.sum(axis=1) + points.sum(axis=1))
    used = np.bincount(cells.ravel(), minlength=len(points)) > 0
    if not (finite & used).all():
        cells = cells[finite[cells].all(axis=1)]
        kept, renumbered = np.unique(cells, return_inverse=True)
        positions, cells = positions[kept], renumbered.reshape(cells.shape)
        fields = {name: values[kept] for name, values in fields.items()}
    return Mesh(positions, shape or SIMPLICES[cells.shape[1]], cells, fields, placement.axes)
