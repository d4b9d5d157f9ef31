"""An initial-value problem, learnt one window of τ after another.

Each window starts exactly where the last one ends. A window whose defect can't be brought down to
the target is shortened, so a curve that blows up is followed in ever shorter windows to its end.
The defect includes that at any narrow feature between the window's points, so none is leapt over.
"""

from dataclasses import dataclass

import numpy as np

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import Features
from stages.pinn.geodesic.results import Curve, Ending, concatenate, one_window
from stages.pinn.geodesic.stopping import Scan, blocked_by, scan
from stages.pinn.geodesic.window import Window, measure, straight_jet
from stages.pinn.optimisers import Schedule, minimise
from stages.pinn.results import History
from stages.problem.arrays import Array
from stages.problem.geodesics import InitialValues
from stages.problem.training import Training

FINEST_TARGET = 3e-14
"""The relative defect that the features' own rounding allows."""
_MARGIN = 1e-3  # Errors add up and grow from window to window.
_STEPS = 30_000  # In all, unless the user sets a budget: about a thousand turns of an orbit.
# Gauss–Newton converges quadratically or the window is too long, so there is little to wait for.
_WINDOW_STEPS = 16
_SCHEDULE = Schedule(patience=2, progress=0.25, damping=1e-10)
_GROW, _SHRINK = 1.3, 0.4
_SLACK = 4.0  # The scales change as a window trains; that alone shouldn't refuse it.
_SHORTEST = 1e-10  # As a share of the τ reached: how closely a blow-up is located.
# A kink in the metric costs the shortest window about its length; a blow-up costs it everything.
_KINK_DEFECT = 1e-7
_IRREGULAR = 1e-3  # The share of a curve's τ, before an early end, on which it isn't judged.
_SHORTEST_FIRST = 1e-30  # As a share of the whole τ, while none has been reached.


@dataclass(frozen=True)
class Course:
    """A curve, if any was found, with how it ends, and every training that went into it."""

    curve: Curve | None
    ending: Ending
    histories: tuple[History, ...]
    out_of_steps: bool = False
    beaten: bool = False  # A shorter path between the same ends is known.

    @property
    def regular_part(self) -> Curve | None:
        """At a blow-up, the least error in its τ is an infinite one in the curve."""
        if self.curve and self.ending != "ok":
            return self.curve.until((1 - _IRREGULAR) * self.curve.tau)
        return self.curve

    @property
    def steps(self) -> int:
        return sum(int(history.steps[-1]) for history in self.histories)


def defect_target(tolerance: float) -> float:
    return max(_MARGIN * tolerance, FINEST_TARGET)


def march(
    equation: Equation,
    features: Features,
    problem: InitialValues,
    target: float,
    budget: int | None,
    guide: Curve | None = None,
) -> Course:
    """`target` is the RMS defect wanted in each window, as a share of the motion in it.

    A `guide`, a nearby curve on the same features and no longer than this one, lends its windows
    and weights while they serve.
    """
    target = max(target, features.reach)
    windows: list[Curve] = []
    histories: list[History] = []
    left, ending, growth = budget or _STEPS, None, _GROW
    tau, length, point, velocity = 0.0, problem.tau, problem.start, problem.velocity
    while ending is None and tau < problem.tau and left > 0:
        end = min(tau + length, problem.tau)
        head = np.zeros((len(point), features.network.sizes[-1]))
        if guide and len(windows) < len(guide.heads):
            end, head = guide.knots[len(windows) + 1], guide.heads[len(windows)]
        slope = velocity * (end - tau)
        start = one_window(features.network, features.mask, (tau, end), point, slope, head)
        curve, defect, scales, history = _train(equation, features, start, target, left)
        histories.append(history)
        left -= int(history.steps[-1])
        shortest = length < max(_SHORTEST * tau, _SHORTEST_FIRST * problem.tau)
        allowed = max(_SLACK * target, _KINK_DEFECT * shortest)
        last_chance = not left and not windows and np.isfinite(defect)
        found = scan(equation, curve) if defect <= allowed or last_chance else None
        if found and (last_chance or (found.hidden <= allowed * scales).all()):
            curve, ending = cut_short(curve, found), found.ending
            windows.append(curve)
            point, slope, _ = curve.jet(0, np.ones(1))[:, 0]
            velocity, length, tau, growth = slope / (end - tau), (end - tau) * growth, end, _GROW
        elif shortest:
            ending = blocked_by(equation, straight_jet(point, slope, np.array([0.0, 1.0])))
        else:
            length, growth, guide = (end - tau) * _SHRINK, 1.0, None
    whole = concatenate(windows) if windows else None
    return Course(whole, ending or "ok", tuple(histories), out_of_steps=not left)


def cut_short(curve: Curve, found: Scan) -> Curve:
    """A curve of one window, up to its first stop."""
    return curve.until(float(np.interp(found.stop, (0, 1), curve.knots))) if found.ending else curve


def _train(
    equation: Equation, features: Features, start: Curve, target: float, budget: int
) -> tuple[Curve, float, Array, History]:
    """One window, its largest relative defect where it wasn't trained, and that defect's scales."""
    s = features.points[features.count :]
    scales = measure(equation, start.jet(0, s), target)[0]
    window = Window(equation, features, start.origins[0], start.slopes[0], scales)
    training = Training(target, steps=min(budget, _WINDOW_STEPS))
    outcome = minimise(window, window.parameters(start.heads[0]), training, _SCHEDULE)
    curve = window.curve(outcome.parameters, *start.knots)
    scales, defects = measure(equation, curve.jet(0, s), target)
    return curve, float((defects / scales).max()), scales, outcome.history
