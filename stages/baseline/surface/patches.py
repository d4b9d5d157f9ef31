"""Where the source, the boundary data and the metric have features, in a chart's parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy

from stages.baseline.surface.basis import Axes
from stages.baseline.surface.chart import orthogonal_map, parameter_symbols
from stages.baseline.surface.results import Chart
from stages.numerics.boundary_data import data_cells
from stages.numerics.features import Partition, partition
from stages.numerics.regions import with_radius
from stages.problem.arrays import Array, Indices, Mask
from stages.problem.domains import Box, Face
from stages.problem.surfaces import SurfaceProblem

Patches = dict[tuple[Face, ...], Partition]
"""The data's partition where some faces meet; under (), the source's. Constants have none."""


def find_patches(problem: SurfaceProblem) -> Patches:
    """In the chart of the whole domain."""
    formulas: dict[tuple[Face, ...], sympy.Expr | None] = {(): problem.source}
    formulas |= {faces: problem.boundary.written_on(faces) for faces in data_cells(problem)}
    return {
        faces: cube_partition(problem, [formula], faces)
        for faces, formula in formulas.items()
        if formula is not None and formula.free_symbols
    }


def cube_partition(
    problem: SurfaceProblem,
    formulas: Sequence[sympy.Expr],
    faces: tuple[Face, ...] = (),
    heights: tuple[float, float] | None = None,
) -> Partition:
    """The partition where the faces meet. With a range of `heights`, that is one more axis."""
    domain, d = problem.domain, problem.dimension
    if isinstance(domain, Box):
        symbols, origin, sides = problem.coordinates, domain.lower, domain.upper - domain.lower
        corners = np.array([domain.lower, domain.upper], dtype=float)
    else:
        symbols, origin, sides = parameter_symbols(d), np.zeros(d), np.ones(d)
        position, *_ = orthogonal_map(Chart(domain, (False,) * d), symbols)
        radius = domain.inner_radius + (domain.radius - domain.inner_radius) * symbols[0]
        formulas = [with_radius(f, problem.coordinates, domain.center, radius) for f in formulas]
        formulas = [f.xreplace(dict(zip(problem.coordinates, position))) for f in formulas]
        corners = np.array([origin, sides])
    for axis, side in faces:
        corners[:, axis] = corners[side, axis]
    if heights is not None:
        symbols, corners = (*symbols, problem.density.height), np.column_stack([corners, heights])
        origin, sides = np.append(origin, 0), np.append(sides, 1)
    cells = partition(symbols, formulas, *corners)
    lower, upper = ((corner - origin) / sides for corner in (cells.lower, cells.upper))
    return replace(cells, lower=lower, upper=upper)


def folded(cells: Partition, chart: Chart) -> Partition:
    """The cells in the lower half of each mirrored axis, in that half's parameters."""
    axes = np.flatnonzero(chart.mirrored)
    kept = selected(cells, np.flatnonzero((cells.lower[:, axes] < 1 / 2).all(axis=1)))
    for corner in (kept.lower, kept.upper):
        corner[:, axes] = np.minimum(2 * corner[:, axes], 1)
    return kept


def selected(cells: Partition, chosen: Mask | Indices) -> Partition:
    return Partition(**{name: part[chosen] for name, part in vars(cells).items()})


@dataclass(frozen=True)
class Pieces:
    """Boxes cut at a grid's knots: each piece's box, its cell in the grid (k, d), its corners."""

    parents: Indices
    places: Indices
    lower: Array
    upper: Array


def overlay(lower: Array, upper: Array, axes: Axes, along: Sequence[int]) -> Pieces:
    """The boxes cut at the knots of the axes `along`."""
    parents: Indices = np.arange(len(lower))
    places = np.zeros((len(lower), len(axes)), dtype=int)
    for index in along:
        axis = axes[index]
        first, last = axis.spanned(lower[:, index], upper[:, index])
        counts = last - first + 1
        parent = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(parent)) - (counts.cumsum() - counts - first)[parent]
        parents, places = parents[parent], places[parent]
        lower, upper = lower[parent], upper[parent]
        places[:, index] = place
        lower[:, index] = np.maximum(lower[:, index], axis.breaks[place])
        upper[:, index] = np.minimum(upper[:, index], axis.breaks[place + 1])
    return Pieces(parents, places, lower, upper)


def grid_widths(axes: Axes, points: Array) -> Array:
    """The sides (k, d) of the grid's cells that hold the points."""
    return np.stack([np.diff(a.breaks)[a.cell_of(t)] for a, t in zip(axes, points.T)], axis=-1)
