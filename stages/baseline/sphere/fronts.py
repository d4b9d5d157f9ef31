"""The rays from which the sphere, its growth, the ball and the conjugate locus are drawn."""

import numpy as np

from stages.baseline.sphere.conjugate import conjugate_radii, resolving_radii
from stages.baseline.sphere.directions import hull_cells, spread
from stages.baseline.sphere.exponential import ExponentialMap, arrived
from stages.baseline.sphere.grids import (
    padded,
    polar_directions,
    polar_grid,
    polar_indices,
    thinned,
)
from stages.baseline.sphere.interpolation import interpolated
from stages.baseline.sphere.results import Fronts, Grid, Layers, Locus, Measures
from stages.problem.arrays import Array, Indices
from stages.problem.geodesics import Metric, Sphere

# Interpolated vertices are within this multiple of the tolerance: 1e-9 by default.
INTERPOLATION_FACTOR = 1000
LAYERS, LAYER_DIRECTIONS = 24, 2500
BALL_LAYERS, BALL_DIRECTIONS = 10, {2: 256, 3: 1000}
# Cusps are sharp, so the locus gets more directions than a sphere would need.
LOCUS_DIRECTIONS = {2: 1024, 3: 3000}


def trace_grid(metric: Metric, sphere: Sphere, tolerance: float, grid: Grid) -> Fronts:
    rays = ExponentialMap(metric, sphere.center, tolerance)
    return _fronts(rays, grid.directions, np.array([sphere.radius]))


def trace_block(
    metric: Metric,
    sphere: Sphere,
    tolerance: float,
    measures: Measures | None,
    counts: tuple[int, ...],
    start: int,
    stop: int,
) -> Fronts:
    """The front at the vertices from `start` to `stop` of the polar grid with these `counts`."""
    rays = ExponentialMap(metric, sphere.center, tolerance)
    radii = np.array([sphere.radius])
    rings, columns = polar_indices(counts, start, stop)

    def traced(rings: Array | Indices, columns: Array | Indices) -> Fronts:
        return _fronts(rays, polar_directions(counts, rings, columns, metric.dimension), radii)

    def sample(rings: Array | Indices, columns: Array | Indices) -> Array:
        fronts = traced(rings, columns)
        return np.hstack([fronts.points[:, 0] - sphere.center, fronts.area_density])

    values = None
    if measures and measures.smooth:
        values = interpolated(sample, rings, columns, counts[-1], INTERPOLATION_FACTOR * tolerance)
    if values is None:
        return traced(rings, columns)
    points, status = sphere.center + values[:, None, :-1], np.zeros_like(rings)
    return Fronts(radii, points, values[:, -1:], status, np.full(len(rings), sphere.radius))


def trace_layers(
    metric: Metric, sphere: Sphere, tolerance: float, grid: Grid | tuple[int, ...]
) -> Layers:
    """Fronts at even steps of the radius, on a grid or on a thinned polar one of these counts."""
    if not isinstance(grid, Grid):
        grid = polar_grid(thinned(grid, LAYER_DIRECTIONS), metric.dimension)
    rays = ExponentialMap(metric, sphere.center, tolerance)
    return Layers(
        grid, _fronts(rays, grid.directions, np.linspace(0, sphere.radius, LAYERS + 1)[1:])
    )


def trace_ball(
    metric: Metric, sphere: Sphere, tolerance: float, measures: Measures, grid: Grid | None
) -> Layers | None:
    """Fronts as far as their radius is the distance from the centre."""
    if not (radius := measures.ball_radius):
        return None
    rays = ExponentialMap(metric, sphere.center, tolerance)
    if grid is None:
        directions = spread(BALL_DIRECTIONS[metric.dimension], metric.dimension)
        grid = Grid(rays.to_chart(directions), hull_cells(directions))
    return Layers(grid, _fronts(rays, grid.directions, np.linspace(0, radius, BALL_LAYERS + 1)[1:]))


def trace_locus(
    metric: Metric, sphere: Sphere, tolerance: float, measures: Measures
) -> Locus | None:
    """The conjugate points within the radius. The last is the nearest, and belongs to no cell."""
    if measures.conjugate is None:
        return None
    rays = ExponentialMap(metric, sphere.center, tolerance)
    drawn = min(metric.dimension, 3)
    even = spread(LOCUS_DIRECTIONS[drawn], drawn)
    directions = padded(even, metric.dimension)
    radii = conjugate_radii(
        rays, directions, resolving_radii(rays, directions, sphere.radius, measures.guards)
    )
    within = radii <= sphere.radius * (1 + INTERPOLATION_FACTOR * tolerance)
    points = np.full(directions.shape, np.nan)
    points[within] = rays.points(directions[within], radii[within, None])[:, 0]
    radii = np.append(np.where(within, radii, np.nan), measures.conjugate.radius)
    return Locus(hull_cells(even), np.vstack([points, measures.conjugate.point]), radii)


def _fronts(rays: ExponentialMap, vectors: Array, radii: Array) -> Fronts:
    """Along the `vectors` of the chart, scaled to unit speed."""
    parts = []
    for chunk in rays.chunks(len(vectors), len(radii)):
        traces = rays.trace(rays.from_chart(vectors[chunk]), radii, jacobi=True)
        density = rays.density(traces) / radii ** (rays.dimension - 1)
        density[~arrived(traces, radii)] = np.nan
        parts.append((traces.points, density, traces.status, traces.reached))
    return Fronts(radii, *map(np.concatenate, zip(*parts)))
