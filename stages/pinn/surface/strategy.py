"""Which training to try next, judged by how the earlier ones went."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from stages.pinn.surface.descent import descents
from stages.pinn.surface.ladder import ROUGH, climb, train_as_asked
from stages.pinn.surface.setting import Attempt, Setting

_DESCENT_FLOOR = 3e-4  # The share of the range below which sampling noise stops the descent.
_ROUNDING = 1e-13  # And the share below which rounding stops the ladder.
_STEEP = 0.9  # The sine of a slope of two.
_LAYER_GAP = 10  # A gap of so many RMS errors marks a wall layer, which the ladder can't follow.
_GAIN = 0.6  # A rung that leaves more than this share of the error has stalled.
_STEEP_RUNGS = 2  # After the first. A smooth surface is no longer rough by then, however steep.


def is_prescribed(setting: Setting) -> bool:
    """Whether the user has asked for one training by certain optimisers, and so for no other."""
    return setting.training.plain or setting.training.optimizers != ("lm",)


def attempts(setting: Setting) -> Iterator[Attempt]:
    """Ever costlier networks, for the caller to stop at the first that is good enough."""
    if is_prescribed(setting):
        yield train_as_asked(setting)
        return
    ladder, descent = climb(setting), descents(setting)
    scout = next(ladder)
    gentle = np.abs(setting.steepness(scout.ansatz, setting.rim)).max() < _STEEP
    # A narrow load makes a ridge or a peak, which defeats least squares as a wall layer does.
    steep = scout.share > ROUGH and not (gentle and setting.crowd is None)
    if steep and setting.training.tolerance >= _DESCENT_FLOOR and setting.steps_left(1):
        for relaxed in descent:
            yield relaxed
            gap = np.abs(relaxed.ansatz(setting.rim.points) - setting.rim.heights).max()
            if relaxed.stalled and gap > _LAYER_GAP * relaxed.error:
                return
    least = np.inf
    for attempt in _while_gaining(scout, ladder, steep):
        least = min(least, attempt.share)
        yield attempt
    # Descent follows narrow data no better, so it is then tried only if it may meet the tolerance.
    futile = setting.narrow_data and least < ROUGH and setting.training.tolerance < _DESCENT_FLOOR
    if least > _DESCENT_FLOOR and not futile:
        yield from descent


def _while_gaining(scout: Attempt, ladder: Iterator[Attempt], steep: bool) -> Iterator[Attempt]:
    """Ends at two poor rungs in a row, at rounding, or when a steep surface stays rough."""
    least, stalls = np.inf, 0
    for count, attempt in enumerate(chain([scout], ladder)):
        stalls = 0 if attempt.share < _GAIN * least else stalls + 1
        least = min(least, attempt.share)
        hopeless = least < _ROUNDING or (steep and count >= _STEEP_RUNGS and least > ROUGH)
        yield replace(attempt, stalled=hopeless or stalls > 0)
        if hopeless or stalls == 2:
            return
