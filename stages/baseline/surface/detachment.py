"""Telling a surface that has left its wall from one that is merely steep.

Where no graph attains the data, the least-area surface runs up the wall itself before it turns
inward. By Serrin's condition it can do so only where the source exceeds the wall's mean curvature,
by some κ > 0, and it then curves away like a cylinder: at depth s it has risen by gap + √(2s/κ).
A grid that holds the data by force shows the gap in its first cells. A steep surface or a jump in
the data may look the same on one grid, but their gaps shrink with the cells, and a true one stays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from stages.baseline.surface.basis import Axes, contract, outer
from stages.baseline.surface.chart import Pullback
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.domains import Box, Face
from stages.problem.surfaces import SurfaceProblem

# A gap is real if it keeps this share of its area while the first cells shrink so many times.
# That of a jump in the data would shrink as they do.
_PERSISTENCE = 0.8
_SHRINKAGE = 6.0
# A gap may be spread over many cells if they are tiny, so it is sought no closer to the wall than
# this depth, which falls from grid to grid.
_FIRST_DEPTH = 1e-2

WallShape = Callable[[Array], Array]
"""From (x, u) to the source, the wall's mean curvature, and the metric's factor in √(2s/κ)."""


@dataclass(frozen=True)
class Gap:
    """How far a surface stands off one wall's data, judged at the parameter distance `depth`."""

    face: Face
    depth: float
    mean: float
    largest: float
    place: Array


def wall_shapes(problem: SurfaceProblem) -> dict[Face, WallShape]:
    """For each wall that a surface could leave."""
    domain, density = problem.domain, problem.density
    variables = (*problem.coordinates, density.height)
    free_film = problem.source.is_zero and not density.ambient.free_symbols
    shapes = {}
    for face in domain.faces:
        axis, side = face
        if free_film and (side or isinstance(domain, Box)):  # Convex walls hold a minimal surface.
            continue
        if isinstance(domain, Box):
            level = variables[axis]
        else:
            level = sympy.sqrt(sum((x - c) ** 2 for x, c in zip(variables, domain.center)))
        outward = sympy.Matrix([(2 * side - 1) * level.diff(x) for x in variables])
        flux = density.form * outward
        length = sympy.sqrt(outward.dot(flux))
        curvature = sum((part / length).diff(x) for part, x in zip(flux, variables))
        factor = density.ambient[-1, -1] * length
        formulas = [problem.source, curvature / density.volume, factor / density.volume]
        shapes[face] = compile_formulas(variables, formulas)
    return shapes


def measure_gap(
    pullback: Pullback, axes: Axes, heights: Array, face: Face, shape: WallShape, level: int
) -> Gap:
    """`heights` are the spline's coefficients, offset included."""
    index, side = face
    two_cells = abs(side - axes[index].breaks[-3 if side else 2])
    depth = float(np.clip(two_cells, _FIRST_DEPTH / _SHRINKAGE ** (1.1 * level), 1 / 4))
    nodes = [axis.rule[0] for axis in axes]
    nodes[index] = np.abs(side - depth * np.array([0, 1, 4]))
    profile = contract([axis.basis(t) for axis, t in zip(axes, nodes)], heights)
    wall, near, far = np.moveaxis(profile, index, 0)
    points, inner, _ = np.moveaxis(pullback.points(nodes), index, 0)
    halfway = np.concatenate([points, (wall + near)[..., None] / 2], axis=-1)
    source, curvature, factor = np.moveaxis(shape(halfway), -1, 0)
    excess = np.maximum(np.sign(near - wall) * source - curvature, 0)
    cylinder = np.sqrt(2 * np.linalg.norm(inner - points, axis=-1) / (excess * factor))
    # A square root rises as much from s to 4s as from 0 to s. That holds along a sloping wire too,
    # where the cylinder lies askew; the cylinder guards against a layer too thin for the grid.
    gaps = np.fmax(np.abs(near - wall) - np.maximum(cylinder, np.abs(far - near)), 0)
    weights = outer([axis.rule[1] for axis in axes if axis is not axes[index]])
    place = points.reshape(-1, len(axes))[gaps.argmax()]
    return Gap(face, depth, float((weights * gaps).sum()), float(gaps.max()), place)


def has_persisted(gap: Gap, earlier: Sequence[Gap]) -> bool:
    """Whether the gap was already there, and about as large, on a much coarser grid."""
    coarser = [g for g in earlier if g.face == gap.face and g.depth >= _SHRINKAGE * gap.depth]
    return bool(coarser) and gap.mean >= _PERSISTENCE * coarser[-1].mean > 0
