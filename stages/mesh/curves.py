"""Curves as meshes of line segments, drawn where the study's view places them."""

from collections.abc import Sequence

import numpy as np
import sympy

from stages.mesh.results import Mesh
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.geodesics import Placement


def place(coordinates: Sequence[sympy.Symbol], placement: Placement, points: Array) -> Array:
    """Where points (…, n) of the chart are drawn, (…, 3)."""
    return compile_formulas(coordinates, placement.position)(points)


def polylines(positions: Array, fields: dict[str, Array], axes: tuple[str, ...]) -> Mesh:
    """m curves of k `positions` each, (m, k, 3), with `fields` that broadcast to (m, k).

    Points that have no finite position are left out, with the segments that meet there.
    """
    drawn = np.isfinite(positions.sum(axis=-1))
    index = np.cumsum(drawn).reshape(drawn.shape) - 1
    segments = np.stack([index[:, :-1], index[:, 1:]], axis=-1)[drawn[:, :-1] & drawn[:, 1:]]
    arrays = {
        name: np.broadcast_to(values, drawn.shape)[drawn].astype(float)
        for name, values in fields.items()
    }
    return Mesh(positions[drawn], "line", segments, arrays, axes)
