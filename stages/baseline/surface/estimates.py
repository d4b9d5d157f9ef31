"""The error of the last grid, from how the grids before it converged."""

from collections.abc import Sequence

import numpy as np

from stages.baseline.surface.results import Level

# Two differences are needed to see a rate, and so three grids.
FEWEST_LEVELS = 3
# The error is about the next difference: the last one times the rate seen, within these bounds.
# The lower one allows for a lucky ratio, and the upper for wall layers that grids only begin to see.
_RATES = (0.4, 1.5)
# A difference that is less than this share of the one before is taken for a coincidence.
_FASTEST_FALL = {"height": 0.05, "area": 0.1}


def height_error(levels: Sequence[Level]) -> float:
    return _next_difference([level.change or 0.0 for level in levels[1:]], _FASTEST_FALL["height"])


def area_error(levels: Sequence[Level]) -> float:
    differences = np.abs(np.diff([level.area for level in levels]))
    return 2 * _next_difference(list(differences), _FASTEST_FALL["area"])


def _next_difference(differences: Sequence[float], fastest_fall: float) -> float:
    if len(differences) < FEWEST_LEVELS - 1:
        return np.inf
    before, last = differences[-2:]
    rate = np.clip(last / before, *_RATES) if before else _RATES[1]
    return float(rate * max(last, fastest_fall * before))
