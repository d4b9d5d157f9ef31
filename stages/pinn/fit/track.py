"""Observed points of a geodesic beside trial curves, compared up to whole periods.

A wrong guess drifts whole turns away from a long track, where the misfit has many minima. So the
observations are admitted in order of τ, as far as the curve so far predicts them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stages.pinn.fit.calibration import Scope, calibrate
from stages.pinn.fit.outliers import gross, medians
from stages.pinn.fit.regression import Minimum, Regression, robust_spreads
from stages.pinn.fit.starts import cost
from stages.pinn.geodesic.marching import Course
from stages.pinn.geodesic.response import unwound
from stages.pinn.geodesic.shooting import Launcher
from stages.pinn.matching import Predict, Prediction, remembering
from stages.pinn.results import History
from stages.problem.arrays import Array, Mask
from stages.problem.fitting import Observations

_ROUGH_TARGET, _ROUGH_TOLERANCE = 1e-7, 1e-5  # While minima are being sought.
_ROUGH_ROWS, _ROUGH_STEPS, _STEPS = 400, 12, 50
_PREDICTED = 0.1  # An observation missed by less than this share of the spread is admitted at once.
# An angle that is recorded within one period, from either 0 or −π, stays within this many of 0.
_ONE_TURN = 1.25
_SCATTERED = 1 / 6  # As a share of the period. Misses that are all round the circle have 1/√12.
_RUN = 3  # So many outliers in a row at one end of a track are no accident.


@dataclass(frozen=True)
class Track:
    """The `launcher` knows no periods: the misses are taken up to these `periods`.

    The columns in `degrees` have been converted in these `observations`.
    """

    launcher: Launcher
    observations: Observations
    scope: Scope
    periods: tuple[float | None, ...]
    steps: int = _STEPS
    degrees: tuple[int, ...] = ()

    @cached_property
    def regression(self) -> Regression:
        return Regression(self.toward, self.observations, self.scope, self.steps)

    def toward(self, observations: Observations) -> Predict[Course]:
        launcher = replace(self.launcher)  # Its own, since it learns from the curves that it makes.
        predict = launcher.toward(observations.inputs[:, 0], observations.values)

        def up_to_periods(values: tuple[float, ...]) -> Prediction[Course]:
            prediction = predict(values)
            return replace(prediction, misses=unwound(prediction.misses, self.periods))

        return remembering(up_to_periods)

    def roughly(self) -> "Track":
        """With a few hundred rows, in order of τ, and cheap curves."""
        m = len(self.observations.inputs)
        ranks = np.linspace(m - 1, 0, min(m, _ROUGH_ROWS)).round().astype(int)[::-1]
        rows = np.argsort(self.observations.inputs[:, 0])[ranks]
        launcher = replace(self.launcher, target=_ROUGH_TARGET)
        scope = replace(self.scope, tolerance=_ROUGH_TOLERANCE)
        return Track(launcher, self.observations.take(rows), scope, self.periods, _ROUGH_STEPS)

    def within(self, steps: int) -> "Track":
        """With curves that are given up after this many steps of training."""
        return replace(self, launcher=replace(self.launcher, budget=steps))

    def in_degrees(self, columns: tuple[int, ...]) -> "Track":
        observations = replace(self, degrees=columns).read(self.observations)
        scope = replace(self.scope, spreads=robust_spreads(observations.values))
        return replace(self, observations=observations, scope=scope, degrees=columns)

    def read(self, observations: Observations) -> Observations:
        """Observations from the file, as this track reads them."""
        return observations.converted(self.degrees)

    def counts_turns(self) -> Mask:
        """The periodic columns that go well beyond one period, and so seem to count their turns."""
        sizes = abs(self.observations.values)
        largest = np.fmax.reduce(np.where(gross(sizes), np.nan, sizes))
        return largest > _ONE_TURN * self._lengths

    def counting_turns(self) -> "Track":
        periods = zip(self.periods, self.counts_turns())
        return replace(self, periods=tuple(None if counted else p for p, counted in periods))

    def curve(self, prediction: Prediction[Course]) -> Array:
        """Its points (m, n) at the observed τ, with their whole turns; NaN beyond its end."""
        taus, curve = self.observations.inputs[:, 0], prediction.solution.curve
        points = np.full(self.observations.values.shape, np.nan)
        if curve:
            points[taus <= curve.tau] = curve(taus[taus <= curve.tau])
        return points

    def admit(self, values: Array) -> tuple[Array, list[History], int | None]:
        """Values near enough to a minimum for all observations to be fitted together.

        The last result is the row that the curve failed to reach, if it did.
        """
        taus, seen = self.observations.inputs[:, 0], np.isfinite(self.observations.values)
        spreads, admitted = self.scope.spreads, 0
        histories: list[History] = []
        fewest = int((taus == 0).sum()) + len(values) // seen.shape[1] + 2
        while admitted < len(taus):
            misses = self.toward(self.observations)(tuple(values.tolist())).misses
            shares = abs(np.where(seen, misses, 0) / spreads).max(axis=1)
            wild = np.any(gross(misses) & (abs(misses) > _PREDICTED * spreads), axis=1)
            predicted = int(np.argmin(np.append(wild | (shares < _PREDICTED), False)))
            reached = int(np.argmin(np.append(np.isfinite(shares), False)))
            if reached <= admitted or taus[reached - 1] == 0:
                return values, histories, reached
            admitted = min(max(predicted, 2 * admitted, fewest), reached)
            predict = self.toward(self.observations.take(slice(admitted)))
            used = (seen & ~wild[:, None])[:admitted]
            estimate = calibrate(predict, used, self.scope, values, spreads, self.steps, held=True)
            values = estimate.values
            histories.append(estimate.history)
        return values, histories, None

    def descend(self, start: Array) -> Minimum | None:
        values, _, stopped = self.admit(start)
        return self.regression.settle(values) if stopped is None else None

    def cost(self, minimum: Minimum) -> float:
        """Where the observations count turns, each that the curve counts otherwise is a choice."""
        return cost(minimum) + minimum.used.sum(axis=0) @ np.log1p(self._miscounted(minimum))

    def may_skip_turns(self, minimum: Minimum) -> bool:
        """Whether a curve that makes more or fewer turns might fit the same observations."""
        return bool(self._miscounted(minimum).any() or self._strides(minimum, np.max).any())

    def leaps(self, minimum: Minimum) -> bool:
        """Whether the observations count turns, and most are over half a turn from the last."""
        return bool((self.counts_turns() & self._strides(minimum, np.median)).any())

    def why_poor(self, minimum: Minimum) -> str | None:
        """What speaks against the fit, of the things that only a track can show."""
        if (minimum.misfit > _SCATTERED * self._lengths).any():
            return "a periodic coordinate misses its observations all round the circle"
        order = np.argsort(self.observations.inputs[:, 0])
        for end, rows in (("first", order[:_RUN]), ("last", order[-_RUN:])):
            misses, observed = abs(minimum.misses[rows]), self.observations.values[rows]
            # A placeholder repeats itself, and an observation doesn't.
            placeholder = (np.ptp(observed, axis=0) == 0) & (medians(misses) > self.scope.spreads)
            if minimum.outliers[rows].all() and not placeholder.any():
                return f"the curve that fits the rest leaves the {end} observations"
        return None

    @property
    def _lengths(self) -> Array:
        return np.array([period or np.inf for period in self.periods])

    def _miscounted(self, minimum: Minimum) -> Array:
        """For each column that counts turns, over how many the curve's count strays from it."""
        apart = self.curve(minimum.estimate.prediction) - self.observations.values
        turns = np.where(minimum.used, (apart / self._lengths).round(), np.nan)
        return np.nan_to_num(np.fmax.reduce(turns) - np.fmin.reduce(turns)) * self.counts_turns()

    def _strides(self, minimum: Minimum, typical: Callable[..., Array]) -> Mask:
        """The columns in which the curve goes over half a turn from one observation to the next."""
        curve = minimum.estimate.prediction.solution.curve
        taus = np.unique(np.append(self.observations.inputs[~minimum.outliers], 0.0))
        steps = abs(np.diff(curve(taus), axis=0, append=curve(taus[-1:])))
        return typical(steps, axis=0) > self._lengths / 2
