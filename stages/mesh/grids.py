"""Grids that follow the boundary of an interval, a rectangle, a disk or a ball."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.problem.arrays import Array, Indices
from stages.problem.domains import Ball, Box, Domain, Face

_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
_CORNERS: dict[int, Sequence[tuple[int, ...]]] = {
    1: [(0,), (1,)],
    2: _SQUARE,
    3: [(*xy, z) for z in (0, 1) for xy in _SQUARE],
}
"""The corners of a line, a quad and a hexahedron, in VTK's order."""


@dataclass(frozen=True)
class Grid:
    """`numbers` has the grid's shape and holds each node's index among `points`.

    Nodes that coincide, at a seam, a pole or a centre, share one point.
    """

    points: Array
    numbers: Indices

    @property
    def cells(self) -> Indices:
        def shifted(corner: tuple[int, ...]) -> Indices:
            return self.numbers[tuple(slice(1, None) if c else slice(-1) for c in corner)].ravel()

        return np.column_stack([shifted(corner) for corner in _CORNERS[self.numbers.ndim]])

    @property
    def triangles(self) -> Indices:
        halves = self.cells[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
        return halves[(halves != np.roll(halves, 1, axis=1)).all(axis=1)]

    def rim(self, face: Face) -> Array:
        """The points along one face, in order."""
        axis, side = face
        return self.points[self.numbers.take([-side], axis=axis).ravel()]


def grid_points(axes: Sequence[Array]) -> Array:
    """The points of a tensor grid in C order, for any number of axes."""
    counts = [len(values) for values in axes]
    points = np.empty((math.prod(counts), len(axes)))
    for axis, values in enumerate(axes):
        points.reshape(-1, counts[axis], math.prod(counts[axis + 1 :]), len(axes))[..., axis] = (
            values[:, None]
        )
    return points


def grid(domain: Domain, resolution: int) -> Grid:
    """`resolution` points along each side of a box, or across a ball."""
    if isinstance(domain, Box):
        axes = [np.linspace(a, b, resolution) for a, b in zip(domain.lower, domain.upper)]
        shape = (resolution,) * domain.dimension
        return Grid(grid_points(axes), np.arange(math.prod(shape)).reshape(shape))
    return _polar_grid(domain, resolution)


def _polar_grid(ball: Ball, resolution: int) -> Grid:
    radii = np.linspace(ball.inner_radius, ball.radius, resolution // 2 + 1)
    polar = [np.linspace(0, np.pi, resolution + 1)] * (ball.dimension - 2)
    axes = [radii, *polar, np.linspace(0, 2 * np.pi, 2 * resolution + 1)]
    radius, *polar, azimuth = grid_points(axes).T
    directions = np.column_stack([np.cos(azimuth), np.sin(azimuth)])
    nodes = np.arange(len(radius)).reshape([len(values) for values in axes])
    nodes[..., -1] = nodes[..., 0]
    for angle in polar:
        directions = np.column_stack([directions * np.sin(angle)[:, None], np.cos(angle)])
        nodes[:, [0, -1]] = nodes[:, [0, -1], :1]
    if not ball.inner_radius:
        nodes[0] = 0
    distinct, numbers = np.unique(nodes, return_inverse=True)
    return Grid(
        (ball.center + radius[:, None] * directions)[distinct], numbers.reshape(nodes.shape)
    )
