"""Other minima of the misfit, for when the one that the first guesses led to is in doubt."""

from collections.abc import Callable, Sequence

import numpy as np

from stages.pinn.fit.calibration import Scope
from stages.pinn.fit.outliers import medians
from stages.pinn.fit.regression import Minimum, Regression
from stages.pinn.fit.results import Fitted
from stages.pinn.fit.uncertainty import COVERED
from stages.problem.arrays import Array
from stages.problem.fitting import Observations

AS_LIKELY = 7.0
"""Minima whose `cost` differs by less fit about as well: the odds are under e⁷, or 1,100 to 1."""
_SAME_COST = 1.0  # Another minimum replaces the first only if it is better by more than this.
# Other starts are within the smaller factor of the first guess, or else within the bounds or the
# larger factor.
_NEAR, _FAR = 2.0, 8.0
# A wrong minimum can pass for noise if the rows are too few to test, or too far apart to follow
# the solution. So a misfit is in doubt from this share of the spread for each spare row, and from
# the second share at any number of rows. A solution unrelated to the observations leaves 0.3.
_DOUBT_PER_ROW, _DOUBT = 0.002, 0.1
_OUTLIER_COST = 3.0  # As for a row that has one chance in twenty of being bad.
_BETWEEN = 0.618  # No simple fraction of the way, at which two aliases could meet again.


def in_doubt(fitted: Fitted, minimum: Minimum) -> bool:
    """Whether a better minimum may lie elsewhere."""
    if fitted.status in ("poor_fit", "not_converged"):
        return True
    solution = np.where(minimum.used, minimum.observations.values + minimum.misses, np.nan)
    # A column that the solution keeps constant holds only noise, however good the fit.
    moving = np.fmax.reduce(solution) - np.fmin.reduce(solution) > minimum.misfit
    spare = minimum.used.sum(axis=0) - len(minimum.values)
    allowed = np.clip(_DOUBT_PER_ROW * spare, _DOUBT_PER_ROW, _DOUBT) * minimum.scope.spreads
    return bool(not moving.any() or (minimum.misfit > allowed)[moving].any())


def promising_starts(regression: Regression, tried: int, kept: int) -> list[Array]:
    """Of `tried` values scattered about the first guesses, the `kept` that miss the least."""
    scope, seen = regression.scope, np.isfinite(regression.observations.values)

    def typical_miss(values: Array) -> float:
        misses = np.nan_to_num(regression.predict(tuple(values.tolist())).misses, nan=np.inf)
        typical = medians(np.where(seen, abs(misses), np.nan))
        return float(seen.sum(axis=0) @ np.log(typical + scope.tolerance * scope.spreads))

    return sorted(_scattered(scope, tried), key=typical_miss)[:kept]


def cost(minimum: Minimum) -> float:
    """Less the log-likelihood, for Gaussian noise and for outliers that may fall anywhere."""
    scope, seen = minimum.scope, np.isfinite(minimum.observations.values)
    noise = minimum.misfit + scope.tolerance * scope.spreads
    outlying = seen[minimum.outliers].sum(axis=0) @ np.log(np.maximum(scope.spreads, noise))
    regular = minimum.used.sum(axis=0) @ np.log(noise)
    return float(regular + outlying + _OUTLIER_COST * minimum.outliers.sum())


def best_and_rival(
    regression: Regression,
    minima: Sequence[Minimum],
    cost_of: Callable[[Minimum], float] = cost,
) -> tuple[Minimum, Array | None]:
    """The best, with the first preferred; and values of another solution that fits as well."""
    costs = np.array([cost_of(minimum) for minimum in minima])
    first = int(np.argmax(costs <= costs.min() + _SAME_COST))
    best = minima[first]
    for index in costs.argsort():
        other = minima[index]
        apart = abs(other.values - best.values) > COVERED * best.found.std
        likely = costs[index] < costs[first] + AS_LIKELY and other.estimate.settled
        if likely and (apart & ~best.found.free).any() and _differ(regression, best, other):
            return best, other.values
    return best, None


def _differ(regression: Regression, best: Minimum, other: Minimum) -> bool:
    """Whether their solutions part between the observations, as those of a and −a in a² don't."""
    inputs, observed = best.observations.inputs, best.observations.values
    between = _BETWEEN * inputs + (1 - _BETWEEN) * np.roll(inputs, 1, axis=0)
    zeros = np.zeros(observed.shape)
    solution = regression.toward(Observations(between, zeros))(tuple(best.values.tolist())).misses
    gaps = regression.toward(Observations(between, solution))(tuple(other.values.tolist())).misses
    floor = best.scope.floor(best.estimate.prediction.response[1])
    return bool((abs(gaps) > best.misfit + floor + best.scope.tolerance * best.scope.spreads).any())


def _scattered(scope: Scope, number: int) -> list[Array]:
    """Two Latin hypercubes of values, one near the first guesses and one far and wide."""
    generator, half, guesses = np.random.default_rng(0), number // 2, scope.guesses
    ranks = np.column_stack([generator.permutation(half) for _ in guesses])
    shares, (lower, upper) = (ranks + 0.5) / half, scope.bounds

    def within(factor: float) -> Array:
        signed = 2 * shares - 1
        return np.where(guesses, guesses * factor**signed, scope.sizes * signed * factor / 2)

    wide = np.where(np.isfinite(upper - lower), lower + shares * (upper - lower), within(_FAR))
    return list(np.unique(np.vstack([within(_NEAR), wide]).clip(lower, upper), axis=0))
