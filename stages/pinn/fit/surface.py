"""Parameters of a source, of boundary data or of the ambient metric, learnt from heights.

A small network first learns them with its weights, from the equation and the observations together.
That needs no surface to exist at the first guess, but lets the noise bend the equation. So the
misfit is then minimised among the surfaces that satisfy it.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import sympy

from stages.numerics.walls import Walls, span
from stages.pinn.fit.calibration import Scope, accurate, calibrate, typical_size
from stages.pinn.fit.joint import Joint, is_frame
from stages.pinn.fit.results import Fitted
from stages.pinn.fit.uncertainty import conclude, linearisation
from stages.pinn.marquardt import DampedSystem
from stages.pinn.matching import Prediction, remembering
from stages.pinn.optimisers import Outcome, Schedule, minimise
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.results import TrainedSurface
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


@np.errstate(all="ignore")  # A state that isn't finite is dropped, not warned of.
def fit_surface(fit: SurfaceFit, training: Training, seed: int) -> Fitted:
    heights = fit.observations.values
    spread = np.ptp(heights) or abs(heights).max() or 1.0
    sizes = np.array([typical_size(unknown) for unknown in fit.unknowns])
    scope = Scope(fit.unknowns, sizes, np.array([spread]), _FINER * training.tolerance)
    values, joint = _learn_jointly(fit, scope, training, seed)
    histories, misfit, tolerance = [joint.history], joint.assessment.data**0.5, np.inf
    while True:  # The misfit bounds the noise, and so tells how accurate the surfaces need be.
        wanted = max(scope.tolerance, _BELOW_NOISE * misfit / spread / np.sqrt(len(heights)))
        if not wanted < _WORTH_REPEATING * tolerance:
            break
        exact = replace(accurate(training), tolerance=wanted)
        predict = remembering(partial(_predict, fit, scope, exact, seed))
        if not np.isfinite(predict(tuple(values.tolist())).misses).all():
            raise InputError("fit.unknown", "no surface was found from these first guesses")
        estimate = calibrate(predict, scope, values, scope.spreads, _STEPS)
        histories.append(estimate.history)
        found = linearisation(estimate, scope, scope.spreads)
        values, misfit = estimate.values + found.step, float(np.sqrt(np.mean(found.misses**2)))
        tolerance = min(wanted, estimate.prediction.response[1][0] / spread)
        if estimate.prediction.solution.status != "ok":
            break
    return conclude(estimate, scope, scope.spreads, fit.observations, seed, histories)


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


def _predict(
    fit: SurfaceFit, scope: Scope, training: Training, seed: int, values: tuple[float, ...]
) -> Prediction[TrainedSurface]:
    problem, points = _valued(fit, values), fit.observations.inputs
    surface = train_surface(problem, training, seed)
    error = np.nan if surface.error_estimate is None else surface.error_estimate
    misses = surface(points)[:, None] - fit.observations.values + 0 * error

    def response() -> tuple[Array, Array]:
        setting = _setting(problem, dict.fromkeys(problem.domain.faces, surface), training, seed)
        return _derivatives(fit, scope, setting, surface, values)[:, None], np.array([error])

    return Prediction(surface, misses, float(surface.history.pde[-1]), response)


def _derivatives(
    fit: SurfaceFit,
    scope: Scope,
    setting: Setting,
    surface: TrainedSurface,
    values: tuple[float, ...],
) -> Array:
    """∂u/∂unknowns (m, k) at the observations: the linearised equation, in the output layer."""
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
        columns.append(
            replace(with_parameters(ansatz, weights), offset=0.0)(fit.observations.inputs)
        )
    return np.column_stack(columns) / scope.sizes


def _valued(fit: SurfaceFit, values: tuple[float, ...]) -> SurfaceProblem:
    given = {unknown.symbol: sympy.Float(value) for unknown, value in zip(fit.unknowns, values)}
    return substitute(fit.problem, given)


def _setting(problem: SurfaceProblem, walls: Walls, training: Training, seed: int) -> Setting:
    device = choose_device(training.device, work=0)
    return Setting(problem, walls, training, np.random.default_rng(seed), device)
