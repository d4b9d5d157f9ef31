"""The series of the elementary functions at a place, and how far each can be trusted.

A series can't tell from its own terms how far it holds: tanh(1000 (1 − t)) is 1 to hundreds of
digits in every term. So each function f(a + u) sets its own limit, by how soon u grows to the
distance from a to the nearest singularity of f.
"""

import math
from functools import reduce
from typing import Any

import sympy

from stages.problem.evaluable.local import LocalAlgebra, value_of
from stages.problem.evaluable.series import NEGLIGIBLE, NoSeries, Series, mp, single, total

_UNDERFLOW = 1500  # The exponential of minus half of this is 0 in double precision.

_QUOTIENTS = {
    sympy.tan: lambda x: sympy.sin(x) / sympy.cos(x),
    sympy.cot: lambda x: sympy.cos(x) / sympy.sin(x),
    sympy.sec: lambda x: 1 / sympy.cos(x),
    sympy.csc: lambda x: 1 / sympy.sin(x),
    sympy.coth: lambda x: 1 / sympy.tanh(x),
    sympy.sech: lambda x: 1 / sympy.cosh(x),
    sympy.csch: lambda x: 1 / sympy.sinh(x),
}
# With f″ = s f and f′ = c g, given as (s, c, g): f(a + u) = f(a) even(u) + f′(a) odd(u).
_ENTIRE = {
    sympy.exp: (1, 1, sympy.exp),
    sympy.sinh: (1, 1, sympy.cosh),
    sympy.cosh: (1, 1, sympy.sinh),
    sympy.sin: (-1, 1, sympy.cos),
    sympy.cos: (-1, -1, sympy.sin),
}
# These have the derivative c (m + n x²)ᵖ, given as (c, m, n, p).
_INVERSES = {
    sympy.asin: (1, 1, -1, -0.5),
    sympy.acos: (-1, 1, -1, -0.5),
    sympy.atan: (1, 1, 1, -1),
    sympy.asinh: (1, 1, 1, -0.5),
    sympy.acosh: (1, -1, 1, -0.5),
    sympy.atanh: (1, 1, -1, -1),
}
_INTEGRALS = (sympy.log, sympy.erf, *_INVERSES)


