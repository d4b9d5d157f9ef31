"""The area of a network's graph, with an estimate of its error."""

from itertools import pairwise

import numpy as np

from stages.numerics.quadrature import composite_gauss, domain_quadrature
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.samples import WallSample, graded_interior
from stages.pinn.surface.setting import Attempt, Setting
from stages.problem.arrays import Array

_AXIS_POINTS = 96  # Three Gauss panels an axis, while that is within the budget.
_MOST_POINTS = 2**15
_CUTS = 8, 4, 2, 1  # Each rule in turn has the budget's points divided by this.
_NEGLIGIBLE = 0.01  # A rule is fine enough when it errs by this share of what u's error can do.
_WALL_ORDER = 4


def area_of(setting: Setting, attempt: Attempt) -> tuple[float, float]:
    """The error is the change from a coarser rule, and what the error in u can do to the area."""
    budget = min(_AXIS_POINTS**setting.domain.dimension, _MOST_POINTS)
    measure = _relaxed_area if attempt.relaxed else _graph_area
    boundary = sum(map(setting.domain.face_area, setting.domain.faces))
    inherited = attempt.error * setting.flux * boundary
    areas = (measure(setting, attempt.ansatz, budget // cut) for cut in _CUTS)
    for coarse, fine in pairwise(areas):
        if abs(fine - coarse) < _NEGLIGIBLE * inherited:
            break
    return fine, abs(fine - coarse) + inherited


def _graph_area(setting: Setting, ansatz: Ansatz, budget: int) -> float:
    points, weights = domain_quadrature(setting.domain, budget)
    return float(weights @ _density(setting, ansatz, points))


def _relaxed_area(setting: Setting, ansatz: Ansatz, budget: int) -> float:
    """The graph, and the vertical pieces that join it to the data."""
    inside = graded_interior(setting.domain, budget, setting.generator)
    graph = np.mean(inside.weights * _density(setting, ansatz, inside.points))
    return float(graph) + _wall_area(setting, ansatz, setting.boundary(budget // 2))


def _density(setting: Setting, ansatz: Ansatz, points: Array) -> Array:
    equation, own = setting.array_equation, ansatz.network.parameters
    return ansatz.map(
        lambda inputs: ansatz.contact(equation, own, inputs)[1].area[:, 0], points, points.shape[1]
    )


def _wall_area(setting: Setting, ansatz: Ansatz, rim: WallSample) -> float:
    """To first order in a gap, closing it adds the gap times the flux: all of it, if vertical."""
    gaps, normals = ansatz(rim.points) - rim.heights, rim.normals.T[..., None]
    added = -gaps * setting.steepness(ansatz, rim)
    total = 0.0
    for share, weight in zip(*composite_gauss(np.array([0.0, 1.0]), _WALL_ORDER)):
        heights = (rim.heights + share * gaps)[:, None]
        upright = setting.array_equation.contact(rim.points, heights, normals).upright(normals)
        total += weight * np.mean(rim.weights * added * upright[:, 0])
    return float(total)
