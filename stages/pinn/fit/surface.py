"""Parameters of a source, of boundary data or of the ambient metric, learnt from heights.

A small network first learns them with its weights, from the equation and the observations together.
That needs no surface to exist at the first guess, but lets the noise bend the equation. So the
misfit is then minimised among the surfaces that satisfy it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import sympy

from stages.numerics.walls import Walls, span
from stages.pinn.fit.calibration import Scope, accurate, typical_size
from stages.pinn.fit.conclusion import conclude
from stages.pinn.fit.joint import Joint, is_frame
from stages.pinn.fit.outliers import far_from_the_rest
from stages.pinn.fit.regression import SEARCHED_ROWS, Minimum, Regression, robust_spreads, some_rows
from stages.pinn.fit.results import Fitted
from stages.pinn.fit.starts import best_and_rival, in_doubt, promising_starts
from stages.pinn.marquardt import DampedSystem
from stages.pinn.matching import Prediction, remembering
from stages.pinn.optimisers import Outcome, Schedule, minimise
from stages.pinn.results import History
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.results import Ansatz, TrainedSurface
from stages.pinn.surface.setting import Setting, with_parameters
from stages.pinn.surface.train import train_surface
from stages.pinn.surface.widening import last_hidden, widened
from stages.pinn.tensors import choose_device
from stages.problem.arrays import Array
from stages.problem.errors import InputError
from stages.problem.fitting import Observations, SurfaceFit
from stages.problem.substitution import substitute
from stages.problem.surfaces import SurfaceProblem
from stages.problem.training import Training

# The first network need only bring the unknowns within reach of Newton's method.
_WIDTHS, _LAYER, _INTERIOR, _BOUNDARY, _ROWS = (10, 10, 10), 0.03, 384, 192, 256
_ROUGH_FACES = 1e-2
_JOINT = Schedule({"lm": 40}, patience=6)
_FINER = 0.1  # Unknowns are less accurate than the surface, so it is trained to this share more.
_BELOW_NOISE = 0.1  # No surface need be more accurate than this share of the noise in the mean.
# New units, and the points on which they solve for the surface's derivatives by the unknowns.
_UNITS, _RESPONSE_INTERIOR, _RESPONSE_BOUNDARY, _RESPONSE_DAMPING = 300, 1024, 512, 1e-22
_STEPS = 10
_WORTH_REPEATING = 0.3  # The fit is repeated if it should have been this much more accurate.
_REMEMBERED = 16  # Surfaces: more than the trials that one step can refuse.
# Other starts are ranked on surfaces of the first tolerance, and followed on none finer than the
# second.
_STARTS_TRIED, _STARTS_KEPT, _ROUGH_STARTS, _ROUGH_MINIMA = 12, 2, 3e-2, 1e-4
_STARTS_STEPS = 25  # For many starts there is no surface, and training would run on.


@np.errstate(all="ignore")  # A state that isn't finite is dropped, not warned of.
def fit_surface(fit: SurfaceFit, training: Training, seed: int) -> Fitted:
    some = replace(fit, observations=some_rows(fit.observations, SEARCHED_ROWS))
    heights, rows = some.observations.values, len(fit.observations.values)
    plausible = some.observations.take(np.flatnonzero(~far_from_the_rest(heights)))
    sizes = np.array([typical_size(unknown) for unknown in fit.unknowns])
    scope = Scope(fit.unknowns, sizes, robust_spreads(heights), _FINER * training.tolerance)
    values, joint = _learn_jointly(replace(fit, observations=plausible), scope, training, seed)
    at = partial(_regression, some, scope, accurate(training), seed)
    regression, minimum = _refine(at, scope, values, joint.assessment.data**0.5, rows)
    if minimum is None:
        raise InputError("fit.unknown", "no surface was found from these first guesses")
    fitted = conclude(regression, minimum, fit.observations, seed, [joint.history])
    if not in_doubt(fitted, minimum):
        return fitted
    rough = at(max(_enough(minimum.misfit[0], scope, len(heights)), _ROUGH_MINIMA))
    brief = replace(accurate(training), steps=_STARTS_STEPS)
    scan = _regression(some, scope, brief, seed, _ROUGH_STARTS)
    starts = promising_starts(scan, _STARTS_TRIED, _STARTS_KEPT)
    others = [other for other in map(rough.settle, starts) if other]
    best, rival = best_and_rival(rough, [minimum, *others])
    if best is not minimum:
        finer, refined = _refine(at, scope, best.values, best.misfit[0], rows)
        regression, minimum = (finer, refined) if refined else (rough, best)
    return conclude(regression, minimum, fit.observations, seed, [joint.history], rival)


def _refine(
    at: Callable[[float], Regression], scope: Scope, values: Array, misfit: float, rows: int
) -> tuple[Regression, Minimum | None]:
    """The minimum near `values`, on surfaces as accurate as the noise calls for.

    `at` gives the regression at a tolerance. The misfit bounds the noise, and is measured anew.
    """
    histories: tuple[History, ...] = ()
    while True:
        wanted = _enough(misfit, scope, rows)
        regression = at(wanted)
        if (minimum := regression.settle(values)) is None:
            return regression, None
        values, misfit, prediction = minimum.values, minimum.misfit[0], minimum.estimate.prediction
        histories += minimum.histories
        reached = min(wanted, prediction.response[1][0] / scope.spreads[0])
        too_rough = _enough(misfit, scope, rows) < _WORTH_REPEATING * reached
        if not too_rough or prediction.solution.status != "ok":
            return regression, replace(minimum, histories=histories)


def _enough(misfit: float, scope: Scope, rows: int) -> float:
    """The tolerance at which a surface's error is lost in this misfit."""
    lost = _BELOW_NOISE * misfit / scope.spreads[0] / np.sqrt(rows)
    return max(scope.tolerance, min(lost, _ROUGH_STARTS))


