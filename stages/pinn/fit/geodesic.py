"""A metric's parameters, a start or a velocity, learnt from points of a geodesic.

A wrong guess drifts whole turns away from a long track, where the misfit has many minima. So the
observations are admitted in order of τ, as far as the curve so far predicts them.
"""

from dataclasses import replace

import numpy as np
import sympy

from stages.numerics.compiled import compile_formulas
from stages.pinn.fit.calibration import Scope, accurate, calibrate, typical_size
from stages.pinn.fit.results import Fitted
from stages.pinn.fit.uncertainty import conclude, linearisation
from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import initial_network, orthonormal_features
from stages.pinn.geodesic.marching import defect_target
from stages.pinn.geodesic.response import spread
from stages.pinn.geodesic.results import INITIAL_VALUES
from stages.pinn.geodesic.shooting import Launch, Launcher
from stages.pinn.results import History
from stages.pinn.tensors import choose_device
from stages.problem.arrays import Array
from stages.problem.errors import InputError
from stages.problem.fitting import GeodesicFit
from stages.problem.training import Training

_ROUGH_TARGET, _ROUGH_TOLERANCE = 1e-7, 1e-5  # While the observations are being admitted.
_ROUGH_ROWS, _ROUGH_STEPS = 400, 12
_PREDICTED = 0.1  # An observation missed by less than this share of the spread is admitted at once.
_STEPS = 50
# Columns are weighted by their own noise once there are this many rows to spare for measuring it.
_ROWS_FOR_WEIGHTS, _REWEIGHTINGS, _SAME_WEIGHT = 8, 6, 0.2


@np.errstate(all="ignore")  # A trial curve may overflow, and is then refused.
def fit_geodesic(fit: GeodesicFit, training: Training, seed: int) -> Fitted:
    taus, points = fit.observations.inputs[:, 0], fit.observations.values
    if not taus.max() > 0:
        raise InputError("fit.observations", "needs a row whose tau is above 0")
    training = accurate(training)
    launcher, scope = _launcher(fit, training, seed), _scope(fit, training.tolerance)
    values, histories = _admit(replace(launcher, target=_ROUGH_TARGET), scope, taus, points)
    predict, units = launcher.toward(taus, points), scope.spreads
    if not np.isfinite(predict(tuple(values.tolist())).misses).all():
        raise _unreached(taus.max())
    for _ in range(_REWEIGHTINGS):
        estimate = calibrate(predict, scope, values, units, _STEPS)
        values, used = estimate.values, units
        histories.append(estimate.history)
        if len(taus) < len(values) + _ROWS_FOR_WEIGHTS:
            break
        noise = linearisation(estimate, scope, units).noise
        units = noise + estimate.prediction.response[1] + scope.tolerance * scope.spreads
        if np.ptp(np.log(units / used)) < _SAME_WEIGHT:
            break
    return conclude(estimate, scope, used, fit.observations, seed, histories)


def _admit(
    launcher: Launcher, scope: Scope, taus: Array, points: Array
) -> tuple[Array, list[History]]:
    """Values near enough to the best for all observations to be fitted together."""
    ranks = np.linspace(len(taus) - 1, 0, min(len(taus), _ROUGH_ROWS)).round().astype(int)
    rows = np.argsort(taus)[ranks[::-1]]
    taus, points = taus[rows], points[rows]
    scope = replace(scope, tolerance=_ROUGH_TOLERANCE)
    values, admitted, histories = scope.guesses, 0, []
    fewest = int((taus == 0).sum()) + len(values) // points.shape[1] + 2
    while admitted < len(taus):
        misses = replace(launcher).toward(taus, points)(tuple(values.tolist())).misses
        shares = np.append(abs(misses / scope.spreads).max(axis=1), np.nan)
        predicted = int(np.argmin(shares < _PREDICTED))
        reached = int(np.argmin(np.isfinite(shares)))
        if reached <= admitted or taus[reached - 1] == 0:
            raise _unreached(taus[reached])
        admitted = min(max(predicted, 2 * admitted, fewest), reached)
        predict = replace(launcher).toward(taus[:admitted], points[:admitted])
        estimate = calibrate(predict, scope, values, scope.spreads, _ROUGH_STEPS, held=True)
        values = estimate.values
        histories.append(estimate.history)
    return values, histories


def _unreached(tau: float) -> InputError:
    cause = f"from these first guesses the geodesic stops before the observation at tau = {tau:g}"
    return InputError("fit.unknown", cause)


def _launcher(fit: GeodesicFit, training: Training, seed: int) -> Launcher:
    metric, device = fit.metric, choose_device(training.device, work=0)
    used = sympy.Tuple(metric.matrix, *metric.domain).free_symbols
    symbols = [unknown.symbol for unknown in fit.unknowns]
    in_metric = [symbol for symbol in symbols if symbol in used]
    network = initial_network(training, metric.dimension, np.random.default_rng(seed))
    return Launcher(
        Equation(metric, device, in_metric),
        orthonormal_features(network, INITIAL_VALUES, training, device),
        _launch(symbols, sympy.Matrix([*fit.start, *fit.velocity, *in_metric])),
        defect_target(training.tolerance),
        training.steps,
    )


def _launch(symbols: list[sympy.Symbol], formulas: sympy.Matrix) -> Launch:
    evaluate = compile_formulas(symbols, formulas.row_join(formulas.jacobian(symbols)).tolist())

    def launch(values: Array) -> tuple[Array, Array]:
        table = evaluate(values)
        return table[:, 0], table[:, 1:]

    return launch


def _scope(fit: GeodesicFit, tolerance: float) -> Scope:
    """A start or velocity that is guessed to be zero takes its size from the observations."""
    spreads = spread(fit.observations.values)
    spreads[spreads == 0] = 1.0
    speeds = spreads / fit.observations.inputs.max()
    observed = dict(zip((*fit.start, *fit.velocity), (*spreads, *speeds)))
    sizes = [typical_size(unknown, observed.get(unknown.symbol, 1.0)) for unknown in fit.unknowns]
    return Scope(fit.unknowns, np.array(sizes), spreads, tolerance)
