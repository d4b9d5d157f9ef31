"""A geodesic, learnt from its equation and its conditions alone."""

from dataclasses import replace

import numpy as np

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import collocation_points, initial_network, orthonormal_features
from stages.pinn.geodesic.marching import FINEST_TARGET, Course, cut_short, defect_target, march
from stages.pinn.geodesic.response import estimate_error, unwound
from stages.pinn.geodesic.results import INITIAL_VALUES, Ending, TrainedGeodesic
from stages.pinn.geodesic.stopping import scan
from stages.pinn.geodesic.two_points import Search
from stages.pinn.geodesic.whole import WholeCurve
from stages.pinn.optimisers import Schedule, minimise
from stages.pinn.results import Network, Status, Stop, join
from stages.pinn.tensors import choose_device, to_tensor
from stages.problem.geodesics import GeodesicProblem, InitialValues, Metric, TwoPoints
from stages.problem.training import Training

_WORTH_RETRYING = 10.0  # How much finer a second pass must be able to aim.
_STOPS: dict[Stop, str] = {
    "tolerance": "The estimated error is within the tolerance.",
    "stall": "Training stopped improving short of the tolerance.",
    "budget": "Training used up its steps short of the tolerance: raise pinn.steps.",
}
_ENDINGS: dict[Ending, str] = {
    "ok": " The curve is known only up to τ = {tau:.9g}.",
    "left_domain": " The network's curve leaves the domain at τ = {tau:.9g}.",
    "singular": " The network's curve blows up or meets a degenerate metric at τ = {tau:.9g}.",
}
_BEATEN = " A shorter path exists, along which the network found no geodesic."


@np.errstate(all="ignore")  # A trial curve may overflow, and is then refused.
def train_geodesic(
    metric: Metric, problem: GeodesicProblem, training: Training, seed: int
) -> TrainedGeodesic:
    """A last "lm" trains output layers, window by window. Other optimisers train one whole network.

    With `plain` they all do.
    """
    generator = np.random.default_rng(seed)
    network = initial_network(training, metric.dimension, generator)
    windowed = training.optimizers[-1] == "lm" and not training.plain
    on_whole = training.optimizers[:-1] if windowed else training.optimizers
    work = len(collocation_points(training)[0]) * len(network.parameters) * 20 * bool(on_whole)
    equation = Equation(metric, choose_device(training.device, work))
    course = Course(None, "ok", ())
    if on_whole:
        course = _train_whole(equation, network, problem, replace(training, optimizers=on_whole))
        network = course.curve.features if course.curve else network
    if windowed:
        earlier = course.histories
        if isinstance(problem, TwoPoints):
            course = Search(equation, network, problem, training).shortest(generator)
        else:
            course = _train_windows(equation, network, problem, training)
        course = replace(course, histories=earlier + course.histories)
    return _judge(equation, course, problem, training, seed)


def _train_whole(
    equation: Equation, network: Network, problem: GeodesicProblem, training: Training
) -> Course:
    if isinstance(problem, TwoPoints):
        chord = unwound(problem.end - problem.start, equation.metric.periods)
        problem = TwoPoints(problem.start, problem.start + chord)
    objective = WholeCurve(equation, network, problem, training)
    start = to_tensor(network.parameters, equation.device)
    outcome = minimise(objective, start, training, Schedule())
    if not np.isfinite(outcome.assessment.test):
        return Course(None, "ok", (outcome.history,))
    found = scan(equation, curve := objective.curve(outcome.parameters))
    curve, ending = cut_short(curve, found), found.ending
    if ending and isinstance(problem, TwoPoints):
        return Course(None, "not_found", (outcome.history,))
    return Course(curve, ending or "ok", (outcome.history,), outcome.stop == "budget")


def _train_windows(
    equation: Equation, network: Network, problem: InitialValues, training: Training
) -> Course:
    features = orthonormal_features(network, INITIAL_VALUES, training, equation.device)
    target = defect_target(training.tolerance)
    course = march(equation, features, problem, target, training.steps)
    regular = course.regular_part
    if not regular or course.out_of_steps or target < _WORTH_RETRYING * FINEST_TARGET:
        return course
    if estimate_error(equation, regular, problem)[1] <= training.tolerance:
        return course
    left = training.steps and training.steps - course.steps
    finer = march(equation, features, problem, FINEST_TARGET, left)
    kept = replace(course, out_of_steps=True) if finer.out_of_steps else finer
    return replace(kept, histories=course.histories + finer.histories)


def _judge(
    equation: Equation, course: Course, problem: GeodesicProblem, training: Training, seed: int
) -> TrainedGeodesic:
    status: Status = "failed"
    stop: Stop = "budget" if course.out_of_steps else "stall"
    curve, error, velocity = course.curve, np.inf, np.full(len(problem.start), np.nan)
    if curve and (regular := course.regular_part) and regular.tau > 0:
        error, share = estimate_error(equation, regular, problem)
        short = isinstance(problem, InitialValues) and curve.tau < problem.tau
        met = share <= training.tolerance and not (short and course.ending == "ok")
        status, stop = ("ok", "tolerance") if met else ("tolerance_not_met", stop)
        reason = _STOPS[stop] + (_ENDINGS[course.ending].format(tau=curve.tau) if short else "")
        reason += _BEATEN if course.beaten else ""
        velocity = curve.velocity
    elif course.ending == "not_found":
        reason = "No start led the network to a geodesic between the two points."
    else:
        curve, reason = None, "The network found no curve on which the equation is finite."
    history = join(course.histories)
    return TrainedGeodesic(
        seed, status, stop, course.ending, reason, course.steps, velocity, error, history, curve
    )
