"""Interval arithmetic on arrays of doubles, in which any `Program` can be run.

An interval is a pair (lower, upper), and a truth value is one within [0, 1]. The part of an
argument that lies outside a function's real domain is ignored. Nothing is rounded outward, so a
bound holds up to rounding.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from stages.numerics.compiled import interpreter, numpy_operation
from stages.numerics.program import Program
from stages.numerics.tangents import tangent_program
from stages.problem.arrays import Array, Mask

Interval = tuple[Any, Any]
"""Arrays or numbers that broadcast, of floats or of truth values."""


def enclose(program: Program, inputs: Sequence[Interval]) -> list[Interval]:
    """Bounds on each output while the inputs range over their intervals, which broadcast."""
    run = interpreter(program, _RULES.__getitem__, lambda value: (np.float64(value),) * 2)
    with np.errstate(all="ignore"):
        return run(*inputs)


@dataclass(frozen=True)
class Enclosure:
    """What is known of a program's n outputs on k boxes in d dimensions.

    `lower`, `upper` and the `central` values are (k, n). The changes (k, n, d) bound the size of
    each partial derivative, times the box's side along it.
    """

    lower: Array
    upper: Array
    central: Array
    least_change: Array
    greatest_change: Array

    def tightened(self, continuous: Mask) -> Interval:
        """The bounds, cut down by the mean value theorem, which helps where terms cancel."""
        usable = continuous & np.isfinite(self.central)
        reach = np.where(usable, self.greatest_change.sum(axis=2) / 2, np.nan)
        return np.fmax(self.lower, self.central - reach), np.fmin(self.upper, self.central + reach)


def enclose_on_boxes(program: Program, lower: Array, upper: Array) -> Enclosure:
    """Bounds on the outputs and their gradients over the boxes from `lower` to `upper` (k, d)."""
    (k, d), n = lower.shape, len(program.outputs)
    box = [(low[:, None], high[:, None]) for low, high in zip(lower.T, upper.T)]
    sides = [(side, side) for side in (upper - lower) * np.eye(d)[:, None]]
    outputs = enclose(_with_tangents(program), box + sides)
    middles = enclose(program, [((low + high) / 2,) * 2 for low, high in box])
    least, greatest = _stacked(outputs[:n], k, 1)[..., 0]
    changes = np.nan_to_num(magnitudes((*_stacked(outputs[n:], k, d),)), posinf=np.inf)
    return Enclosure(least, greatest, _stacked(middles, k, 1)[0, ..., 0], *changes)


_with_tangents = lru_cache(maxsize=16)(tangent_program)


def _stacked(intervals: Sequence[Interval], k: int, d: int) -> Array:
    """n intervals that broadcast to (k, d), as one array (2, k, n, d)."""
    stacked = np.empty((2, k, len(intervals), d))
    for row, (least, greatest) in enumerate(intervals):
        stacked[0, :, row], stacked[1, :, row] = least, greatest
    return stacked


def magnitudes(a: Interval) -> Interval:
    """The least and the greatest absolute value."""
    return np.maximum(np.maximum(a[0], -a[1]), 0), np.maximum(-a[0], a[1])


def _negative(a: Interval) -> Interval:
    return -a[1], -a[0]


def _add(a: Interval, b: Interval) -> Interval:
    """Where two overflows cancel, nothing is known."""
    return np.fmax(a[0] + b[0], -np.inf), np.fmin(a[1] + b[1], np.inf)


def _multiply(a: Interval, b: Interval) -> Interval:
    if a is b:
        least, greatest = magnitudes(a)
        return least * least, greatest * greatest
    # 0 × ∞ is NaN, which fmin and fmax pass over. If all four are NaN, one factor is exactly 0.
    p, q, r, s = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    lower, upper = np.fmin(np.fmin(p, q), np.fmin(r, s)), np.fmax(np.fmax(p, q), np.fmax(r, s))
    unknown = np.isnan(p + q + r + s)
    if unknown.any():
        return np.where(unknown, np.fmin(lower, 0), lower), np.where(
            unknown, np.fmax(upper, 0), upper
        )
    return lower, upper


def _divide(a: Interval, b: Interval) -> Interval:
    lower = np.where((b[0] < 0) & (b[1] >= 0), -np.inf, 1 / np.where(b[1] == 0, -0.0, b[1]))
    upper = np.where((b[0] <= 0) & (b[1] > 0), np.inf, 1 / np.abs(b[0]) * np.where(b[0] < 0, -1, 1))
    return _multiply(a, (lower, upper))


def _increasing(name: str, start: float, stop: float, a: Interval) -> Interval:
    function = numpy_operation(name)
    return function(np.clip(a[0], start, stop)), function(np.clip(a[1], start, stop))


def _power(a: Interval, b: Interval) -> Interval:
    size = _RULES["exp"](_multiply(b, _RULES["log"](magnitudes(a))))
    # A negative base has only whole powers, of which the odd ones keep its sign.
    odd = (b[0] == b[1]) & (b[0] % 2 == 1)
    return _multiply(size, _where((odd, odd), _RULES["sign"](a), (np.ones(()),) * 2))


def _reaches(a: Interval, place: float, period: float) -> Mask:
    """Whether the interval holds `place` plus some whole number of periods."""
    return ~(np.ceil((a[0] - place) / period) > np.floor((a[1] - place) / period)) | np.isinf(a[0])


def _wave(function: np.ufunc, crest: float, a: Interval) -> Interval:
    ends = function(a[0]), function(a[1])
    lower = np.where(_reaches(a, crest + np.pi, 2 * np.pi), -1.0, np.minimum(*ends))
    return lower, np.where(_reaches(a, crest, 2 * np.pi), 1.0, np.maximum(*ends))


def _tan(a: Interval) -> Interval:
    pole = _reaches(a, np.pi / 2, np.pi)
    return np.where(pole, -np.inf, np.tan(a[0])), np.where(pole, np.inf, np.tan(a[1]))


def _arctan2(y: Interval, x: Interval) -> Interval:
    corners = np.array(np.broadcast_arrays(*(np.arctan2(p, q) for p in y for q in x)))
    cut = (x[0] < 0) & (y[0] < 0) & (y[1] >= 0)
    return np.where(cut, -np.pi, corners.min(axis=0)), np.where(cut, np.pi, corners.max(axis=0))


def _where(condition: Interval, a: Interval, b: Interval) -> Interval:
    surely, possibly = condition
    lower = np.where(surely, a[0], np.where(possibly, np.minimum(a[0], b[0]), b[0]))
    return lower, np.where(surely, a[1], np.where(possibly, np.maximum(a[1], b[1]), b[1]))


def _equal(a: Interval, b: Interval) -> Interval:
    return (a[0] == b[1]) & (a[1] == b[0]), (a[0] <= b[1]) & (b[0] <= a[1])


def _not(a: Interval) -> Interval:
    return np.logical_not(a[1]), np.logical_not(a[0])


def _endwise(function: np.ufunc, a: Interval, b: Interval) -> Interval:
    return function(a[0], b[0]), function(a[1], b[1])


# The increasing functions, each with the ends of its real domain.
_INCREASING = {
    **dict.fromkeys("exp sinh tanh arctan arcsinh erf sign floor ceil".split(), (-np.inf, np.inf)),
    **dict.fromkeys(("sqrt", "log"), (0.0, np.inf)),
    **dict.fromkeys(("arcsin", "arctanh"), (-1.0, 1.0)),
    "arccosh": (1.0, np.inf),
}
_RULES: dict[str, Callable[..., Interval]] = {
    **{name: partial(_increasing, name, *ends) for name, ends in _INCREASING.items()},
    **{
        name: partial(_endwise, getattr(np, name))
        for name in ("minimum", "maximum", "logical_and", "logical_or")
    },
    "add": _add,
    "subtract": lambda a, b: _add(a, _negative(b)),
    "negative": _negative,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
    "abs": magnitudes,
    "cosh": lambda a: _increasing("cosh", 0, np.inf, magnitudes(a)),
    "arccos": lambda a: _increasing("arccos", -1, 1, a)[::-1],
    "sin": partial(_wave, np.sin, np.pi / 2),
    "cos": partial(_wave, np.cos, 0.0),
    "tan": _tan,
    "arctan2": _arctan2,
    "where": _where,
    "less": lambda a, b: (a[1] < b[0], a[0] < b[1]),
    "less_equal": lambda a, b: (a[1] <= b[0], a[0] <= b[1]),
    "greater": lambda a, b: (a[0] > b[1], a[1] > b[0]),
    "greater_equal": lambda a, b: (a[0] >= b[1], a[1] >= b[0]),
    "equal": _equal,
    "not_equal": lambda a, b: _not(_equal(a, b)),
    "logical_not": _not,
}
