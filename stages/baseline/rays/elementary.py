"""exp, sin and their relatives as plain arithmetic, which vectorises where the C library doesn't.

Each is a Taylor polynomial on a reduced argument, good to about two units in the last place.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from stages.numerics.compiled import interpreter
from stages.numerics.program import Program
from stages.numerics.tape import Number, Value, apply, record, where

# Split so that a whole multiple of each leading part is exact (Cody and Waite).
_LOG_TWO = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
# Out here the power of two is already 0 or infinite.
_LEAST_EXPONENT, _GREATEST_EXPONENT = -709.0, 710.0
_SATURATION = 20.0  # tanh has rounded to 1.

# The first term left out is below the rounding error.
_EXPM1 = [1 / math.factorial(k) for k in range(1, 14)]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(9)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(9)]


def expand(program: Program) -> Program:
    """The same program, with these functions written out."""

    def operation(name: str, *operands: Number) -> Number:
        if name in _EXPANSIONS and isinstance(operands[0], Value):
            return _EXPANSIONS[name](*operands)
        return apply(name, *operands)

    run = interpreter(program, lambda name: partial(operation, name), float)
    return record(lambda numbers: run(*numbers), program.inputs)


def _polynomial(coefficients: Sequence[float], x: Number) -> Number:
    total: Number = 0.0
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _reduce(x: Number, unit: Sequence[float]) -> tuple[Number, Number]:
    """k and r in x = k·unit + r, with |r| at most half a unit."""
    k = apply("rint", x * (1 / sum(unit)))
    for part in unit:
        x = x - k * part
    return k, x


def _exponential(x: Number) -> tuple[Number, Number]:
    """p and q in eˣ = p (1 + q), where p is a power of two."""
    x = where(x < _LEAST_EXPONENT, _LEAST_EXPONENT, x)
    k, r = _reduce(where(x > _GREATEST_EXPONENT, _GREATEST_EXPONENT, x), _LOG_TWO)
    return apply("power_of_two", k), r * _polynomial(_EXPM1, r)


def _exp(x: Number) -> Number:
    power, rest = _exponential(x)
    return power * (1 + rest)


def _expm1(x: Number) -> Number:
    power, rest = _exponential(x)
    return power * rest + (power - 1)


def _sine(x: Number, quarter_turns: int = 0) -> Number:
    k, r = _reduce(x, _HALF_PI)
    k = k + quarter_turns
    half_turns = apply("floor", 0.5 * k)
    value = where(2 * half_turns < k, _polynomial(_COSINE, r * r), r * _polynomial(_SINE, r * r))
    return where(2 * apply("floor", 0.25 * k) < half_turns, -value, value)


def _sinh(x: Number) -> Number:
    excess = _expm1(abs(x))
    return apply("copysign", 0.5 * (excess + excess / (excess + 1)), x)


def _tanh(x: Number) -> Number:
    excess = _expm1(2 * where(abs(x) > _SATURATION, _SATURATION, abs(x)))
    return apply("copysign", excess / (excess + 2), x)


_EXPANSIONS: dict[str, Callable[..., Number]] = {
    "exp": _exp,
    "sin": _sine,
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x) / _sine(x, 1),
    "sinh": _sinh,
    "cosh": lambda x: 0.5 * (_exp(abs(x)) + 1 / _exp(abs(x))),
    "tanh": _tanh,
}
