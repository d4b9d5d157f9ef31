"""Finding a formula's narrow features in a box, by interval branch and bound.

The formula's indicators (see indicators.py) and their gradients are bounded over a cell. The cell
is halved, along the axis in which the indicator changes most, until each changes little beside its
distance from zero. That finds a feature in a number of steps that is logarithmic in its width.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from stages.numerics.indicators import Indicators, distance, indicators
from stages.numerics.intervals import Interval, enclose, magnitudes
from stages.numerics.tangents import tangent_program
from stages.problem.arrays import Array, Indices, Mask

BUDGET = 16384
"""Halvings for one indicator: enough for a point in 4D, or a ring a thousandth of the box wide."""
_INDICATORS_IN_FULL = 4  # All indicators together get this many budgets.
_BEAM = 8  # Past its budget, an indicator still follows this many cells down to its feature.
# No side is halved below this share of the box, or this many units in the last place of its ends.
_FINEST, _FINEST_ULPS = 2.0**-40, 64
# An indicator may change along an axis by this many times its distance, in up to 2, in 3, 4 and in
# more dimensions. The cells round a point multiply with the dimension, and must be wider to be few.
_ALLOWED_CHANGE = (2, 2, 2, 4, 6, 8)
_CHUNK_ENTRIES = 2**15  # Cells × axes bounded at once.


@dataclass(frozen=True)
class Partition:
    """The k cells from `lower` to `upper` (k, d), on the rest of which the formulas are smooth.

    A `sharp` cell has a lone kink, jump, pole or branch point in or beside it, which hides nothing.
    In an `unresolved` one the search gave up, and a feature may lie unseen. `bounds` (k, formulas,
    2) encloses each formula on each cell.
    """

    lower: Array
    upper: Array
    sharp: Mask
    unresolved: Mask
    bounds: Array

    @property
    def centers(self) -> Array:
        return (self.lower + self.upper) / 2


def partition(
    symbols: Sequence[sympy.Symbol],
    formulas: Sequence[sympy.Expr],
    lower: Array,
    upper: Array,
    within: Sequence[sympy.Expr] = (),
    budget: int = BUDGET,
) -> Partition:
    """Cells that tile the box and are graded toward every feature of the formulas.

    The box may be flat along some axes. Cells on which a formula of `within` is surely negative
    are left out.
    """
    lower, upper = (np.array(corner, dtype=float)[None] for corner in (lower, upper))
    search = _Search(tuple(symbols), tuple(formulas), tuple(within), lower[0], upper[0], budget)
    finished = []
    while True:
        chunks = np.array_split(np.arange(len(lower)), lower.size // _CHUNK_ENTRIES + 1)
        tests = [search.test(lower[chunk], upper[chunk]) for chunk in chunks]
        inside, bounds, rough, lone, nearness, axes = map(np.concatenate, zip(*tests))
        rough &= inside[:, None]
        axis, given_up = search.choose(upper - lower, rough, lone, nearness, axes)
        kept, halved = inside & (axis < 0), np.flatnonzero(axis >= 0)
        sharp = rough.any(axis=1) & ~given_up
        finished.append([part[kept] for part in (lower, upper, sharp, given_up, bounds)])
        if not len(halved):
            return Partition(*map(np.concatenate, zip(*finished)))
        along = axis[halved, None] == np.arange(lower.shape[1])
        lower, upper = lower[halved], upper[halved]
        middle = (lower + upper) / 2
        lower = np.concatenate([lower, np.where(along, middle, lower)])
        upper = np.concatenate([np.where(along, middle, upper), upper])


def indicator_values(found: Indicators, points: Array) -> Array:
    return found.at(points)


class _Search:
    def __init__(
        self,
        symbols: tuple[sympy.Symbol, ...],
        formulas: tuple[sympy.Expr, ...],
        within: tuple[sympy.Expr, ...],
        lower: Array,
        upper: Array,
        budget: int,
    ) -> None:
        self.found, self.margins = indicators(symbols, formulas), indicators(symbols, within)
        self.tangents = tangent_program(self.found.program)
        self.kinds = np.array(self.found.kinds, dtype=str)
        self.sides = np.where(upper > lower, upper - lower, 1)
        ulps = np.spacing(np.maximum(abs(lower), abs(upper)))
        self.finest = np.maximum(_FINEST * self.sides, _FINEST_ULPS * ulps)
        free = [x for x, moves in zip(symbols, upper > lower) if moves]
        dimension = sum(any(formula.has(x) for formula in formulas) for x in free)
        self.allowed = _ALLOWED_CHANGE[min(dimension, len(_ALLOWED_CHANGE) - 1)]
        self.budget, self.spent = budget, np.zeros(len(self.kinds))
        self.same_zeros = self._proportional(lower, upper)

    def _proportional(self, lower: Array, upper: Array) -> Mask:
        """Which pairs of indicators (m, m) are proportional, as x − y and 2y − 2x are."""
        points = np.random.default_rng(0).uniform(lower, upper, (16, len(lower)))
        outputs = enclose(self.found.program, [(x, x) for x in points.T])[: len(self.kinds)]
        values = np.reshape(
            [np.broadcast_to(u, len(points)) for u, _ in outputs], (-1, len(points))
        )
        with np.errstate(all="ignore"):
            values = values / np.linalg.norm(values, axis=1, keepdims=True)
            apart = np.minimum(*(abs(values[:, None] + sign * values).max(2) for sign in (1, -1)))
        return (apart < _FINEST) | np.eye(len(values), dtype=bool)

    def test(self, lower: Array, upper: Array) -> tuple[Array, ...]:
        """For k cells: whether each is inside, the formulas' bounds, and four arrays (k, m).

        They say whether an indicator is rough there, whether it is a lone front, how far it is
        from zero at the centre, and along which axis it changes most.
        """
        (cells, d), m = lower.shape, len(self.kinds)
        box = [(low[:, None], high[:, None]) for low, high in zip(lower.T, upper.T)]
        inside = np.ones(cells, dtype=bool)
        for _, greatest in enclose(self.margins.program, box)[2 * len(self.margins.kinds) :]:
            inside &= ~(np.ravel(greatest) < 0)

        # Each axis varies by the cell's side, so a derivative is the change along that side.
        sides = (upper - lower)[:, None] * np.eye(d)
        outputs = enclose(self.tangents, box + [(side, side) for side in sides.swapaxes(0, 1)])
        count = len(outputs) // 2
        rows = [*range(m), *range(2 * m, count)]
        least, greatest = _stacked(outputs[:count], (cells, 1))[..., 0]
        in_use, least, greatest = greatest[:, m : 2 * m] > 0, least[:, rows], greatest[:, rows]
        slopes = _stacked([outputs[count + row] for row in rows], (cells, d))
        slightest, changes = np.nan_to_num(magnitudes((*slopes,)), nan=0, posinf=1e300)

        # The mean value theorem tightens the bounds where terms cancel.
        middles = [((low + high) / 2,) * 2 for low, high in box]
        central = _stacked(enclose(self.found.program, middles), (cells, 1))[0, :, rows, 0].T
        reach = np.where(self.found.continuous & np.isfinite(central), changes.sum(2) / 2, np.nan)
        with np.errstate(invalid="ignore"):
            least, greatest = np.fmax(least, central - reach), np.fmin(greatest, central + reach)
            spread = (greatest - least)[:, :m]

        sizes = magnitudes((least[:, :m], greatest[:, :m]))[0]
        room = np.reshape(
            [distance(*pair) for pair in zip(self.found.kinds, sizes.T)], (m, cells)
        ).T
        rough = in_use & (np.fmin(changes[:, :m].max(axis=2), spread) > self.allowed * room)
        rough &= (self.kinds != "switch") | (sizes == 0)
        # A zero across which the indicator is monotone is a single sheet, and encloses nothing.
        sheet = np.isin(self.kinds, ("pole", "switch")) & (slightest[:, :m] > 0).any(axis=2)
        lone = sheet & ~(rough @ ~self.same_zeros)
        # Of axes with an unbounded change, the longest goes first.
        scores = changes[:, :m] * (
            1 + (changes[:, :m] >= 1e300) * (sides.sum(1) / self.sides)[:, None]
        )
        bounds = np.stack([least[:, m:], greatest[:, m:]], axis=-1)
        return inside, bounds, rough, lone, np.abs(central[:, :m]), scores.argmax(axis=2)

    def choose(
        self, sides: Array, rough: Mask, lone: Mask, nearness: Array, axes: Indices
    ) -> tuple[Indices, Mask]:
        """The axis along which to halve each cell, or −1; and where a feature may stay hidden."""
        divisible = rough & np.take_along_axis(sides > self.finest, axes, axis=1)
        wanted = divisible.copy()
        self.spent += divisible.sum(axis=0)
        exhausted = self.spent.sum() > _INDICATORS_IN_FULL * self.budget
        for column in np.flatnonzero((self.spent > self.budget) | exhausted):
            self.spent[column] = min(self.spent[column], self.budget + 1)
            hiding = np.flatnonzero(divisible[:, column] & ~lone[:, column])
            # Where several features cross there may be one that none of them shows alone.
            nearest = hiding[np.lexsort([nearness[hiding, column], -rough[hiding].sum(1)])[:_BEAM]]
            wanted[:, column] = False
            wanted[nearest, column] = self.kinds[column] != "wave"
        lengths = np.where(wanted, np.take_along_axis(sides / self.sides, axes, axis=1), 0)
        axis = np.full(len(sides), -1)
        if wanted.any():
            longest = np.take_along_axis(axes, lengths.argmax(axis=1)[:, None], axis=1)[:, 0]
            axis = np.where(wanted.any(axis=1), longest, -1)
        # At the finest size, a pole or a switch has been located, and a layer has been missed.
        located = ~divisible & np.isin(self.kinds, ("pole", "switch"))
        return axis, (rough & ~lone & ~located).any(axis=1)


def _stacked(intervals: Sequence[Interval], shape: tuple[int, int]) -> Array:
    """n intervals that broadcast to (k, d), as one array (2, k, n, d)."""
    stacked = np.empty((2, shape[0], len(intervals), shape[1]))
    for row, (least, greatest) in enumerate(intervals):
        stacked[0, :, row], stacked[1, :, row] = least, greatest
    return stacked
