"""What is known of a geodesic sphere: its measures, and the rays from which it is drawn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from stages.problem.arrays import Array, Indices

Fault = Literal["left_domain", "past_conjugate", "singular", "overlapping", "unresolved"]

TIE = 1e-6
"""Events whose radii differ by less than this share happen at once."""


@dataclass(frozen=True)
class Event:
    """The front stops being a metric sphere at `radius`, at `point` of the chart.

    `direction` is that of the ray which gets there, in the orthonormal frame at the centre.
    """

    fault: Fault
    radius: float
    direction: Array
    point: Array


@dataclass(frozen=True)
class Integrals:
    """Rows of (·, area, volume, area error, volume error).

    The first column is the number of directions in `refinement`, and the radius in `profile`.
    `converged` says whether every narrow feature was resolved, and the errors met their target,
    within the budget of rays.
    """

    refinement: Array
    profile: Array
    converged: bool


@dataclass(frozen=True)
class Measures:
    """`first` is the earliest event and `conjugate` the earliest conjugate point, if within R.

    The `integrals` end at R or, after an event, just short of it. The `guards` are radii around
    the metric's narrow features, at which rays are worth examining. A `smooth` front has met no
    such feature and no event, so it may be interpolated.
    """

    first: Event | None
    conjugate: Event | None
    integrals: Integrals | None
    guards: Array
    smooth: bool

    @property
    def ball_radius(self) -> float:
        """How far the front is known to be the metric sphere, and its rays are well behaved."""
        return 0.0 if self.integrals is None else float(self.integrals.profile[-1, 0])


@dataclass(frozen=True)
class Grid:
    """Unit vectors (m, n) of the chart's Euclidean norm, joined into outward `cells`.

    Cells are segments in 2D and triangles otherwise: above 3D the directions span three axes.
    """

    directions: Array
    cells: Indices


@dataclass(frozen=True)
class Fronts:
    """Where m unit-speed rays are at k `radii`: `points` (m, k, n), `area_density` (m, k).

    A ray with a `status` other than 0 stays at the point where it stopped, at τ = `reached`, and
    its density is NaN from there on.
    """

    radii: Array
    points: Array
    area_density: Array
    status: Indices
    reached: Array


@dataclass(frozen=True)
class Layers:
    """Fronts at many radii, on a grid coarse enough for that."""

    grid: Grid
    fronts: Fronts


@dataclass(frozen=True)
class Locus:
    """Each direction's first conjugate point (m, n) and its radius: NaN where there is none."""

    cells: Indices
    points: Array
    radii: Array


@dataclass(frozen=True)
class DistanceSamples:
    """Half the squared distance from the centre, to second order, at m points of a ball.

    The Taylor series at a point holds for steps δ of the chart with |trust δ| ≤ 1.
    """

    radius: float
    points: Array
    values: Array
    gradients: Array
    hessians: Array
    trust: Array

    def __call__(self, points: Array) -> Array:
        """The distance of points (m, n) from the centre; NaN outside the ball."""
        # Nearness is measured with the ball made round, whatever the coordinates' units.
        rounding = np.linalg.inv(np.linalg.cholesky(np.corrcoef(self.points.T))).T
        rounding /= self.points.std(axis=0)[:, None]
        nearest = KDTree(self.points @ rounding).query(points @ rounding, eps=0.5)[1]
        steps = (points - self.points[nearest])[..., None]
        slopes = self.gradients[nearest, None] + steps.mT @ self.hessians[nearest] / 2
        distances = np.sqrt(2 * np.maximum(self.values[nearest] + (slopes @ steps)[:, 0, 0], 0))
        trusted = np.linalg.norm((self.trust[nearest] @ steps)[..., 0], axis=1) <= 1
        return np.where(trusted & (distances <= self.radius), distances, np.nan)
