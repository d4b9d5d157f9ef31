"""Traced rays, and a geodesic that can be evaluated at any τ."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import ArrayLike

from stages.problem.arrays import Array, Indices


class Status(IntEnum):
    """Why a ray ends where it does; the number is the meshes' `status`."""

    OK = 0
    LEFT_DOMAIN = 1
    SINGULAR = 2  # The metric degenerates, or the ray blows up, at a finite τ.
    UNRESOLVED = 3  # The budget of steps or double precision ran out first.

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Traces:
    """m rays at k values of τ each. Past its stop, a ray's last τ and state are repeated.

    `taus` is (m, k); `points` and `velocities` are (m, k, n). For c Jacobi fields J, `fields` is
    (m, k, c, n) and `field_rates` holds the plain coordinate derivatives dJ/dτ.
    `status` (m,) holds Status codes, and `steps` (m,) counts the steps attempted.
    """

    taus: Array
    points: Array
    velocities: Array
    fields: Array
    field_rates: Array
    status: Indices
    steps: Indices

    @property
    def reached(self) -> Array:
        return self.taus[:, -1]

    @property
    def ends(self) -> Array:
        return self.points[:, -1]


@dataclass(frozen=True)
class Fan:
    """Rays to be drawn, with for each its label s, its kind, its drift of g(v, v) and its error."""

    labels: Array
    traces: Traces
    kinds: tuple[str, ...]
    drift: Array
    error_estimate: Array


@dataclass(frozen=True)
class Connections:
    """The geodesics found between two points, the shortest first.

    Their `velocities` (m, n) at the start lead, at τ = 1, to `ends` (m, n), which differ by periods.
    """

    velocities: Array
    ends: Array
    lengths: Array


@dataclass(frozen=True)
class Geodesic:
    """One geodesic, for τ from 0 to `tau`. With the status "not_found" it is only its start.

    `kind` is "timelike", "null", "spacelike" or, in a definite metric, "riemannian". `length` is
    √|g(v, v)| τ. `error_estimate` is the coordinates' RMS error as a share of their range.
    Between two `knots` the curve is a Chebyshev series; `series` is (pieces, terms, n).
    """

    status: str
    reason: str
    tau: float
    start: Array
    velocity: Array
    end: Array
    kind: str
    length: float
    drift: float
    error_estimate: float
    knots: Array
    series: Array
    connections: Connections | None = None

    def __call__(self, tau: ArrayLike) -> Array:
        """The points (…, n) at these τ (…); NaN for a τ that the geodesic doesn't reach."""
        tau = np.asarray(tau, dtype=float)
        within = np.clip(tau, 0, self.knots[-1])
        piece = np.clip(np.searchsorted(self.knots, within) - 1, 0, len(self.series) - 1)
        local = 2 * (within - self.knots[piece]) / np.diff(self.knots)[piece] - 1
        basis = chebvander(local, self.series.shape[1] - 1).reshape(*tau.shape, -1)
        points = np.einsum("...k,...kn->...n", basis, self.series[piece])
        return np.where(((tau >= 0) & (tau <= self.tau))[..., None], points, np.nan)
