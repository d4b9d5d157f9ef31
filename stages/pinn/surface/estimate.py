"""The RMS error of a network.

A small residual need not mean a small error. So the linearised equation is solved for the error
itself, by Newton's step in smooth trial functions. What those can't follow is judged from the gaps
at the wall, and from how far the surface would give way to its residual on the spot.

The factors are set on the calibration problems of tests/benchmarks/estimates.py, so that the sum
errs on the high side.
"""

import math

import numpy as np

from stages.pinn.surface.detachment import wall_pressure
from stages.pinn.surface.potentials import load_potential
from stages.pinn.surface.results import Ansatz, Patches
from stages.pinn.surface.samples import InteriorSample
from stages.pinn.surface.setting import Setting, root_mean_square
from stages.pinn.surface.variation import newton_step
from stages.problem.arrays import Array

_POINTS, _CROWDED_POINTS = 768, 4096
_NEWTON, _SAG, _DRIFT, _SLACK = 1.5, 0.1, 1.2, 0.4
# In many dimensions nearly every point is close to a wall, and has that wall's mismatch.
_MISMATCH_A_DIMENSION, _MOST_MISMATCH = 0.25, 1.5
# The greatest depth of a layer in half-widths of the domain: at a flat wall, and what a curved one
# adds. A vertical piece of film clings to the first, but cuts across the second like a chord.
_FLAT_LAYER, _CURVED_LAYER = 1e-3, 5e-3
_LAYER_SAG, _ACROSS = 0.25, 0.5  # The second is a span in half-widths of the domain.
_ROUNDING = 2 * float(np.finfo(float).eps)


def strong_error(setting: Setting, ansatz: Ansatz) -> float:
    """For least squares on the strong form. Not finite if the network or its residual isn't."""
    rim, inside = setting.rim, setting.interior(_POINTS)
    weights = rim.weights if rim.weights.any() else None  # A box's edges have no area.
    mismatch = root_mean_square(ansatz(rim.points) - rim.heights, weights)
    felt = min(_MISMATCH_A_DIMENSION * setting.domain.dimension, _MOST_MISMATCH)
    depths = setting.domain.depth(inside.points)
    sags = ansatz.curvatures(setting.array_equation, inside.points) * depths**2 * inside.fractions
    most = max(ansatz.scale, setting.length)
    sag = root_mean_square(sags.clip(-most, most), inside.weights)
    layer = root_mean_square(layer_sags(setting, ansatz, inside), inside.weights)
    return math.hypot(_residual_error(setting, ansatz), felt * mismatch, _SAG * sag, layer)


def layer_sags(setting: Setting, ansatz: Ansatz, sample: InteriorSample) -> Array:
    """The errors (m,) that least squares leaves where it meets the data by bending in the layer.

    The true surface is then far steeper than the network, and Newton's step falls short. A steep
    graph gives way along its slope over the layer's depth, unless the tension across it holds.
    A narrow load has a far shorter span than that, and is left to `residual_loads`.
    """
    points = sample.points
    along, across = (
        np.abs(ansatz.curvatures(setting.array_equation, points, along)) for along in (True, False)
    )
    spans = np.minimum(setting.domain.depth(points), ansatz.thickness)
    sags = np.minimum(along * spans**2, across * (_ACROSS * setting.length) ** 2)
    return _LAYER_SAG * (sags * sample.fractions).clip(max=ansatz.scale)


def relaxed_error(setting: Setting, ansatz: Ansatz, earlier: Ansatz) -> float:
    """For descent, in which the network was `earlier` late in the run.

    Where the graph meets the wall vertically a gap stands for a layer, as deep as the graph would
    need to close it at its present slope. Elsewhere it is slack that training has not taken up.
    """
    rim = setting.rim
    gaps, sines = rim.heights - ansatz(rim.points), setting.steepness(ansatz, rim)
    curvatures = np.abs(wall_pressure(setting, ansatz, rim, np.sign(gaps))) * setting.length
    deepest = (_FLAT_LAYER + _CURVED_LAYER * np.fmin(curvatures, 1)) * setting.length
    depths = np.fmin(np.abs(gaps / sines) * np.sqrt(1 - sines**2), deepest)
    layer = math.sqrt(np.mean(rim.weights * depths * gaps**2) / setting.domain.volume)
    slack = root_mean_square(gaps * (1 - np.sign(gaps) * sines), rim.weights)
    drift = root_mean_square(ansatz(setting.survey) - earlier(setting.survey))
    return math.hypot(_residual_error(setting, ansatz), layer, _SLACK * slack, _DRIFT * drift)


def unseen_errors(setting: Setting, ansatz: Ansatz) -> tuple[float, float]:
    """The RMS and the largest effect of what no sample shows, and so no training can lessen."""
    refraction = setting.ambient.refraction(ansatz) * np.ptp(ansatz(setting.survey))
    data, source = setting.data.values(), setting.source
    gaps = math.sqrt(sum(face.shares @ face.hidden**2 for face in data) / len(data))
    sags = source.hidden * setting.length**2 / setting.tension
    peaks = sags * source.shares ** min(2 / setting.domain.dimension, 1)
    most = max(setting.scale, setting.length)
    sag, peak = min(float(sags @ source.shares), most), min(float(peaks.max(initial=0)), most)
    largest = max(peak, sag, refraction, *(face.hidden.max(initial=0) for face in data))
    return math.hypot(gaps, sag, refraction), float(largest)


def residual_loads(setting: Setting, ansatz: Ansatz) -> Patches:
    """The residual as the load of Poisson's equation, the heaviest first; if there's a crowd."""
    if setting.crowd is None:
        return Patches(np.empty((0, setting.domain.dimension)), np.empty(0), np.empty(0))
    sample = setting.interior(_CROWDED_POINTS)
    curvatures = ansatz.curvatures(setting.array_equation, sample.points)
    loads = np.where(sample.weights > 0, _NEWTON * curvatures, 0)
    order = np.argsort(-np.abs(loads))[: np.count_nonzero(loads)]
    return Patches(sample.points[order], loads[order], sample.weights[order] / _CROWDED_POINTS)


def _residual_error(setting: Setting, ansatz: Ansatz) -> float:
    """Newton's step, the peaks under narrow loads that it is too smooth for, and rounding."""
    error = _NEWTON * root_mean_square(newton_step(setting, ansatz)(setting.survey))
    if setting.crowd:
        loads, at = residual_loads(setting, ansatz), setting.interior(_POINTS)
        peaks = load_potential(setting.domain, loads, at.points)
        error = float(np.maximum(error, root_mean_square(peaks, at.weights)))
    return math.hypot(error, _ROUNDING * np.abs(ansatz(setting.survey)).max())
