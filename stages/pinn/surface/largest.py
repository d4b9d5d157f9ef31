"""Where a network's error is largest, and the map from which it is estimated at each point."""

import math

import numpy as np

from stages.numerics.boundary_data import given_heights
from stages.numerics.extrema import data_samples, highest
from stages.pinn.surface.estimate import layer_sags, residual_loads, unseen_errors
from stages.pinn.surface.faces import face_formula
from stages.pinn.surface.potentials import load_peaks
from stages.pinn.surface.results import ErrorMap, Patches
from stages.pinn.surface.setting import Attempt, Setting
from stages.pinn.surface.variation import newton_step
from stages.problem.arrays import Array

# Away from walls and narrow loads the error reaches these multiples of the RMS estimate, or of
# Newton's step where that is largest. They are set as the factors of estimate.py are.
_PEAK_OF_RMS, _PEAK_OF_STEP = 3.0, 1.5
_SHORTFALL = 1.05  # A search may end a little below the largest gap.
_WALL_POINTS = 4096


def error_map(setting: Setting, attempt: Attempt, inherited: float) -> tuple[ErrorMap, float]:
    """The map, and the largest error. `inherited` is the largest error of the data itself."""
    ansatz, domain, problem = attempt.ansatz, setting.domain, setting.problem
    step = np.abs(newton_step(setting, ansatz)(setting.survey)).max()
    bulk = float(np.fmax(_PEAK_OF_RMS * attempt.error, _PEAK_OF_STEP * step))

    rim = setting.boundary(_WALL_POINTS)
    gaps = rim.heights - ansatz(rim.points)
    gap = float(np.abs(gaps).max())
    if all(face_formula(problem, face) is not None for face in domain.faces):

        def misses(points: Array) -> Array:
            return np.abs(ansatz(points) - given_heights(problem, points))

        gap = max(gap, highest(misses, domain, data_samples(problem)).value)
    if not attempt.relaxed:
        sags = layer_sags(setting, ansatz, setting.interior(_WALL_POINTS))
        gap = float(np.fmax.reduce(sags, initial=gap))
    gap = _SHORTFALL * gap + inherited
    # The gaps that stand for a layer reach no further than it; those below `bulk` are in it.
    slack = np.abs(gaps) * np.fmin(1 - np.sign(gaps) * setting.steepness(ansatz, rim), 1)
    kept = (slack > bulk / 2) & (rim.weights > 0)
    patches = Patches(rim.points[kept], slack[kept], rim.weights[kept] / len(gaps))

    loads = residual_loads(setting, ansatz)
    peaks = load_peaks(domain, loads)
    largest = max(gap, np.abs(peaks).max(initial=0), unseen_errors(setting, ansatz)[1])
    return ErrorMap(bulk, gap, patches, loads), math.hypot(bulk, largest)
