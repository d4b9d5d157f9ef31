"""Meshes of directions that are well shaped not on the unit sphere, but on the front.

Long edges are halved, edges are flipped until the triangles are Delaunay on the front, and each
vertex moves toward the middle of its neighbours. No step may fold the mesh of directions.
"""

from collections.abc import Callable

import numpy as np

from stages.baseline.sphere.directions import hull_cells, normalized, spread, tangents
from stages.problem.arrays import Array, Indices, Mask

Locate = Callable[[Array], tuple[Array, Mask]]
"""Where each direction's ray is drawn, and whether it ran its whole length."""

CIRCLE_SEGMENTS, SPHERE_TRIANGLES = 256, 4000
# A front that tears or folds could take any number of vertices.
MOST_VERTICES = 6000
ROUNDS = 24
# Edges span at most this angle, so that smaller fronts along the same rays look right too.
WIDEST_ANGLE = 0.2
# Edges are halved down to these angles: the second beside stopped rays, where the front is torn.
NARROWEST_ANGLE, NARROWEST_TORN_ANGLE = 1e-6, 0.04
# An edge may be this much longer than that of an equilateral triangle of the wanted size.
SLACK = 1.4
FLIP_SWEEPS = 12


def fitted_circle(locate: Locate) -> tuple[Array, Indices]:
    directions = spread(CIRCLE_SEGMENTS, 2)
    for _ in range(ROUNDS):
        edges = hull_cells(directions)
        positions, whole = locate(directions)
        size = 2 * _lengths(positions, edges).sum() / CIRCLE_SEGMENTS
        long = _too_long(directions, positions, whole, edges, size)
        if not long.any() or len(directions) > MOST_VERTICES:
            break
        directions = np.concatenate([directions, normalized(directions[edges[long]].sum(axis=1))])
    return directions, hull_cells(directions)


def fitted_sphere(locate: Locate) -> tuple[Array, Indices]:
    directions = spread(64, 3)
    cells = hull_cells(directions)
    for _ in range(ROUNDS):
        positions, whole = locate(directions)
        cells = _flipped(directions, positions, cells)
        directions = _smoothed(locate, directions, positions, whole, cells)
        positions, whole = locate(directions)
        cells = _flipped(directions, positions, cells)

        edges = _quads(cells)[0][:, :2]
        area = np.linalg.norm(_normals(positions, cells), axis=1).sum() / 2
        size = SLACK * np.sqrt(4 * area / SPHERE_TRIANGLES / np.sqrt(3))
        lengths = _lengths(positions, edges)
        # Refining evenly, from the longest down, leaves no crowd of vertices to be thinned out.
        long = _too_long(directions, positions, whole, edges, size)
        if not long.any() or len(directions) > MOST_VERTICES:
            break
        long &= (lengths >= lengths[long].max() / 2) | (lengths <= size)
        directions, cells = _split(directions, cells, np.where(long, 1 + lengths / (1 + size), 0))
    return directions, cells


def _lengths(points: Array, edges: Indices) -> Array:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)


def _normals(points: Array, cells: Indices) -> Array:
    a, b, c = points[cells.T]
    return np.cross(b - a, c - a)


def _upright(directions: Array, cells: Indices) -> Mask:
    return np.einsum("ij,ij->i", _normals(directions, cells), directions[cells[:, 0]]) > 0


def _too_long(
    directions: Array, positions: Array, whole: Mask, edges: Indices, size: float
) -> Mask:
    angles = _lengths(directions, edges)
    narrowest = np.where(whole[edges].all(axis=1), NARROWEST_ANGLE, NARROWEST_TORN_ANGLE)
    return (angles > WIDEST_ANGLE) | ((_lengths(positions, edges) > size) & (angles > narrowest))


