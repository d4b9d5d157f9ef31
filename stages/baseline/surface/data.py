"""Boundary heights, the source and the last solution, carried onto a grid.

Data is read at many more points than a coarse grid has, so a narrow feature can't slip between
its nodes and let two coarse grids agree on a wrong answer.
"""

import numpy as np

from stages.baseline.surface.basis import Axes, Axis, along, contract
from stages.baseline.surface.chart import Pullback
from stages.baseline.surface.grids import SCHEMES
from stages.numerics.walls import Walls
from stages.problem.arrays import Array
from stages.problem.domains import Face

# New detail in the boundary data fades inward as this power: a sudden step would be a false wall.
_FADING = 8


def wall_heights(pullback: Pullback, walls: Walls, face: Face, nodes: list[Array]) -> Array:
    """The data on a tensor grid, with the face's own axis reduced to length one."""
    index, side = face
    points = pullback.points([*nodes[:index], np.array([float(side)]), *nodes[index + 1 :]])
    return walls[face](points.reshape(-1, len(nodes))).reshape(points.shape[:-1])


def faces(axes: Axes) -> list[Face]:
    return [(index, side) for index, axis in enumerate(axes) for side in axis.walls]


def with_walls(
    pullback: Pullback, walls: Walls, axes: Axes, offset: float, coefficients: Array
) -> Array:
    """The coefficients, moved to take the boundary data. Faces that disagree meet halfway."""
    nodes, matrices = zip(*(axis.projection(SCHEMES[len(axes)].data_points) for axis in axes))
    total, count = np.zeros_like(coefficients), np.zeros_like(coefficients)
    for index, side in faces(axes):
        heights = wall_heights(pullback, walls, (index, side), list(nodes)) - offset
        across = [*matrices[:index], np.eye(1), *matrices[index + 1 :]]
        layer = (slice(None),) * index + ([-side],)
        total[layer] += contract(across, heights)
        count[layer] += 1
    given = total / np.maximum(count, 1)
    for index, side in faces(axes):
        nearness = matrices[index] @ (nodes[index] if side else 1 - nodes[index])
        misfit = (given - coefficients).take([-side], axis=index)
        coefficients = coefficients + along(nearness[:, None] ** _FADING, misfit, index)
    return coefficients


def transfer(coarse: Axes, coefficients: Array, fine: Axes) -> Array:
    projections = (axis.projection() for axis in fine)
    return contract([m @ old.basis(t) for old, (t, m) in zip(coarse, projections)], coefficients)


def source_values(pullback: Pullback, axes: Axes) -> Array:
    """Values at the Gauss points that have, in each cell, the moments of the source."""
    rules = [axis.dense_rule(SCHEMES[len(axes)].source_points) for axis in axes]
    values = pullback.source(np.ix_(*(nodes for nodes, _ in rules)))
    for index, length in enumerate(values.shape):
        if length > 1:
            values = along(_gathering(axes[index], *rules[index]), values, index)
    return values


def _gathering(axis: Axis, nodes: Array, weights: Array) -> Array:
    """The L² projection onto each cell's polynomials, from `nodes` to the Gauss points."""

    def legendre(t: Array) -> tuple[np.ndarray, np.ndarray]:
        cell = np.searchsorted(axis.breaks, t) - 1
        width = np.diff(axis.breaks)[cell]
        table = np.polynomial.legendre.legvander(
            2 * (t - axis.breaks[cell]) / width - 1, axis.order - 1
        )
        return cell, table * np.sqrt((2 * np.arange(axis.order) + 1) / width[:, None])

    (gauss_cell, at_gauss), (node_cell, at_nodes) = legendre(axis.rule[0]), legendre(nodes)
    return (at_gauss @ at_nodes.T) * (gauss_cell[:, None] == node_cell) * weights
