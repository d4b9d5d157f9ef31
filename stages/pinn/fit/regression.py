"""The nearest minimum of the misfit, with no outliers and each column weighed by its noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from stages.pinn.fit.calibration import Estimate, Scope, calibrate
from stages.pinn.fit.outliers import far_from_the_rest, find_outliers
from stages.pinn.fit.uncertainty import Linearisation, LinearModel, linearisation
from stages.pinn.geodesic.response import spread
from stages.pinn.matching import Predict, Prediction
from stages.pinn.results import History
from stages.problem.arrays import Array, Mask
from stages.problem.fitting import Observations

SEARCHED_ROWS = 10_000
"""A minimum is sought on this many rows at most. All rows then correct it, and test it."""
# Columns are weighted by their own noise once there are this many rows to spare for measuring it.
_ROWS_FOR_WEIGHTS, _ROUNDS, _SAME_WEIGHT = 8, 6, 0.2


@dataclass(frozen=True)
class Minimum:
    """The `scope` has the spreads without the `outliers` (m,), and `units` weighed the columns."""

    estimate: Estimate
    found: Linearisation
    observations: Observations
    outliers: Mask
    scope: Scope
    units: Array
    histories: tuple[History, ...]

    @property
    def values(self) -> Array:
        return self.estimate.values + self.found.step

    @property
    def used(self) -> Mask:
        return _used(self.observations, self.outliers)

    @property
    def misses(self) -> Array:
        """The solution less the observations (m, c), after the last correction."""
        prediction = self.estimate.prediction
        return prediction.misses + prediction.response[0] @ self.found.step

    @property
    def misfit(self) -> Array:
        """The RMS (c,) of the misses that were used."""
        squares = (self.misses**2).sum(axis=0, where=self.used)
        return np.sqrt(squares / self.used.sum(axis=0).clip(1))


@dataclass(frozen=True)
class Regression:
    """`toward` gives the model's misses of any observations. `steps` bounds each round."""

    toward: Callable[[Observations], Predict[Any]]
    observations: Observations
    scope: Scope
    steps: int

    @cached_property
    def predict(self) -> Predict[Any]:
        return self.toward(self.observations)

    def settle(self, values: Array) -> Minimum | None:
        """The minimum near `values`, or None if their solution doesn't reach every observation."""
        first, observed = self.predict(tuple(values.tolist())), self.observations.values
        if not np.isfinite(first.misses[np.isfinite(observed)]).all():
            return None
        outliers, units = self._outliers(first, values), None
        histories: tuple[History, ...] = ()
        for _ in range(_ROUNDS):
            used = _used(self.observations, outliers)
            scope = replace(self.scope, spreads=spreads(observed[~outliers]))
            units = scope.spreads if units is None else units
            estimate = calibrate(self.predict, used, scope, values, units, self.steps)
            model = linear_model(estimate.prediction, used)
            found = linearisation(model, estimate, scope, units)
            values, histories = estimate.values, (*histories, estimate.history)
            minimum = Minimum(estimate, found, self.observations, outliers, scope, units, histories)
            outliers, units = self._outliers(estimate.prediction, values), _units(minimum)
            same = np.ptp(np.log(units / minimum.units)[used.any(axis=0)]) < _SAME_WEIGHT
            if same and np.array_equal(outliers, minimum.outliers):
                break
        return minimum

    def _outliers(self, prediction: Prediction[Any], values: Array) -> Mask:
        (derivatives, error), observed = prediction.response, self.observations.values
        sizes = np.maximum(self.scope.sizes, abs(values))
        floor = self.scope.floor(error) + self.scope.tolerance * self.scope.spreads
        outliers = find_outliers(prediction.misses, derivatives, observed, floor, sizes)
        return outliers & ~outliers.all()


def linear_model(prediction: Prediction[Any], used: Mask) -> LinearModel:
    derivatives, error = prediction.response
    misses = np.where(used, prediction.misses, 0.0)
    return LinearModel(misses, np.where(used[..., None], derivatives, 0.0), used.sum(axis=0), error)


def some_rows(observations: Observations, count: int) -> Observations:
    """At most `count` of them, drawn at random so as to follow no pattern in the file."""
    if len(observations.inputs) <= count:
        return observations
    chosen = np.random.default_rng(0).choice(len(observations.inputs), count, replace=False)
    return observations.take(np.sort(chosen))


def spreads(observed: Array) -> Array:
    """Each column's range, or 1 if it has none."""
    columns = [column[np.isfinite(column), None] for column in observed.T]
    return np.array([(len(column) and spread(column)[0]) or 1.0 for column in columns])


def robust_spreads(observed: Array) -> Array:
    """The same, without what looks like a placeholder."""
    columns = [column[~far_from_the_rest(column[:, None]), None] for column in observed.T]
    return np.concatenate([spreads(column) for column in columns])


def _used(observations: Observations, outliers: Mask) -> Mask:
    return np.isfinite(observations.values) & ~outliers[:, None]


def _units(minimum: Minimum) -> Array:
    """Each column's noise, or its spread if there are too few rows to measure that well."""
    scope, counts = minimum.scope, minimum.used.sum(axis=0)
    measured = counts >= len(scope.unknowns) + _ROWS_FOR_WEIGHTS
    if not measured.any():
        return scope.spreads
    error = minimum.estimate.prediction.response[1]
    units = minimum.misfit + error + scope.tolerance * scope.spreads
    # A column with few numbers counts no more, for its spread, than the noisiest full one.
    sparse = np.maximum(units, scope.spreads * (units / scope.spreads)[measured].max())
    return np.where(measured, units, sparse)
