"""Which training to try next, judged by how the earlier ones went."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stages.pinn.surface.descent import Run, descents
from stages.pinn.surface.ladder import ROUGH, RUNGS, climb, train_as_asked
from stages.pinn.surface.setting import Attempt, Setting

_DESCENT_FLOOR = 3e-4  # The share of the range below which sampling noise stops the descent.
_STEEP_FLUX = 0.9  # As a share of a vertical wall's: a slope of two.
_GAIN = 0.6  # A rung that leaves more than this share of the error has stalled.


def attempts(setting: Setting, thorough: bool) -> Iterator[Attempt]:
    """Ever costlier networks, for the caller to stop at the first that is good enough.

    Unless `thorough`, the costliest are left out.
    """
    if setting.training.plain or setting.training.optimizers != ("lm",):
        yield train_as_asked(setting)
        return
    ladder = _while_gaining(climb(setting, RUNGS if thorough else RUNGS[:-2]))
    descent = descents(setting, *_descent_plan(setting, thorough))
    scout = next(ladder)
    steep = scout.share > ROUGH and _is_steep(setting, scout)
    relaxed = next(descent, None) if steep else None
    yield relaxed or scout
    least = (relaxed or scout).share
    for count, attempt in enumerate(ladder):
        if relaxed and attempt.share > ROUGH:
            if count:
                break
            continue
        least = min(least, attempt.share)
        yield attempt
    if least > _DESCENT_FLOOR:
        yield from descent


def _while_gaining(ladder: Iterator[Attempt]) -> Iterator[Attempt]:
    """Ends at the second rung in a row that gains little."""
    least, stalls = np.inf, 0
    for attempt in ladder:
        stalls = 0 if attempt.error < _GAIN * least else stalls + 1
        least = min(least, attempt.error)
        yield replace(attempt, stalled=stalls > 0)
        if stalls == 2:
            return


def _is_steep(setting: Setting, attempt: Attempt) -> bool:
    """Whether the graph is steep somewhere on the boundary."""
    ansatz, rim = attempt.ansatz, setting.rim
    with np.errstate(all="ignore"):
        _, contact = ansatz.contact(
            setting.array_equation, ansatz.network.parameters, ansatz.inputs(rim.points)
        )
        normals = rim.normals.T[..., None]
        shares = np.abs((contact.flux * normals).sum(0)) / contact.upright(normals)
    return not shares.max() < _STEEP_FLUX


def _descent_plan(setting: Setting, thorough: bool) -> tuple[tuple[int, ...], list[Run]]:
    if setting.domain.dimension <= 2:
        widths, runs = (24, 24, 24), [Run(600, 256, 128), Run(3000, 512, 256, rate=0.5)]
    else:
        widths, runs = (32, 32, 32, 32), [Run(1000, 512, 384), Run(4000, 768, 512, rate=0.5)]
    return setting.training.widths or widths, runs if thorough else runs[:1]
