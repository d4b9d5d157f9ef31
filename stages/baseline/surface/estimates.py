"""The error of the last grid, from how the grids before it converged, and the error to aim at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.baseline.surface.results import Level
from stages.problem.domains import Domain

# The error is the sum of the differences to come. That is taken as the last one times twice the
# ratio of the last two, within these bounds: the lower allows for a lucky ratio.
_RATES = (0.4, 1.5)
# A difference that is less than this share of the one before is taken for a coincidence.
_FASTEST_FALL = 0.05
# Errors of area have a sign, and cancel by chance more easily than an RMS can.
_FASTEST_AREA_FALL, _AREA_CAUTION = 0.15, 2.0
# What float64 resolves, as a share of the heights and coordinates that enter.
_ROUNDING = 8 * float(np.finfo(float).eps)
# Rounding in the linear algebra ends convergence near this share of the range, or of the area.
_BEST_ACCURACY = 1e-13


@dataclass(frozen=True)
class Accuracy:
    """RMS errors: the one asked for, and the one below which refining is of no use."""

    target: float
    noise: float

    @property
    def attainable(self) -> float:
        return max(self.target, self.noise)


def accuracy(domain: Domain, offset: float, spread: float, tolerance: float) -> Accuracy:
    """For heights that range over `spread` around `offset`."""
    widths = domain.upper - domain.lower
    remoteness = (np.abs(domain.lower) / widths).max()
    noise = 2 * _BEST_ACCURACY * spread + _ROUNDING * (abs(offset) + remoteness * spread)
    flat = _ROUNDING * max(abs(offset), widths.min())  # Less than this is rounding, not a shape.
    return Accuracy(float(tolerance * spread if spread > flat else 2 * flat), float(noise))


def height_error(levels: Sequence[Level]) -> float:
    return _remaining([level.change or 0.0 for level in levels[1:]], _FASTEST_FALL)


def area_error(levels: Sequence[Level]) -> float:
    differences = np.abs(np.diff([level.area for level in levels]))
    remaining = _remaining(list(differences), _FASTEST_AREA_FALL)
    return _AREA_CAUTION * remaining + _BEST_ACCURACY * levels[-1].area


def _remaining(differences: Sequence[float], fastest_fall: float) -> float:
    if len(differences) < 2:
        return _RATES[1] * float(differences[0]) if differences else np.inf
    before, last = differences[-2:]
    rate = np.clip(2 * last / before, *_RATES) if before else _RATES[1]
    return float(rate * max(last, fastest_fall * before))
