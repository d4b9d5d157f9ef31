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
_SOURCE_POINTS = 8192  # Where the source varies: it may have a peak that training never saw.
# Each part's factor is set so that, on problems with known answers, the sum errs on the high side.
_CORRECTION, _SOFT, _STIFF, _SHIFT = 1.5, 0.25, 0.1, 0.5
# In many dimensions nearly every point is close to a wall, and has that wall's mismatch.
_MISMATCH_A_DIMENSION, _MOST_MISMATCH = 0.25, 1.5
# A steep graph is still held across its slope, so its softness along it counts for at most this
# many times the other parts.
_MOST_SOFT = 30
_ROUNDING = 2 * float(np.finfo(float).eps)


def strong_error(setting: Setting, ansatz: Ansatz) -> float:
    """Not finite if the network or its residual isn't."""
    rim, heights = setting.rim, ansatz(setting.survey)
    correction = root_mean_square(_corrected(setting, ansatz)(setting.survey) - heights)
    mismatch = root_mean_square(ansatz(rim.points) - rim.heights)
    felt = min(_MISMATCH_A_DIMENSION * setting.domain.dimension, _MOST_MISMATCH)
    soft, stiff, shift = _yields(setting, ansatz)
    error = math.hypot(_CORRECTION * correction, felt * mismatch, _STIFF * stiff)
    rounding = _ROUNDING * np.abs(heights).max()
    give = min(max(_SOFT * soft, _SHIFT * shift), _MOST_SOFT * error)
    return math.hypot(error, give, rounding)


@torch.no_grad()
def _corrected(setting: Setting, ansatz: Ansatz) -> Ansatz:
    wide = widened(setting, ansatz, last_hidden(ansatz), _UNITS)
    parameters = setting.tensor(wide.network.parameters)
    collocation = Collocation(setting, wide, _INTERIOR, _BOUNDARY)
    residuals, jacobian = collocation.linearise(parameters, last_hidden(wide) + 1)
    new = _UNITS + 1
    parameters[-new:] += DampedSystem(jacobian[:, -new:]).solver(_DAMPING)(residuals)
    return with_parameters(wide, parameters)


def _yields(setting: Setting, ansatz: Ansatz) -> tuple[float, float, float]:
    """The RMS of residual × (wall distance)² ÷ the stiffness: along the slope, and across it.

    Last comes the shift. Where a residual of one sign runs along a nearly vertical wall, the moves
    add up, and carry the whole surface with them.
    """
    equation, domain = setting.array_equation, setting.domain

    def at(inputs: Inputs) -> Array:
        forward, contact = ansatz.contact(equation, ansatz.network.parameters, inputs)
        residual = equation.residual(contact, forward, inputs, ansatz.scale)
        uphill = forward.gradient + _ROUNDING / setting.length  # Some direction, where it's level.
        forms = np.hstack([contact.form(uphill), contact.upright(uphill) ** 2])
        stiffnesses = forms / (contact.area * (uphill**2).sum(0))
        return (residual * domain.depth(inputs.points) ** 2)[:, None] / stiffnesses

    sample = setting.interior(_SOURCE_POINTS if setting.problem.source.free_symbols else _INTERIOR)
    most = max(ansatz.scale, setting.length)
    soft, stiff = ansatz.map(at, sample.points, domain.dimension).clip(-most, most).T
    tilts = np.nan_to_num(soft / domain.depth(sample.points))
    shift = abs(np.mean(sample.weights * tilts)) / sum(map(domain.face_area, domain.faces))
    return root_mean_square(soft, sample.weights), root_mean_square(stiff, sample.weights), shift
