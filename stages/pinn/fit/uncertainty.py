"""How well the observations determine each unknown, from the misfit and its Jacobian."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from stages.pinn.fit.calibration import DEPENDENT, Estimate, Scope, pressed
from stages.problem.arrays import Array, Mask

COVERED = 3
"""This many `std` hold the truth as often as this many standard deviations of a Gaussian do."""
_OWN_FREEDOM = 0.9  # A column's noise is measured by one spare observation or more, to rounding.
_INVOLVED = 1e-4  # An unknown with this share in a combination that changes nothing is free too.
_ROUNDING = 1e-13  # As a share of the spread: what no estimate of a solver's error can see.


@dataclass(frozen=True)
class LinearModel:
    """The `misses` (m, c) and their `derivatives` (m, c, k), both zero where they don't count.

    They stand for `counts` (c,) observations. `error` (c,) is the solver's own.
    """

    misses: Array
    derivatives: Array
    counts: Array
    error: Array


@dataclass(frozen=True)
class Linearisation:
    """`step` (k,) is the last Gauss–Newton correction, and `beyond` what the bounds kept it from.

    `noise` (c,) is NaN if nothing is left to measure it by, and so is every `std` that needs it.
    `influence` (c, k, k) is the unknowns' covariance under unit noise in each column alone.
    `uneven` (k,) is the factor by which noise of uneven size raises a variance. The `free` unknowns
    can change together without moving any observation.
    """

    step: Array
    beyond: Array
    noise: Array
    std: Array
    influence: Array
    uneven: Array
    free: Mask
    blind: Mask
    bounded: Mask


def linearisation(
    model: LinearModel, estimate: Estimate, scope: Scope, units: Array, uneven: Array | None = None
) -> Linearisation:
    """The standard deviations hold whatever `units` weigh the columns, and include the solver's.

    `uneven` is measured unless it is given, which it must be if the rows are only a summary.
    """
    (m, c), residuals = model.misses.shape, (model.misses / units).ravel()
    blind = scope.blind(model.derivatives)
    jacobian = (model.derivatives / units[:, None] * ~blind).reshape(m * c, -1)
    norms = np.linalg.norm(jacobian, axis=0)
    norms[norms == 0] = 1
    left, singular, right = np.linalg.svd(jacobian / norms, full_matrices=False)
    left, singular, right = (x[..., singular > DEPENDENT] for x in (left, singular, right.T))
    inverse = (right / singular) @ left.T / norms[:, None]
    bounded = pressed(scope, estimate.values, residuals @ jacobian)
    step = -np.linalg.lstsq(jacobian / norms * ~bounded, residuals, DEPENDENT)[0] / norms
    step = np.clip(estimate.values + estimate.settled * step, *scope.bounds) - estimate.values
    unbounded = -inverse @ residuals if estimate.settled else step
    misses = model.misses + model.derivatives @ unbounded
    leverage = (left**2).sum(axis=1).reshape(m, c)
    freedom = model.counts - leverage.sum(axis=0)
    noise = np.sqrt(np.where(freedom >= _OWN_FREEDOM, (misses**2).sum(axis=0) / freedom, np.nan))
    gains = inverse.reshape(-1, m, c) / units
    influence = np.einsum("imc,jmc->cij", gains, gains)
    weights = (gains**2).sum(axis=1)
    if uneven is None:  # White's sandwich estimate, over the plain one.
        own = np.nansum(gains**2 * misses**2 / (1 - leverage).clip(DEPENDENT), axis=(1, 2))
        uneven = np.fmax(own / (weights @ np.nan_to_num(noise) ** 2), 1.0).clip(max=m)
    # The solver's error may be the same in every row, so it doesn't average out.
    error = model.error + _ROUNDING * scope.spreads
    variance = uneven * _from_noise(weights, noise, freedom, units)
    std = np.sqrt(variance + weights @ (model.counts * error**2) + (unbounded - step) ** 2)
    free = 1 - (right**2).sum(axis=1) > _INVOLVED**2
    return Linearisation(
        step, unbounded - step, noise, std, influence, uneven, free, blind, bounded
    )


def _from_noise(weights: Array, noise: Array, freedom: Array, units: Array) -> Array:
    """The variances (k,), with each column's share widened by Student's t for its `freedom`."""
    widened = noise * stdtrit(freedom, ndtr(COVERED)) / COVERED
    shares = weights * units**2
    needed = shares > _INVOLVED**2 * shares.max(axis=1, keepdims=True)
    return np.where(needed | np.isfinite(widened), weights * widened**2, 0.0).sum(axis=1)


def undetermined(found: Linearisation, values: Array, scope: Scope) -> dict[str, str]:
    """The unknowns that the observations don't determine, each with the reason."""
    names, reasons = [unknown.symbol.name for unknown in scope.unknowns], {}
    tangled = [name for name, free in zip(names, found.free & ~found.blind) if free]
    for index, (name, unknown) in enumerate(zip(names, scope.unknowns)):
        size = max(abs(unknown.guess) or np.inf, abs(values[index]) / COVERED)
        if found.blind[index]:
            reasons[name] = "it has no effect on the observations"
        elif name in tangled:
            reasons[name] = f"the observations fix only a combination of {', '.join(tangled)}"
        elif found.std[index] > min(size, (unknown.upper - unknown.lower) / 2):
            reasons[name] = (
                f"the noise leaves it uncertain by {found.std[index]:.2g}, "
                "more than its first guess or the room within its bounds"
            )
    return reasons
