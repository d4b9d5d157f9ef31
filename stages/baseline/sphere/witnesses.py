"""Functions whose zeros and narrow minima show where a metric needs a closer look.

A cone point or a small bump may lie between any two rays. The formula's indicators (see
numerics/indicators.py) vary gently even there, so they point to the place from far away.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import sympy

from stages.baseline.sphere.exponential import ExponentialMap
from stages.numerics.compiled import compile_formulas
from stages.numerics.features import partition
from stages.numerics.indicators import LAYER_WIDTH, Kind, indicators
from stages.problem.arrays import Array

# Enough cells to follow a few straight walls to where they cross.
CELL_BUDGET = 1024
# Within this factor of its least value, a denominator is in its dip.
_DIP = 4
_POINT = 1e-10  # A cell this small, beside the box's padding, is among the finder's finest.
_NO_PLACE = ("wave", "seam")  # The zeros of these indicators mark no feature.


@dataclass(frozen=True)
class Witness:
    """A zero is the domain's `wall`, `fatal` to the metric, or perhaps harmless.

    The harmless may be a `switch` between two cases of the formula, or a `pole` of a part of it. A
    `layer` has no zero, only a dip.
    """

    kind: Literal["wall", "fatal"] | Kind
    function: Callable[[Array], Array]


def witnesses(rays: ExponentialMap, radius: float, samples: Array) -> list[Witness]:
    """`samples` (…, n) are points spread through the ball, with NaN where there is none."""
    metric = rays.metric

    def determinant(points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.linalg.det(rays.components(points))

    def nearness(points: Array) -> Array:
        """Vanishes at the chart's infinity."""
        return 1 / (1 + (((points - rays.center) @ rays.coframe.T / radius) ** 2).sum(axis=-1))

    found = indicators(metric.coordinates, (*metric.matrix, *metric.domain))
    return [
        *(Witness("wall", compile_formulas(metric.coordinates, h)) for h in metric.domain),
        Witness("fatal", determinant),
        Witness("fatal", nearness),
        *(
            Witness(kind, _vanishing(kind, found.alone(index)))
            for index, kind in enumerate(found.kinds)
            if kind not in _NO_PLACE
        ),
        *_joint_witnesses(rays, samples),
    ]


def _vanishing(kind: Kind, indicator: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A layer has no zero that matters, but a minimum as narrow as itself."""
    return (lambda points: 1 + indicator(points) ** 2) if kind == "layer" else indicator


def _bowl(center: Array, halves: Array, level: float, points: Array) -> Array:
    return level + (((points - center) / halves) ** 2).sum(axis=-1)


def _joint_witnesses(rays: ExponentialMap, samples: Array) -> Iterator[Witness]:
    """One for each small region that several indicators mark only together.

    No one of them leads to a small square, or to the spot where two thin walls cross. But there
    they are in a combination of states that no sample shows. The witness is a bowl over a cell of
    that region, and has a zero if the cell is outside the domain.
    """
    metric, margins = rays.metric, rays.metric.domain
    formulas = (*margins, *metric.matrix, *(sympy.sign(h, evaluate=False) for h in margins))
    found = indicators(metric.coordinates, formulas)
    kinds = np.array(found.kinds, dtype=str)
    samples = np.vstack([rays.center, samples[np.isfinite(samples).all(axis=-1)]])
    if np.count_nonzero(~np.isin(kinds, _NO_PLACE)) < 2:
        return
    padding = np.ptp(samples, axis=0) / 16  # The ball bulges between its samples.
    box = samples.min(axis=0) - padding, samples.max(axis=0) + padding
    cells = partition(metric.coordinates, formulas, *box, budget=CELL_BUDGET)
    order = np.argsort(-(cells.upper - cells.lower).prod(axis=1), kind="stable")
    centers, halves = cells.centers[order], (cells.upper - cells.lower)[order] / 2
    least, greatest = cells.bounds[order, : len(margins)].min(axis=1, initial=1).T
    outside = (greatest < 0) | ((least <= 0) & (halves < _POINT * padding).all(axis=1))

    values = found.at(np.vstack([samples, centers]))
    sizes = np.nan_to_num(np.abs(values[len(samples) :]), nan=np.inf)
    dips = np.where(cells.sharp[order][sizes.argmin(axis=0)], 0, _DIP * sizes.min(axis=0))
    states = np.select(
        [kinds == "switch", kinds == "layer", kinds == "pole"],
        [values > 0, np.abs(values) < LAYER_WIDTH, np.abs(values) < dips],
        False,
    )
    inside = compile_formulas(metric.coordinates, list(margins))(centers).min(axis=1, initial=1) > 0
    # The first row with each combination is a sample, or else the largest cell.
    rows = np.flatnonzero(np.append(np.ones(len(samples), dtype=bool), inside))
    combinations, first = np.unique(states[rows], axis=0, return_index=True)
    seen = combinations[first < len(samples)]
    # What differs from a sample in one layer or dip alone is found by that one's own witness.
    differences = (combinations[:, None] != seen) @ np.where(kinds == "switch", 2, 1)
    for cell in rows[first[differences.min(axis=1) > 1]] - len(samples):
        yield Witness("layer", partial(_bowl, centers[cell], 2 * halves[cell], 1))
    holes = np.unique(states[len(samples) :][outside], axis=0, return_index=True)[1]
    for cell in np.flatnonzero(outside)[holes]:
        yield Witness("wall", partial(_bowl, centers[cell], halves[cell], -1))
