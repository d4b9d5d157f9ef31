"""The equation linearised about a trained curve: e″ = aₓ e + aᵥ e′ + forcing.

Forced by the curve's own defect, e is its error. Forced by ∂a/∂unknown, or started off zero, e is
its derivative by that unknown or by the start. Each window is solved by Chebyshev collocation.
"""

import sys
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import chebyshev_points
from stages.pinn.geodesic.results import Curve, by_window
from stages.pinn.geodesic.stopping import scan
from stages.problem.arrays import Array
from stages.problem.geodesics import GeodesicProblem, TwoPoints

_ORDER = 60  # Above the features' own resolution, so that their defect is resolved too.
_NODES = chebyshev_points(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, _ORDER - 1))
_S = np.append(_NODES, 1.0)
# From values at the nodes to their first and second integrals, at the nodes and at s = 1.
_ONCE, _TWICE = (
    chebyshev.chebval(2 * _S - 1, chebyshev.chebint(_TO_SERIES, times, lbnd=-1, scl=0.5)).T
    for times in (1, 2)
)
_FLOOR = 1e-3  # A curve that hardly moves is given this share of its size as its range.


@dataclass(frozen=True)
class Response:
    """`fields` (windows, nodes, n, columns) holds e at the nodes between the `knots`.

    The columns answer to a unit change in each start component, velocity component and unknown,
    and last to the defect. `variance` (windows, nodes, n) is what rounding at the knots adds.
    """

    knots: Array
    fields: Array
    variance: Array

    def __call__(self, taus: Array) -> Array:
        """(m, n, columns)."""
        values = np.empty((len(taus), *self.fields.shape[2:]))
        for window, rows, s in by_window(self.knots, taus):
            weights = chebyshev.chebvander(2 * s - 1, _ORDER - 1) @ _TO_SERIES
            values[rows] = np.tensordot(weights, self.fields[window], axes=1)
        return values


def respond(equation: Equation, curve: Curve) -> Response:
    n = curve.origins.shape[1]
    knots = np.append(curve.knots[:-1], curve.tau)
    columns = 2 * n + len(equation.values) + 1
    carried, covariance = np.eye(columns), np.zeros((2 * n, 2 * n))
    fields, variances = [], []
    for window, (length, whole) in enumerate(zip(np.diff(knots), np.diff(curve.knots))):
        jet = curve.jet(window, _NODES * length / whole) / whole ** np.arange(3)[:, None, None]
        inside, across = _window_response(*equation.defect(jet), length)
        rounding = sys.float_info.epsilon * abs(jet[:2]).max(axis=1).ravel()
        covariance += np.diag(rounding**2)
        fields.append(inside @ carried)
        variances.append(((inside[..., : 2 * n] @ covariance) * inside[..., : 2 * n]).sum(axis=-1))
        carried[: 2 * n] = across @ carried
        covariance = across[:, : 2 * n] @ covariance @ across[:, : 2 * n].T
    return Response(knots, np.stack(fields), np.stack(variances))


def estimate_error(
    equation: Equation, curve: Curve, problem: GeodesicProblem
) -> tuple[float, float]:
    """The curve's RMS error, and that as a share of its range."""
    response, n = respond(equation, curve), len(problem.start)
    points = curve(np.linspace(0, curve.tau, _ORDER * len(curve.knots)))
    causes = np.zeros(response.fields.shape[-1])
    causes[:n], causes[-1] = points[0] - problem.start, 1.0
    if isinstance(problem, TwoPoints):
        at_end = response(np.array([curve.tau]))[0]
        miss = unwound(points[-1] - problem.end, equation.metric.periods) - at_end @ causes
        causes[n : 2 * n] = _least_squares(at_end[:, n : 2 * n], miss)
    else:
        causes[n : 2 * n] = curve.velocity - problem.velocity
    squares = ((response.fields @ causes) ** 2 + abs(response.variance)).mean(axis=-1)
    mean = np.diff(response.knots) @ squares @ _ONCE[-1] / curve.tau
    error = float(np.sqrt(mean)) if mean >= 0 else np.inf
    if len(curve.heads) == 1:  # Marching has examined each window of a longer curve.
        error += float(scan(equation, curve).hidden.max())
    return error, error / (spread(points).max() or 1.0)


def spread(points: Array) -> Array:
    """Each coordinate's range over points (m, n), with a floor."""
    return np.maximum(np.ptp(points, axis=0), _FLOOR * abs(points).max(axis=0))


def unwound(differences: Array, periods: tuple[float | None, ...]) -> Array:
    """Differences of points (…, n), less the nearest whole periods."""
    lengths = np.array([period or 0.0 for period in periods])
    return differences - lengths * np.round(differences / np.where(lengths, lengths, np.inf))


def _window_response(defect: Array, derivatives: Array, length: float) -> tuple[Array, Array]:
    """e at the nodes (nodes, n, columns), and (e, e′) at the window's end (2n, columns)."""
    m, n = defect.shape
    once, twice = length * _ONCE, length**2 * _TWICE
    by_x, by_v = derivatives[..., :n], derivatives[..., n : 2 * n]
    forcing = np.concatenate([derivatives, defect[..., None]], axis=-1)
    forcing[..., n : 2 * n] += by_x * (length * _NODES)[:, None, None]
    coupling = (
        by_x[:, :, None] * twice[:m, None, :, None] + by_v[:, :, None] * once[:m, None, :, None]
    )
    bends = np.full((m * n, forcing.shape[-1]), np.nan)
    with suppress(np.linalg.LinAlgError):
        system = np.eye(m * n) - coupling.reshape(m * n, m * n)
        bends = np.linalg.solve(system, forcing.reshape(m * n, -1))
    bends = bends.reshape(m, n, -1)
    position, velocity = np.split(np.eye(2 * n, bends.shape[-1]), 2)
    fields = position + velocity * (length * _S)[:, None, None] + np.tensordot(twice, bends, axes=1)
    return fields[:m], np.concatenate([fields[m], velocity + np.tensordot(once[m], bends, axes=1)])


def _least_squares(matrix: Array, side: Array) -> Array:
    """Between conjugate points the matrix is singular, and any of the solutions will do."""
    if not np.isfinite(matrix).all():
        return np.full(len(side), np.nan)
    return np.linalg.lstsq(matrix, side)[0].astype(float)
