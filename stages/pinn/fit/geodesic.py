"""A metric's parameters, a start or a velocity, learnt from points of a geodesic.

The minimum that the first guesses lead to is accepted if it leaves only noise. If it is in doubt,
other starts are tried, and so is reading the angles as degrees.
"""

from dataclasses import replace

import numpy as np
import sympy
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from stages.numerics.compiled import compile_formulas
from stages.pinn.fit.calibration import Scope, accurate, typical_size
from stages.pinn.fit.conclusion import conclude
from stages.pinn.fit.outliers import medians
from stages.pinn.fit.regression import SEARCHED_ROWS, Minimum, robust_spreads, some_rows
from stages.pinn.fit.results import Fitted
from stages.pinn.fit.starts import AS_LIKELY, best_and_rival, in_doubt, promising_starts
from stages.pinn.fit.track import Track
from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import initial_network, orthonormal_features
from stages.pinn.geodesic.marching import defect_target
from stages.pinn.geodesic.results import INITIAL_VALUES
from stages.pinn.geodesic.shooting import Launch, Launcher
from stages.pinn.tensors import choose_device
from stages.problem.arrays import Array, Mask
from stages.problem.errors import InputError
from stages.problem.fitting import GeodesicFit, Observations
from stages.problem.training import Training

_STARTS_TRIED, _STARTS_KEPT = 32, 5
_DEGREES = 180 / np.pi
_GUESSED_WITHIN = 3  # A first guess is taken to put an angle within this factor of the truth.
# A curve from another start may take this many times the first one's steps, and these many more.
_MORE_STEPS, _SPARE_STEPS = 3, 300


@np.errstate(all="ignore")  # A trial curve may overflow, and is then refused.
def fit_geodesic(fit: GeodesicFit, training: Training, seed: int) -> Fitted:
    if not fit.observations.inputs.max() > 0:
        raise InputError("fit.observations", "needs a row whose tau is above 0")
    training, some = accurate(training), some_rows(fit.observations, SEARCHED_ROWS)
    scope = _scope(fit, some, training.tolerance)
    track = Track(_launcher(fit, training, seed), some, scope, fit.metric.periods)
    rough = track.roughly()
    guessed = rough.regression.predict(tuple(scope.guesses.tolist()))
    values, histories, stopped = rough.admit(scope.guesses)
    if stopped is not None and (not histories or guessed.solution.out_of_steps):
        raise _unreached(rough.observations, stopped)
    ratios = medians(abs(rough.observations.values / rough.curve(guessed)))
    like_degrees = (abs(np.log(ratios / _DEGREES)) < np.log(_GUESSED_WITHIN))[_angles(fit)].any()
    # Degrees taken for radians call for curves of many turns, which are costly to train accurately.
    first = track.regression.settle(values) if stopped is None and not like_degrees else None

    def concluded(track: Track, minimum: Minimum, rival: Array | None = None) -> Fitted:
        everything, cause = track.read(fit.observations), track.why_poor(minimum)
        return conclude(track.regression, minimum, everything, seed, histories, rival, cause)

    if first and not track.may_skip_turns(first):
        fitted = concluded(track, first)
        if not in_doubt(fitted, first):
            return fitted

    rough = rough.within(_MORE_STEPS * guessed.solution.steps + _SPARE_STEPS)
    own = rough.regression.settle(first.values if first else values) if stopped is None else None
    minima = [minimum for minimum in (own, *_other_minima(rough)) if minimum]
    best, rival = best_and_rival(rough.regression, minima, rough.cost) if minima else (None, None)

    if reading := _in_degrees(rough, best, ratios, like_degrees):
        converted = track.in_degrees(reading[0])
        if minimum := converted.regression.settle(reading[1]):
            return replace(concluded(converted, minimum), status="poor_fit", degrees=reading[0])
    final = first if first and best is own else best and track.regression.settle(best.values)
    if final is None:
        last = len(rough.observations.inputs) - 1
        raise _unreached(rough.observations, last if stopped is None else stopped)
    return concluded(track, final, rival)


def _other_minima(rough: Track) -> list[Minimum | None]:
    """From scattered starts, and from following the turns that the observations count."""
    starts = promising_starts(rough.regression, _STARTS_TRIED, _STARTS_KEPT)
    minima = [rough.descend(start) for start in starts]
    if rough.counts_turns().any():
        values, _, stopped = rough.counting_turns().admit(rough.scope.guesses)
        minima.append(rough.regression.settle(values) if stopped is None else None)
    return minima


def _in_degrees(
    rough: Track, best: Minimum | None, ratios: Array, like_degrees: bool
) -> tuple[tuple[int, ...], Array] | None:
    """The columns that beat the `best` fit when read as degrees, and the unknowns' values then.

    `ratios` (n,) is how many times the observations typically are the curve of the first guesses.
    Fitting as well is enough where that is `like_degrees`, or where radians would have to leap.
    """
    found, bar = None, np.inf
    if best:
        bar = rough.cost(best) + (AS_LIKELY if like_degrees or rough.leaps(best) else -AS_LIKELY)
    large, turning = ratios > np.sqrt(_DEGREES), rough.counts_turns()
    choices = {tuple(np.flatnonzero(mask).tolist()) for mask in (large, turning, large | turning)}
    for columns in sorted(choices - {()}):
        converted = rough.in_degrees(columns)
        if minimum := converted.descend(rough.scope.guesses):
            # Likelihoods are compared in the file's own numbers.
            cells = np.isfinite(rough.observations.values[:, columns]).sum()
            if (cost := converted.cost(minimum) + cells * np.log(_DEGREES)) < bar:
                found, bar = (columns, minimum.values), cost
    return found


def _angles(fit: GeodesicFit) -> Mask:
    """The coordinates that are periodic, or of which the metric takes a sine or the like."""
    metric = fit.metric
    turning = sympy.Tuple(*metric.matrix.atoms(TrigonometricFunction)).free_symbols
    return np.array([bool(p) or x in turning for x, p in zip(metric.coordinates, metric.periods)])


def _unreached(observations: Observations, index: int) -> InputError:
    tau, row = observations.inputs[index, 0], observations.row_numbers[index]
    cause = "from these first guesses the geodesic stops before the observation"
    return InputError("fit.unknown", f"{cause} in row {row}, at tau = {tau:g}")


def _launcher(fit: GeodesicFit, training: Training, seed: int) -> Launcher:
    # Without periods its misses keep their whole turns, which a Track takes off or counts.
    metric = replace(fit.metric, periods=(None,) * fit.metric.dimension)
    device = choose_device(training.device, work=0)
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


def _scope(fit: GeodesicFit, observations: Observations, tolerance: float) -> Scope:
    """A start or velocity that is guessed to be zero takes its size from the observations."""
    spreads = robust_spreads(observations.values)
    speeds = spreads / observations.inputs.max()
    observed = dict(zip((*fit.start, *fit.velocity), (*spreads, *speeds)))
    sizes = [typical_size(unknown, observed.get(unknown.symbol, 1.0)) for unknown in fit.unknowns]
    return Scope(fit.unknowns, np.array(sizes), spreads, tolerance)
