"""The RMS error of a network that was trained on the strong form.

A small residual need not mean a small error. So the linearised equation is solved for the error
itself, by new hidden units at new points. What those are too smooth to follow is judged from the
mismatch on the boundary, and from how far the surface would give way to its residual.
"""

import math

import numpy as np
import torch

from stages.pinn.marquardt import DampedSystem
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.inputs import Inputs
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.setting import Setting, root_mean_square, with_parameters
from stages.pinn.surface.widening import last_hidden, widened
from stages.problem.arrays import Array

_UNITS, _INTERIOR, _BOUNDARY = 120, 768, 512
_DAMPING = 1e-13  # The least that Cholesky's factorisation bears.
# Each part's factor is set so that, on problems with known answers, the sum errs on the high side.
_CORRECTION, _MISMATCH, _YIELD = 1.5, 0.5, 0.25
# A steep graph is still held across its slope, which the yield ignores. It counts for at most this
# many times the other parts.
_MOST_YIELD = 30
_ROUNDING = 2 * float(np.finfo(float).eps)


def strong_error(setting: Setting, ansatz: Ansatz) -> float:
    """Not finite if the network or its residual isn't."""
    rim, heights = setting.rim, ansatz(setting.survey)
    correction = root_mean_square(_corrected(setting, ansatz)(setting.survey) - heights)
    mismatch = root_mean_square(ansatz(rim.points) - rim.heights)
    seen = math.hypot(_CORRECTION * correction, _MISMATCH * mismatch)
    unseen = min(_YIELD * _yield(setting, ansatz), _MOST_YIELD * seen)
    return math.hypot(seen, unseen, _ROUNDING * np.abs(heights).max())


@torch.no_grad()
def _corrected(setting: Setting, ansatz: Ansatz) -> Ansatz:
    wide = widened(setting, ansatz, last_hidden(ansatz), _UNITS)
    parameters = setting.tensor(wide.network.parameters)
    collocation = Collocation(setting, wide, _INTERIOR, _BOUNDARY)
    residuals, jacobian = collocation.linearise(parameters, last_hidden(wide) + 1)
    new = _UNITS + 1
    parameters[-new:] += DampedSystem(jacobian[:, -new:]).solver(_DAMPING)(residuals)
    return with_parameters(wide, parameters)


def _yield(setting: Setting, ansatz: Ansatz) -> float:
    """The RMS of residual × (wall distance)² ÷ the stiffness along the slope, where it is least."""
    equation = setting.array_equation

    def at(inputs: Inputs) -> Array:
        forward, contact = ansatz.contact(equation, ansatz.network.parameters, inputs)
        residual = equation.residual(contact, forward, inputs, ansatz.scale)
        uphill = forward.gradient + _ROUNDING / setting.length  # Some direction, where it's level.
        stiffness = contact.form(uphill) / (contact.area * (uphill**2).sum(0))
        return residual * setting.domain.depth(inputs.points) ** 2 / stiffness[:, 0]

    sample = setting.interior(_INTERIOR)
    moves = ansatz.map(at, sample.points, setting.domain.dimension)
    return root_mean_square(np.minimum(np.abs(moves), ansatz.scale), sample.weights)