def _quads(cells: Indices) -> tuple[Indices, Indices]:
    """For each edge (a, b, c, d), where (a, b, c) and (b, a, d) are cells; and those cells."""
    a, b, c = (np.roll(cells, -shift, axis=1).ravel() for shift in range(3))
    low, high = np.minimum(a, b), np.maximum(a, b)
    sides = np.argsort(low * (high.max() + 1) + high, kind="stable").reshape(-1, 2)
    one, other = sides.T
    return np.stack([a[one], b[one], c[one], c[other]], axis=1), sides // 3


def _independent(members: Indices, urgency: Array) -> Indices:
    """The rows with a positive urgency that is the highest among those that share a member."""
    wanted = np.flatnonzero(urgency > 0)
    wanted = wanted[np.argsort(urgency[wanted], kind="stable")]
    claims = np.full(members.max() + 1, -1)
    np.maximum.at(claims, members[wanted], np.arange(len(wanted))[:, None])
    return wanted[(claims[members[wanted]] == np.arange(len(wanted))[:, None]).all(axis=1)]


def _split(directions: Array, cells: Indices, urgency: Array) -> tuple[Array, Indices]:
    quads, owners = _quads(cells)
    chosen = _independent(owners, urgency)
    a, b, c, d = quads[chosen].T
    middle = len(directions) + np.arange(len(chosen))
    fans = [np.stack([*side, middle], axis=1) for side in ((b, c), (c, a), (a, d), (d, b))]
    cells = np.concatenate([np.delete(cells, owners[chosen].ravel(), axis=0), *fans])
    return np.concatenate([directions, normalized(directions[a] + directions[b])]), cells


def _flipped(directions: Array, positions: Array, cells: Indices) -> Indices:
    cells = cells.copy()
    for _ in range(FLIP_SWEEPS):
        quads, owners = _quads(cells)
        a, b, c, d = positions[quads.T]
        # Delaunay's rule: the angles opposite an edge add up to at most π.
        excess = _angle(a - c, b - c) + _angle(a - d, b - d) - np.pi - 1e-6
        due = np.flatnonzero(excess > 0)
        quads, owners = quads[due], owners[due]
        left, right = quads[:, [2, 0, 3]], quads[:, [3, 1, 2]]
        allowed = _upright(directions, left) & _upright(directions, right)
        if not allowed.any():
            break
        chosen = _independent(owners, excess[due] * allowed)
        cells[owners[chosen, 0]], cells[owners[chosen, 1]] = left[chosen], right[chosen]
    return cells


def _angle(u: Array, v: Array) -> Array:
    return np.arctan2(np.linalg.norm(np.cross(u, v), axis=1), np.einsum("ij,ij->i", u, v))


def _smoothed(
    locate: Locate, directions: Array, positions: Array, whole: Mask, cells: Indices
) -> Array:
    """One Gauss–Newton step of each vertex toward the centroid of the triangles around it."""
    areas = np.linalg.norm(_normals(positions, cells), axis=1)[:, None] + np.finfo(float).tiny
    moments = np.hstack([areas * positions[cells].mean(axis=1), areas])
    sums = np.zeros((len(directions), 4))
    np.add.at(sums, cells, moments[:, None])
    shifts = sums[:, :3] / sums[:, 3:] - positions

    basis, step = tangents(directions), NARROWEST_ANGLE
    nearby = locate(normalized(directions[:, None] + step * basis).reshape(-1, 3))[0]
    slopes = (nearby.reshape(-1, 2, 3) - positions[:, None]) / step
    moves = (shifts[:, None] @ np.linalg.pinv(slopes) @ basis)[:, 0] * whole[:, None]
    moves *= WIDEST_ANGLE / 4 / np.maximum(np.linalg.norm(moves, axis=1), WIDEST_ANGLE / 4)[:, None]

    # A linear model can overshoot where the front turns sharply.
    error = np.linalg.norm(locate(normalized(directions + moves))[0] - positions - shifts, axis=1)
    moves[error > np.linalg.norm(shifts, axis=1)] = 0
    while True:
        moved = normalized(directions + moves)
        folded = cells[~_upright(moved, cells)]
        if not moves[folded].any():
            return moved
        moves[folded] = 0
