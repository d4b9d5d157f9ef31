"""How well the observations determine each unknown, from the misfit and its Jacobian."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from stages.pinn.fit.calibration import DEPENDENT, Estimate, Scope, pressed
from stages.pinn.fit.results import FitStatus, Fitted
from stages.pinn.results import History, join
from stages.problem.arrays import Array, Mask
from stages.problem.fitting import Observations

_OWN_FREEDOM = 3  # With fewer degrees of freedom, a column takes the noise of all together.
_SIGNIFICANT = 3  # Standard deviations from zero at which even an unexpected value counts.
_INVOLVED = 1e-4  # An unknown with this share in a combination that changes nothing is free too.
# Noise makes neighbours' misfits differ by twice its variance, give or take 1.4/√m of that. A
# misfit four such deviations smoother, and at least twice as smooth, is no noise.
_SMOOTH, _SMOOTH_DEVIATIONS = 0.5, 5.6
# A misfit is judged only if it is this many times the solver's own error, and this share of the
# spread: observations that were computed have a small smooth error of their own.
_CLEAR, _NEGLIGIBLE = 10, 1e-6
_ROUNDING = 1e-13  # As a share of the spread: what no estimate of a solver's error can see.


@dataclass(frozen=True)
class Linearisation:
    """`step` is the last Gauss–Newton correction, and `misses` (m, c) what it leaves.

    `noise` (c,) is NaN if nothing is left to measure it by. The `free` unknowns can change together
    without moving any observation.
    """

    step: Array
    misses: Array
    noise: Array
    std: Array
    free: Mask
    bounded: Mask


def linearisation(estimate: Estimate, scope: Scope, units: Array) -> Linearisation:
    """The standard deviations hold whatever `units` weigh the columns, and include the solver's."""
    misses, (derivatives, error) = estimate.prediction.misses, estimate.prediction.response
    (m, c), residuals = misses.shape, (misses / units).ravel()
    jacobian = (derivatives / units[:, None] * ~scope.blind(derivatives)).reshape(m * c, -1)
    norms = np.linalg.norm(jacobian, axis=0)
    norms[norms == 0] = 1
    left, singular, right = np.linalg.svd(jacobian / norms, full_matrices=False)
    left, singular, right = (x[..., singular > DEPENDENT] for x in (left, singular, right.T))
    inverse = (right / singular) @ left.T / norms[:, None]
    bounded = pressed(scope, estimate.values, residuals @ jacobian)
    step = -np.linalg.lstsq(jacobian / norms * ~bounded, residuals, DEPENDENT)[0] / norms
    step = np.clip(estimate.values + estimate.settled * step, *scope.bounds) - estimate.values
    misses = misses + derivatives @ step
    noise = _noise(misses / units, leverage=(left**2).reshape(m, c, -1).sum(axis=(0, 2)))
    # The solver's error may be the same in every row, so it doesn't average out.
    error = error + _ROUNDING * scope.spreads
    variance = (inverse**2).reshape(-1, m, c).sum(axis=1) @ (noise**2 + m * (error / units) ** 2)
    free = 1 - (right**2).sum(axis=1) > _INVOLVED**2
    return Linearisation(step, misses, noise * units, np.sqrt(variance), free, bounded)


def conclude(
    estimate: Estimate,
    scope: Scope,
    units: Array,
    observations: Observations,
    seed: int,
    histories: Sequence[History],
) -> Fitted:
    found = linearisation(estimate, scope, units)
    values, names = estimate.values + found.step, [u.symbol.name for u in scope.unknowns]
    undetermined = _undetermined(estimate, found, scope, names)
    floor = _CLEAR * estimate.prediction.response[1] + _NEGLIGIBLE * scope.spreads
    status: FitStatus = "undetermined" if undetermined else "ok"
    if not estimate.settled:
        status = "not_converged"
    elif _systematic(found.misses, observations, floor):
        status = "poor_fit"
    history = join(histories)
    return Fitted(
        status=status,
        values=dict(zip(names, values.tolist())),
        std={
            name: float(std)
            for name, std in zip(names, found.std)
            if name not in undetermined and np.isfinite(std)
        },
        undetermined=undetermined,
        at_bounds=tuple(name for name, bounded in zip(names, found.bounded) if bounded),
        misfit=-found.misses,
        noise=found.noise,
        seed=seed,
        steps=int(history.steps[-1]),
        history=history,
    )


def _noise(residuals: Array, leverage: Array) -> Array:
    """Each column's standard deviation. `leverage` is how many unknowns it has absorbed."""
    squares, freedom = (residuals**2).sum(axis=0), len(residuals) - leverage
    pooled = squares.sum() / freedom.sum() if round(freedom.sum()) else np.nan
    return np.sqrt(np.where(freedom >= _OWN_FREEDOM, squares / freedom, pooled))


def _undetermined(
    estimate: Estimate, found: Linearisation, scope: Scope, names: list[str]
) -> dict[str, str]:
    blind, reasons = scope.blind(estimate.prediction.response[0]), {}
    tangled = [name for name, free in zip(names, found.free & ~blind) if free]
    for index, (name, unknown) in enumerate(zip(names, scope.unknowns)):
        size = max(abs(unknown.guess) or np.inf, abs(estimate.values[index]) / _SIGNIFICANT)
        if blind[index]:
            reasons[name] = "it has no effect on the observations"
        elif name in tangled:
            reasons[name] = f"the observations fix only a combination of {', '.join(tangled)}"
        elif found.std[index] > min(size, (unknown.upper - unknown.lower) / 2):
            reasons[name] = (
                f"the noise leaves it uncertain by {found.std[index]:.2g}, "
                "more than its first guess or the room within its bounds"
            )
    return reasons


def _systematic(misses: Array, observations: Observations, floor: Array) -> bool:
    """Whether some column's misfit varies smoothly from one observation to the nearest other."""
    places, rows = np.unique(observations.inputs, axis=0, return_index=True)
    allowed = min(_SMOOTH, 1 - _SMOOTH_DEVIATIONS / np.sqrt(len(places)))
    if allowed <= 0:
        return False
    places = places / np.where(np.ptp(places, axis=0) > 0, np.ptp(places, axis=0), 1)
    misses = misses[rows]
    nearest = KDTree(places).query(places, [2])[1][:, 0]
    squares = np.mean(misses**2, axis=0)
    smooth = np.mean((misses - misses[nearest]) ** 2, axis=0) < 2 * allowed * squares
    varying = np.ptp(observations.values, axis=0) > 0  # A constant's rounding is no misfit.
    return bool((smooth & varying & (squares > floor**2)).any())
