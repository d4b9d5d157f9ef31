"""Exact values written back as short formulas."""

from dataclasses import dataclass

import sympy

from stages.geometry.algebra.fractions import Field, Product
from stages.geometry.algebra.polynomials import (
    OverBudget,
    Polynomial,
    exponent,
    generators_of,
    monomial,
)

MOST_TERMS = 150  # A longer polynomial is harder to read than the unsimplified formula.
_WRITING = 400  # What making one SymPy term costs, in operations on terms.


@dataclass(frozen=True)
class Circle:
    """The generators `cosine` and `cosine + 1`, with cos² + sign × sin² = 1."""

    cosine: int
    sign: int
    angle: sympy.Expr

    def function(self, name: str) -> sympy.Expr:
        return getattr(sympy, name if self.sign > 0 else name + "h")(self.angle)


class Writer:
    def __init__(self, field: Field) -> None:
        self.generators: list[sympy.Expr] = []
        self.circles: list[Circle] = []
        self._field = field
        self._written: dict[int, tuple[int, sympy.Expr]] = {}

    def formula(self, value: Product) -> sympy.Expr:
        if any(len(self._field.factors[number]) > MOST_TERMS for number in value.powers):
            raise OverBudget
        value = self._field.factorised(value)
        coefficient = sympy.Rational(*value.coefficient.as_integer_ratio())
        powers: dict[sympy.Expr, int] = {}
        for number, power in value.powers.items():
            sign, factor = self._factor(number)
            coefficient *= sign ** abs(power)
            powers[factor] = powers.get(factor, 0) + power
        for circle in self.circles:
            _take_tangents(powers, circle)
        return sympy.Mul(coefficient, *(factor**power for factor, power in powers.items()))

    def _factor(self, number: int) -> tuple[int, sympy.Expr]:
        """A sign, and the factor with that sign taken out so that it has few minus signs."""
        if number not in self._written:
            p = self._field.factors[number]
            for circle in self.circles:
                p = self._shortest(p, circle)
            self._field.ring.spend(_WRITING * len(p))
            # On a tie, 1 − 2x and r − 2M are the usual ways round.
            plainest = min(p, key=lambda m: (m != 0, abs(p[m]), m))
            balance = sum(1 if c > 0 else -1 for c in p.values()) or p[plainest]
            sign = 1 if balance > 0 else -1
            self._written[number] = (
                sign,
                sympy.Add(*(self._term(m, sign * c) for m, c in p.items())),
            )
        return self._written[number]

    def _term(self, m: int, c: int) -> sympy.Expr:
        return sympy.Mul(c, *(self.generators[g] ** exponent(m, g) for g in generators_of({m: c})))

    def _shortest(self, p: Polynomial, circle: Circle) -> Polynomial:
        """Each coefficient in powers of the cosine or of the sine, as in a² cos² + b² sin²."""
        cosine, sine = circle.cosine, circle.cosine + 1
        parts: dict[int, Polynomial] = {}
        for m, c in p.items():
            own = monomial(cosine, exponent(m, cosine)) + monomial(sine, exponent(m, sine))
            parts.setdefault(m - own, {})[m] = c
        square = {0: 1, monomial(sine, 2): -circle.sign}
        shortest: Polynomial = {}
        for part in parts.values():
            in_sines = self._field.ring.eliminate(part, cosine, 2, square)
            shortest |= min(part, in_sines, key=_awkwardness)
        return shortest


def _awkwardness(p: Polynomial) -> tuple[int, int]:
    """Terms, then terms of the rarer sign: those lose digits when the formula is evaluated."""
    negative = sum(c < 0 for c in p.values())
    return len(p), min(negative, len(p) - negative)


def _take_tangents(powers: dict[sympy.Expr, int], circle: Circle) -> None:
    cosine, sine = circle.function("cos"), circle.function("sin")
    for above, below, name in ((sine, cosine, "tan"), (cosine, sine, "cot")):
        if powers.get(above, 0) == -powers.get(below, 0) > 0:
            powers[circle.function(name)] = powers.pop(above)
            del powers[below]
