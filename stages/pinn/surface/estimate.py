"""The RMS error of a network that was trained on the strong form.

A small residual need not mean a small error: where the surface is steep it gives way easily. So the
linearised equation is solved for the error itself, by new hidden units at new points. What those
are too smooth to follow is at most about the mismatch and the residual that they leave.
"""

import math

import numpy as np
import torch

from stages.pinn.marquardt import DampedSystem
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.setting import Setting, root_mean_square, with_parameters
from stages.pinn.surface.widening import last_hidden, widened
from stages.pinn.tensors import to_array

_UNITS, _INTERIOR, _BOUNDARY = 120, 768, 512
_DAMPING = 1e-13  # The least that Cholesky's factorisation bears.
# Shares of the boundary's mismatch and of the scaled residual that appear as error inside.
_MISMATCH_SHARE, _RESIDUAL_SHARE = 0.5, 0.003
_ROUNDING = 2 * float(np.finfo(float).eps)


@torch.no_grad()
def strong_error(setting: Setting, ansatz: Ansatz) -> float:
    """Infinite if the network or its residual isn't finite."""
    wide = widened(setting, ansatz, last_hidden(ansatz), _UNITS)
    collocation = Collocation(setting, wide, _INTERIOR, _BOUNDARY)
    parameters = setting.tensor(wide.network.parameters)
    residuals, jacobian = collocation.linearise(parameters, last_hidden(wide) + 1)
    if not (residuals.isfinite().all() and jacobian.isfinite().all()):
        return math.inf
    new = _UNITS + 1
    parameters[-new:] += DampedSystem(jacobian[:, -new:]).solver(_DAMPING)(residuals)
    heights = ansatz(setting.survey)
    correction = root_mean_square(with_parameters(wide, parameters)(setting.survey) - heights)
    mismatch = root_mean_square(
        ansatz(setting.rim.points) - setting.rim.heights, setting.rim.weights
    )
    residual = setting.scale * float(np.linalg.norm(to_array(residuals[:_INTERIOR])))
    rounding = _ROUNDING * float(np.abs(heights).max())
    return math.hypot(correction, _MISMATCH_SHARE * mismatch, _RESIDUAL_SHARE * residual, rounding)