def _regression(
    fit: SurfaceFit, scope: Scope, training: Training, seed: int, tolerance: float
) -> Regression:
    """Each surface is trained once, however many sets of observations it is compared with."""
    training = replace(training, tolerance=tolerance)

    @lru_cache(_REMEMBERED)
    def surface_of(values: tuple[float, ...]) -> TrainedSurface:
        return train_surface(_valued(fit, values), training, seed)

    @lru_cache(_REMEMBERED)
    def derivatives_of(values: tuple[float, ...]) -> list[Ansatz]:
        problem, surface = _valued(fit, values), surface_of(values)
        setting = _setting(problem, dict.fromkeys(problem.domain.faces, surface), training, seed)
        return _derivatives(fit, scope, setting, surface, values)

    def predict(seen: Observations, values: tuple[float, ...]) -> Prediction[TrainedSurface]:
        surface = surface_of(values)
        error = np.nan if surface.error_estimate is None else surface.error_estimate
        if surface.status != "ok" and error > max(scope.spreads[0], np.ptp(surface(seen.inputs))):
            error = np.nan  # That is no surface, and a step to these values is refused.
        misses = surface(seen.inputs)[:, None] - seen.values + 0 * error

        def response() -> tuple[Array, Array]:
            columns = np.column_stack([change(seen.inputs) for change in derivatives_of(values)])
            return (columns / scope.sizes)[:, None], np.array([error])

        return Prediction(surface, misses, float(surface.history.pde[-1]), response)

    return Regression(
        lambda seen: remembering(partial(predict, seen)), fit.observations, scope, _STEPS
    )


def _learn_jointly(
    fit: SurfaceFit, scope: Scope, training: Training, seed: int
) -> tuple[Array, Outcome]:
    problem = _valued(fit, tuple(scope.guesses))
    if not is_frame(problem):
        walls: Walls = span(problem, lambda _, walls: walls)  # type: ignore[type-var]
    elif (problem.boundary, problem.density) == (fit.problem.boundary, fit.problem.density):
        rough = replace(accurate(training), tolerance=_ROUGH_FACES)
        walls = dict.fromkeys(problem.domain.faces, train_surface(problem, rough, seed))
    else:
        cause = 'with boundary_on = "edges" above 2D, only the source may hold an unknown'
        raise InputError("fit.unknown", cause)
    setting = _setting(problem, walls, training, seed)
    # The guess may be a flat surface, which has no scale of its own.
    setting.scale = max(
        setting.scale, float(abs(fit.observations.values - setting.offset).max()) / 2
    )
    collocation = Collocation(
        setting,
        setting.first_guess(training.widths or _WIDTHS, _LAYER),
        training.interior_points or _INTERIOR,
        training.boundary_points or _BOUNDARY,
    )
    rows = setting.generator.permutation(len(fit.observations.values))[:_ROWS]
    seen = Observations(fit.observations.inputs[rows], fit.observations.values[rows])
    objective = Joint(fit.problem, scope, collocation, seen)
    outcome = minimise(objective, objective.parameters(scope.guesses), training, _JOINT)
    return objective.values(outcome.parameters), outcome


def _derivatives(
    fit: SurfaceFit,
    scope: Scope,
    setting: Setting,
    surface: TrainedSurface,
    values: tuple[float, ...],
) -> list[Ansatz]:
    """∂u/∂unknown times its size, for each: the linearised equation, in the output layer."""
    ansatz = widened(setting, surface.ansatz, last_hidden(surface.ansatz), _UNITS)
    collocation = Collocation(setting, ansatz, _RESPONSE_INTERIOR, _RESPONSE_BOUNDARY)
    one = Observations(fit.observations.inputs[:1], fit.observations.values[:1])
    joint = Joint(fit.problem, scope, collocation, one)
    jacobian = joint.linearise(joint.parameters(np.array(values)), last_hidden(ansatz) + 1)[1]
    by_weights, by_unknowns = jacobian[:-1].tensor_split([-len(values)], dim=1)
    solve = DampedSystem(by_weights[:, -2 * _UNITS :]).solver(_RESPONSE_DAMPING)
    columns = []
    for change in map(solve, by_unknowns.T):
        weights = setting.tensor(ansatz.network.parameters)
        weights[-by_weights.shape[1] :] = 0
        weights[-len(change) :] = change
        columns.append(replace(with_parameters(ansatz, weights), offset=0.0))
    return columns


def _valued(fit: SurfaceFit, values: tuple[float, ...]) -> SurfaceProblem:
    given = {unknown.symbol: sympy.Float(value) for unknown, value in zip(fit.unknowns, values)}
    return substitute(fit.problem, given)


def _setting(problem: SurfaceProblem, walls: Walls, training: Training, seed: int) -> Setting:
    device = choose_device(training.device, work=0)
    return Setting(problem, walls, training, np.random.default_rng(seed), device)
