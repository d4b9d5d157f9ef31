"""Meshes of directions that are well shaped not on the unit sphere, but on the front.

The mesh follows the front as it grows, so that it is never far from well shaped. At each stage
long edges are halved, edges are flipped until the triangles are Delaunay on the front, and each
vertex moves toward the middle of its neighbours. No step may fold the mesh of directions.
"""

from collections.abc import Callable

import numpy as np

from stages.baseline.sphere.directions import hull_cells, normalized, spread, tangents
from stages.problem.arrays import Array, Indices, Mask

Locate = Callable[[Array], tuple[Array, Mask]]
"""Where each direction's ray is drawn on one front, and whether it got that far."""

CIRCLE_SEGMENTS, SPHERE_TRIANGLES, FIRST_VERTICES = 256, 3000, 1000
# A front that tears or folds could take any number of vertices.
MOST_VERTICES = 6000
STAGES, FINAL_ROUNDS = 16, 8
# Edges span at most this angle, so that smaller fronts along the same rays look right too.
WIDEST_ANGLE = 0.3
# Edges are halved down to these angles: the second beside stopped rays, where the front is torn.
NARROWEST_ANGLE, NARROWEST_TORN_ANGLE = 1e-6, 0.04
# An edge may be this much longer than that of an equilateral triangle of the wanted size.
SLACK = 1.4
FLIP_SWEEPS = 6
# A vertex on a ridge stays there: the mean of the unit normals around it is shorter than this.
FLATNESS = 0.95
# An edge is cut at one of the inner ones of these shares of its angle.
ALONG_EDGE = np.array([0, 0.5, 0.35, 0.65, 0.2, 0.8, 0.1, 0.9, 1])
TINY = 1e-150
# No step makes a triangle of directions thinner than this, lest rounding turn it over.
THINNEST = 1e-6


def fitted_circle(front: Callable[[float], Locate]) -> tuple[Array, Indices]:
    """`front` gives the front at a share of the radius."""
    directions, locate = spread(CIRCLE_SEGMENTS, 2), front(1)
    for _ in range(STAGES):
        edges = hull_cells(directions)
        positions, whole = locate(directions)
        size = 2 * _lengths(positions, edges).sum() / CIRCLE_SEGMENTS
        long = _too_long(directions, positions, whole, edges, size)
        if not long.any() or len(directions) > MOST_VERTICES:
            break
        directions = np.concatenate([directions, normalized(directions[edges[long]].sum(axis=1))])
    return directions, hull_cells(directions)


def fitted_sphere(front: Callable[[float], Locate]) -> tuple[Array, Indices]:
    directions = spread(FIRST_VERTICES, 3)
    cells = hull_cells(directions)
    for stage in range(1, STAGES + FINAL_ROUNDS + 1):
        share = min(stage / STAGES, 1)
        locate = front(share)
        positions, whole = locate(directions)
        # Part of the allowance is kept for the later stages.
        if len(directions) < MOST_VERTICES * share and stage < STAGES + FINAL_ROUNDS - 1:
            quads, owners = _quads(cells)
            area = np.linalg.norm(_normals(positions, cells), axis=1).sum() / 2
            size = SLACK * np.sqrt(4 * area / SPHERE_TRIANGLES / np.sqrt(3)) / np.sqrt(share)
            long = _too_long(directions, positions, whole, quads[:, :2], size)
            chosen = _independent(owners, long * (_lengths(positions, quads) + size))
            cells = _split(cells, quads[chosen], owners[chosen], len(directions))
            directions = np.vstack([directions, _middles(locate, directions[quads[chosen, :2]])])
            positions, whole = locate(directions)
        cells = _flipped(directions, positions, cells)
        directions = _smoothed(locate, directions, positions, whole, cells)
    return directions, _flipped(directions, locate(directions)[0], cells)


def _lengths(points: Array, edges: Indices) -> Array:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)


def _normals(points: Array, cells: Indices) -> Array:
    a, b, c = points[cells.T]
    return np.cross(b - a, c - a)


def _upright(directions: Array, cells: Indices) -> Mask:
    areas = np.einsum("ij,ij->i", _normals(directions, cells), directions[cells[:, 0]])
    return (
        areas > THINNEST * (_lengths(directions, cells) + _lengths(directions, cells[:, 1:])) ** 2
    )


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


def _split(cells: Indices, quads: Indices, owners: Indices, first: int) -> Indices:
    """With a vertex in the middle of each quad, numbered from `first`."""
    a, b, c, d = quads.T
    middle = first + np.arange(len(quads))
    fans = [np.stack([*side, middle], axis=1) for side in ((b, c), (c, a), (a, d), (d, b))]
    return np.concatenate([np.delete(cells, owners.ravel(), axis=0), *fans])


def _middles(locate: Locate, ends: Array) -> Array:
    """Between each pair of directions (m, 2, n), the one that halves their edge on the front."""
    if not len(ends):
        return ends[:, 0]
    arcs = normalized(np.column_stack([1 - ALONG_EDGE, ALONG_EDGE]) @ ends)
    positions = locate(arcs.reshape(-1, arcs.shape[-1]))[0].reshape(len(ends), -1, 1, 3)
    longer = np.linalg.norm(positions[:, 1:-1] - positions[:, [0, -1]].swapaxes(1, 2), axis=-1)
    return arcs[np.arange(len(ends)), 1 + longer.max(axis=-1).argmin(axis=1)]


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
    normals = _normals(positions, cells)
    areas = np.linalg.norm(normals, axis=1, keepdims=True) + TINY
    sums = np.zeros((len(directions), 7))
    np.add.at(
        sums, cells, np.hstack([areas * positions[cells].mean(axis=1), normals, areas])[:, None]
    )
    centroids, mean_normals = np.hsplit(sums[:, :-1] / sums[:, -1:], 2)
    shifts = centroids - positions
    free = whole & (np.linalg.norm(mean_normals, axis=1) > FLATNESS)

    basis, step = tangents(directions), NARROWEST_ANGLE
    nearby = locate(normalized(directions[:, None] + step * basis).reshape(-1, 3))[0]
    slopes = (nearby.reshape(-1, 2, 3) - positions[:, None]) / step
    gram = slopes @ slopes.mT
    # Damped, as the front may have collapsed in one direction or in both.
    gram += np.eye(2) * (THINNEST**2 * np.trace(gram, axis1=1, axis2=2) + TINY)[:, None, None]
    moves = (np.linalg.solve(gram, slopes @ shifts[..., None]).mT @ basis)[:, 0] * free[:, None]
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
