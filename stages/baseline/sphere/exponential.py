"""The exponential map at a sphere's centre, and what its Jacobi fields say of the front.

Directions are unit vectors (m, n) in a g-orthonormal frame at the centre.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stages.baseline.rays.results import Traces
from stages.baseline.rays.tracer import trace
from stages.baseline.sphere.directions import normalized, tangents
from stages.baseline.sphere.results import Event, Fault
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array, Mask
from stages.problem.errors import InputError
from stages.problem.geodesics import Metric

# Rays × radii examined at once: a few tens of megabytes even in six dimensions.
SAMPLES_PER_CHUNK = 50_000
# A sphere takes thousands of rays, so each gets fewer steps than a single geodesic would.
STEP_BUDGET = 20_000


class ExponentialMap:
    """Unit-speed geodesics from `center`."""

    def __init__(self, metric: Metric, center: Array, tolerance: float) -> None:
        self.metric, self.center, self.tolerance = metric, center, tolerance
        self.dimension = metric.dimension
        self.components = compile_formulas(metric.coordinates, metric.matrix)
        try:
            self.coframe = np.linalg.cholesky(self.components(center), upper=True)
        except np.linalg.LinAlgError:
            cause = "a sphere needs a metric that is positive definite at its centre"
            raise InputError("sphere.center", cause) from None
        self.frame = np.linalg.inv(self.coframe)

    @cached_property
    def derivatives(self) -> Callable[[Array], Array]:
        """∂ₖgᵢⱼ at points, indexed (…, k, i, j)."""
        matrix, coordinates = self.metric.matrix, self.metric.coordinates
        return compile_formulas(coordinates, [matrix.diff(x).tolist() for x in coordinates])

    def from_chart(self, vectors: Array) -> Array:
        """The directions of vectors given in coordinates."""
        return normalized(vectors @ self.coframe.T)

    def to_chart(self, directions: Array) -> Array:
        return normalized(directions @ self.frame.T)

    def trace(self, directions: Array, radii: Array, jacobi: bool = False) -> Traces:
        """The rays at ascending `radii`, (k,) or (m, k); with `jacobi`, along `tangents` too."""
        variations = None
        if jacobi:
            turns = tangents(directions) @ self.frame.T
            variations = np.concatenate([np.zeros_like(turns), turns], axis=-1)
        velocities = directions @ self.frame.T
        return trace(
            self.metric,
            self.center,
            velocities,
            radii,
            self.tolerance,
            variations,
            budget=STEP_BUDGET,
        )

    def event(self, fault: Fault, direction: Array, radius: float) -> Event:
        point = self.trace(direction[None], np.array([radius])).ends[0]
        return Event(fault, radius, direction, point)

    def with_tolerance(self, tolerance: float) -> "ExponentialMap":
        return ExponentialMap(self.metric, self.center, tolerance)

    def chunks(self, rays: int, radii: int) -> list[slice]:
        size = max(SAMPLES_PER_CHUNK // radii, 1)
        return [slice(start, start + size) for start in range(0, rays, size)]

    def points(self, directions: Array, radii: Array) -> Array:
        """The rays' points (m, k, n): NaN past a stop."""
        radii = np.broadcast_to(radii, (len(directions), radii.shape[-1]))
        points = np.empty((*radii.shape, self.dimension))
        for chunk in self.chunks(*radii.shape):
            traces = self.trace(directions[chunk], radii[chunk])
            points[chunk] = np.where(
                arrived(traces, radii[chunk])[..., None], traces.points, np.nan
            )
        return points

    def density(self, traces: Traces) -> Array:
        """The front's area for each unit of solid angle, √g det[v, J]: negative once it folds."""
        with np.errstate(all="ignore"):
            volume_form = np.sqrt(np.linalg.det(self.components(traces.points)))
            return volume_form * np.linalg.det(differential(traces))

    def least_curvature(self, traces: Traces) -> Array:
        """The front's smallest principal curvature, which falls to −∞ at a conjugate point."""
        g = self.components(traces.points)
        g_rate = np.einsum("...k,...kij->...ij", traces.velocities, self.derivatives(traces.points))
        with np.errstate(all="ignore"):
            fields, rates = _orthonormalized(g, traces.fields, traces.field_rates)
            shape = (rates @ g + fields @ g_rate / 2) @ fields.mT
        shape[~np.isfinite(shape)] = 0
        return np.linalg.eigvalsh(shape + shape.mT)[..., 0] / 2


def arrived(traces: Traces, radii: Array) -> Mask:
    return traces.taus >= radii


def differential(traces: Traces) -> Array:
    """The rows ∂x/∂τ and ∂x/∂angle, for each of the direction's `tangents`: (m, k, n, n)."""
    return np.concatenate([traces.velocities[..., None, :], traces.fields], axis=-2)


def _orthonormalized(g: Array, fields: Array, rates: Array) -> tuple[Array, Array]:
    """Gram–Schmidt in g on the fields, with the same combinations of their rates."""
    both = np.stack([fields, rates])
    for row in range(fields.shape[-2]):
        current, later = both[..., row, None, :], both[..., row + 1 :, :]
        lowered = current[0] @ g
        length = np.sqrt(lowered @ current[0].mT)
        current /= length
        later -= (later[0] @ lowered.mT / length) * current
    return both[0], both[1]
