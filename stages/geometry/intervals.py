"""Formulas at a point, in interval arithmetic: an interval without zero proves a value nonzero."""

import random
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import mul
from typing import Any

import mpmath
import sympy

from stages.geometry.derivatives import UNKNOWN_FUNCTIONS, derivative

DIGITS = 100
_FLOAT_SLACK = 16  # Bits of an inexact constant that SymPy's own arithmetic may have spoilt.

Interval = Any

# A context of our own, whose precision never changes: mpmath's shared one is global state.
iv = mpmath.MPIntervalContext()
iv.dps = DIGITS


class Undefined(ArithmeticError):
    """A formula has no finite real value at the point, or none that can be certified."""


class Intervals:
    """Arithmetic at one point. Exact zeros are the integer 0.

    Derivatives of unknown functions are independent of each other, so each gets a random value.
    """

    def __init__(self, point: Mapping[sympy.Expr, float]) -> None:
        self._values: dict[sympy.Basic, Interval] = {x: iv.mpf(v) for x, v in point.items()}
        self._random = random.Random(repr(list(point.values())))

    def rate(self, formula: sympy.Expr, *variables: sympy.Symbol) -> Interval:
        formula = reduce(derivative, variables, formula)
        return 0 if formula == 0 else self.value(formula)

    def total(self, terms: Iterable[Interval]) -> Interval:
        return sum(terms)

    def reciprocal(self, value: Interval) -> Interval:
        if may_be_zero(value):
            raise ZeroDivisionError
        return 1 / value

    def value(self, node: sympy.Basic) -> Interval:
        if node not in self._values:
            try:
                value = self._evaluate(node)
            except (ValueError, ZeroDivisionError) as error:
                raise Undefined from error
            if not isinstance(value, iv.mpf) or not abs(value).b < iv.inf:
                raise Undefined
            self._values[node] = value
        return self._values[node]

    def _evaluate(self, node: sympy.Basic) -> Interval:
        if node.is_Rational:
            return iv.mpf(node.p) / node.q
        if node.is_Float:
            slack = iv.mpf([-1, 1]) / 2 ** (node._prec - _FLOAT_SLACK)
            return self._evaluate(sympy.Rational(node)) * (1 + slack)
        if node.is_Atom:
            return {sympy.pi: +iv.pi, sympy.E: +iv.e}.get(node)
        if isinstance(node, UNKNOWN_FUNCTIONS):
            return iv.mpf(self._random.uniform(-1, 1))
        if isinstance(node, sympy.Piecewise):
            return next((self.value(v) for v, holds in node.args if self.holds(holds)), None)
        if node.is_Pow and node.exp.is_Integer:
            return self.value(node.base) ** int(node.exp)
        return _FUNCTIONS[node.func.__name__](*map(self.value, node.args))

    def holds(self, condition: sympy.Basic) -> bool:
        if condition.is_Atom:
            return bool(condition)
        if not condition.is_Relational:
            return bool(condition.func(*map(self.holds, condition.args)))
        return bool(condition.func(_sign(self.value(condition.lhs - condition.rhs)), 0))


def may_be_zero(value: Interval) -> bool:
    return isinstance(value, int) or 0 in value


def _sign(x: Interval) -> int:
    if may_be_zero(x):
        raise Undefined
    return 1 if x > 0 else -1


def _erf(x: Interval) -> Interval:
    points = mpmath.MPContext()
    points.dps = 2 * DIGITS
    ends = iv.mpf([points.erf(points.mpf(end)) for end in (x.a, x.b)])
    return ends * (1 + iv.mpf([-1, 1]) / 10**DIGITS)


def _sinh(x: Interval) -> Interval:
    return (iv.exp(x) - iv.exp(-x)) / 2


def _cosh(x: Interval) -> Interval:
    return (iv.exp(x) + iv.exp(-x)) / 2


# By SymPy's names, in terms of the few functions that mpmath has for intervals.
_FUNCTIONS: dict[str, Callable[..., Interval]] = {
    **{name: getattr(iv, name) for name in "sin cos tan exp atan2".split()},
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: reduce(mul, factors),
    "Pow": pow,
    "log": iv.ln,
    "cot": lambda x: iv.cos(x) / iv.sin(x),
    "sec": lambda x: 1 / iv.cos(x),
    "csc": lambda x: 1 / iv.sin(x),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": lambda x: _sinh(x) / _cosh(x),
    "coth": lambda x: _cosh(x) / _sinh(x),
    "sech": lambda x: 1 / _cosh(x),
    "csch": lambda x: 1 / _sinh(x),
    "asin": lambda x: iv.atan2(x, iv.sqrt(1 - x**2)),
    "acos": lambda x: iv.atan2(iv.sqrt(1 - x**2), x),
    "atan": lambda x: iv.atan2(x, 1),
    "asinh": lambda x: iv.ln(x + iv.sqrt(x**2 + 1)),
    "acosh": lambda x: iv.ln(x + iv.sqrt(x**2 - 1)),
    "atanh": lambda x: iv.ln((1 + x) / (1 - x)) / 2,
    "erf": _erf,
    "Abs": abs,
    "Seam": lambda x: x,
    "sign": lambda x: iv.mpf(_sign(x)),
    "Heaviside": lambda x, _: iv.mpf(_sign(x) + 1) / 2,
    "Max": lambda *xs: iv.mpf([max(x.a for x in xs), max(x.b for x in xs)]),
    "Min": lambda *xs: iv.mpf([min(x.a for x in xs), min(x.b for x in xs)]),
}