class Expansion(LocalAlgebra):
    """`limits` has, for each function expanded, the series that must stay below 1 in size."""

    def __init__(self, *arguments: Any) -> None:
        self.limits: list[Series] = []
        super().__init__(*arguments)

    def function(self, node: sympy.Expr) -> Series:
        if node.func in _QUOTIENTS:
            return self.series(_QUOTIENTS[node.func](*node.args))
        if node.is_Pow and not node.exp.is_number:
            logarithm = self.series(sympy.log(node.base))
            return self._entire(sympy.exp, self.product(logarithm, self.series(node.exp)))
        if isinstance(node, sympy.Max | sympy.Min):
            return reduce(lambda a, b: self._extreme(node.func, a, b), map(self.series, node.args))
        if node.func not in (sympy.Pow, sympy.Abs, sympy.tanh, *_ENTIRE, *_INTEGRALS):
            raise NoSeries
        argument = self.series(node.args[0])
        if node.is_Pow:
            return self._power(argument, value_of(node.exp))
        if isinstance(node, sympy.Abs):
            return self._absolute(argument)
        if isinstance(node, sympy.tanh):
            return self._tanh(argument)
        if node.func in _ENTIRE:
            return self._entire(node.func, argument)
        start, _ = self._split(argument)
        slope = self.product(self._slope(node.func, argument), argument.derivative())
        return total([self._value(node.func, start), slope.integral()])

    def _slope(self, function: Any, a: Series) -> Series:
        if function is sympy.log:
            return self._power(a, -mp.one)
        square = self.product(a, a)
        if function is sympy.erf:
            return self._entire(sympy.exp, square.times(-1)).times(2 / mp.sqrt(mp.pi))
        factor, one, sign, exponent = _INVERSES[function]
        return self._power(total([single(one), square.times(sign)]), mp.mpf(exponent)).times(factor)

    def _split(self, argument: Series) -> tuple[sympy.Expr, Series]:
        """a and u, where the argument is a + u and u vanishes at the place."""
        self._require_expandable(argument)
        if argument.valuation < 0 or argument.order <= 0:
            raise NoSeries
        start = argument.coefficient(0)
        return self.formula(start), total([argument, start.times(-1)])

    def _require_expandable(self, argument: Series) -> None:
        if argument.generators & self.local or not any(power for power, _ in argument.terms):
            raise NoSeries

    def _value(self, function: Any, start: sympy.Expr) -> Series:
        """sin π and log 1 are zero, though their arguments are rounded."""
        value = self.constant(function(start))
        if start.is_number and function in (sympy.sin, sympy.cos, sympy.log):
            is_zero = abs(value.terms.get((0, ()), 0)) < NEGLIGIBLE * abs(value_of(start))
            return single(0) if is_zero else value
        return value

    def _entire(self, function: Any, argument: Series) -> Series:
        if function is sympy.exp and argument.valuation < 0:
            return self._flat(argument)
        start, u = self._split(argument)
        self.limits.append(u.times(0.5))  # The terms of exp u fall from the start if |u| < 2.
        sign, factor, derivative = _ENTIRE[function]
        even, odd = self.taylor.even_and_odd(u, sign)
        value, slope = self._value(function, start), self._value(derivative, start).times(factor)
        return total([self.product(value, even), self.product(slope, odd)])

    def _flat(self, argument: Series) -> Series:
        """exp(−1/t²) vanishes with all its derivatives."""
        power, lead, rest = self._factored(argument)
        number = lead.terms.get((0, ()), 0)
        if lead.generators or number >= 0 or (power % 2 and not self.place.radial):
            raise NoSeries
        self.limits += [rest, single(_UNDERFLOW / -number, -power)]
        return Series({}, self.taylor.length)

    def _tanh(self, argument: Series) -> Series:
        """By the addition formula, in which nothing overflows."""
        start, u = self._split(argument)
        self.limits.append(u.times(2 / mp.pi))
        cosh, sinh = self.taylor.even_and_odd(u, 1)
        value = self.constant(sympy.tanh(start))
        above = total([sinh, self.product(value, cosh)])
        below = total([cosh, self.product(value, sinh), single(-1)])
        return self.product(above, self.taylor.power(below, -mp.one))

    def _factored(self, series: Series) -> tuple[int, Series, Series]:
        """k, c and u, where the series is c tᵏ (1 + u)."""
        self._require_expandable(series)
        power = series.valuation
        lead = series.coefficient(power)
        rest = total([series.times(1, -power), lead.times(-1)])
        return power, lead, self.product(rest, self._constant_power(lead, -mp.one))

    def _constant_power(self, base: Series, exponent: Any) -> Series:
        if not base.generators:
            if base.terms[0, ()] < 0 and not mp.isint(exponent):
                raise NoSeries
            return single(base.terms[0, ()] ** exponent)
        if not mp.isint(exponent):
            return self.constant(self.formula(base) ** self.formula(single(exponent)))
        if len(base.terms) > 1:
            return self.generator(self.formula(base), int(exponent))
        (((_, monomial), number),) = base.terms.items()
        return single(number**exponent, 0, tuple((g, e * int(exponent)) for g, e in monomial))

    def _power(self, base: Series, exponent: Any) -> Series:
        power, lead, u = self._factored(base)
        # Where t has both signs, √(t²) is not t.
        is_signed_root = power and not self.place.radial and not mp.isint(exponent)
        if is_signed_root or not mp.isint(power * exponent):
            raise NoSeries
        factor = self._constant_power(lead, exponent).times(1, int(power * exponent))
        if not u.terms and u.order == math.inf:
            return factor
        self.limits.append(u.times(max(1, abs(exponent) / 2)))
        return self.product(factor, self.taylor.power(u, exponent))

    def _absolute(self, argument: Series) -> Series:
        return self._power(self.product(argument, argument), mp.mpf(0.5))

    def _extreme(self, function: Any, a: Series, b: Series) -> Series:
        """Whichever is the larger, or the smaller, near the place."""
        power, lead, u = self._factored(total([a, b.times(-1)]))
        if lead.generators or (power % 2 and not self.place.radial):
            raise NoSeries
        self.limits.append(u)
        return a if (lead.terms[0, ()] > 0) == (function is sympy.Max) else b
