"""Equal formulas evaluated together, with each point's value from one that keeps its digits there.

Rounding error is measured by running the program again with every result disturbed in its last
places, as in Vignes's CESTAC method.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy

from stages.numerics.compiled import interpreter, numpy_operation
from stages.numerics.program import Program, flatten
from stages.problem.arrays import Array

_DISTURBANCE = 4 * np.finfo(float).eps  # Large enough not to be rounded away itself.
_RUNS = 2  # One run shows a hundredth of the error at one point in 100, and two at one in 10,000.
_MARGIN = 100  # So a later formula must seem this much better to be preferred.
# A lost value's error is this share of the usual value, and this many times the usual error.
_LOST_SHARE, _LOST_MULTIPLE = 1e-3, 1e6


def steadiest_values(
    symbols: Sequence[sympy.Symbol], forms: Sequence[sympy.Expr], points: Array
) -> Array:
    """The values (m,) of one function, given in several `forms`, at points (m, n).

    A value below its rounding error is 0. One that every form loses, as at a pole, is NaN.
    """
    values, errors = _with_errors(flatten(symbols, forms[:1]), points)
    for form in forms[1:]:
        others, theirs = _with_errors(flatten(symbols, [form]), points)
        # A denominator that is all rounding error makes a value and its changes falsely small.
        with np.errstate(invalid="ignore"):
            disagrees = abs(others - values) > _MARGIN * errors
        is_sound = (theirs <= _LOST_SHARE * abs(others)) & ~disagrees
        better = is_sound & (_MARGIN * theirs < errors)
        values, errors = np.where(better, others, values), np.where(better, theirs, errors)
    known = np.isfinite(errors)
    if known.any():
        sizes = np.maximum(abs(values), np.median(abs(values[known])))
        usual = np.median(errors[known])
        known &= errors <= np.maximum(_LOST_SHARE * sizes, _LOST_MULTIPLE * usual)
    return np.where(known, np.where(abs(values) > errors, values, 0.0), np.nan)


def _with_errors(program: Program, points: Array) -> tuple[Array, Array]:
    """The error is infinite where the value is not finite."""
    generator, count = np.random.default_rng(0), len(points)
    factors = 1 + _DISTURBANCE * generator.standard_normal(2 * count + 1024)

    def disturbed(name: str) -> Callable[..., Any]:
        def operation(*operands: Any) -> Any:
            result, start = numpy_operation(name)(*operands), generator.integers(count + 1024)
            is_rounded = np.ndim(result) and result.dtype == float
            return result * factors[start : start + count] if is_rounded else result

        return operation

    with np.errstate(all="ignore"):
        plain, *others = (
            np.broadcast_to(interpreter(program, operation, np.float64)(*points.T)[0], count)
            for operation in (numpy_operation, *[disturbed] * _RUNS)
        )
        errors = np.abs(np.subtract(others, plain)).max(axis=0)
    return plain, np.where(np.isfinite(errors), errors, np.inf)
