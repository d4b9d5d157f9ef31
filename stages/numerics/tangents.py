"""Forward-mode derivatives and rounding errors of programs, at a few times their own size."""

import math
from collections.abc import Callable
from functools import partial

from stages.numerics.compiled import interpreter
from stages.numerics.program import Program
from stages.numerics.tape import Number, Value, apply, dot, record, sqrt, where

Dual = tuple[Number, Number]
"""A value and its variation."""

# The partial derivatives of y = f(a) or f(a, b). Any other operation is piecewise constant.
_PARTIALS: dict[str, Callable[..., tuple[Number, ...]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "subtract": lambda y, a, b: (1.0, -1.0),
    "negative": lambda y, a: (-1.0,),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y * (1 / b)) if isinstance(b, Value) else (1 / b, 0.0),
    "power": lambda y, a, b: (b * apply("power", a, b - 1), y * apply("log", a)),
    "sqrt": lambda y, a: (0.5 / y,),
    "abs": lambda y, a: (apply("sign", a),),
    "exp": lambda y, a: (y,),
    "log": lambda y, a: (1 / a,),
    "sin": lambda y, a: (apply("cos", a),),
    "cos": lambda y, a: (-apply("sin", a),),
    "tan": lambda y, a: (1 + y * y,),
    "sinh": lambda y, a: (apply("cosh", a),),
    "cosh": lambda y, a: (apply("sinh", a),),
    "tanh": lambda y, a: (1 - y * y,),
    "arcsin": lambda y, a: (1 / sqrt(1 - a * a),),
    "arccos": lambda y, a: (-1 / sqrt(1 - a * a),),
    "arctan": lambda y, a: (1 / (1 + a * a),),
    "arcsinh": lambda y, a: (1 / sqrt(a * a + 1),),
    "arccosh": lambda y, a: (1 / sqrt(a * a - 1),),
    "arctanh": lambda y, a: (1 / (1 - a * a),),
    "arctan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "erf": lambda y, a: (2 / math.sqrt(math.pi) * apply("exp", -a * a),),
}


def tangent_program(program: Program) -> Program:
    """From (inputs…, their variations…) to (outputs…, their variations…)."""
    run = interpreter(program, lambda name: partial(_vary, name), lambda value: (value, 0.0))

    def both(numbers: list[Number]) -> list[Number]:
        values, variations = zip(*run(*zip(numbers, numbers[program.inputs :])))
        return [*values, *variations]

    return record(both, 2 * program.inputs)


def rounding_program(program: Program) -> Program:
    """From the inputs to a bound on each output's rounding error, in units of the machine epsilon.

    This is running error analysis: each operation adds its own size, and passes on its operands'
    errors by the sizes of its derivatives. Inputs and constants count as exact.
    """
    run = interpreter(program, lambda name: partial(_round, name), lambda value: (value, 0.0))
    return record(lambda x: [error for _, error in run(*((a, 0.0) for a in x))], program.inputs)


def _round(name: str, *operands: Dual) -> Dual:
    values, errors = zip(*operands)
    result, passed_on = _vary(name, *operands)
    if not isinstance(result, Value) or name not in _PARTIALS:
        return result, passed_on
    return result, abs(result) + dot(map(abs, _PARTIALS[name](result, *values)), errors)


def _vary(name: str, *operands: Dual) -> Dual:
    values, variations = zip(*operands)
    result = apply(name, *values)
    if not isinstance(result, Value):
        return result, 0.0
    if name == "where":
        return result, where(values[0], *variations[1:])
    if name in ("minimum", "maximum"):
        return result, where(apply("equal", result, values[0]), *variations)
    if name not in _PARTIALS:
        return result, 0.0
    return result, dot(_PARTIALS[name](result, *values), variations)
