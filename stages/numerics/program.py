"""Formulas flattened into straight-line programs, in which each distinct operation occurs once.

No source text is generated, so nothing that a user typed can run as code.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import sympy

from stages.problem.continuation import CANCELLED, Outweighed, Snapped
from stages.problem.evaluable.seams import Seam

# Operations carry their NumPy names.
_FUNCTIONS = {
    **{getattr(sympy, f): f for f in "sin cos tan sinh cosh tanh exp log sign floor erf".split()},
    **{getattr(sympy, "a" + f): "arc" + f for f in "sin cos tan sinh cosh tanh".split()},
    sympy.Abs: "abs",
    sympy.ceiling: "ceil",
    sympy.Not: "logical_not",
    sympy.Lt: "less",
    sympy.Le: "less_equal",
    sympy.Gt: "greater",
    sympy.Ge: "greater_equal",
    sympy.Eq: "equal",
    sympy.Ne: "not_equal",
}
_FOLDS = {
    sympy.Min: "minimum",
    sympy.Max: "maximum",
    sympy.And: "logical_and",
    sympy.Or: "logical_or",
}
_RECIPROCALS = {
    sympy.cot: "tan",
    sympy.sec: "cos",
    sympy.csc: "sin",
    sympy.coth: "tanh",
    sympy.sech: "cosh",
    sympy.csch: "sinh",
}
# Repeated squaring is faster than pow() up to about here, and as accurate.
_LARGEST_UNROLLED_POWER = 64
HIGH_POWER = 16
"""From here on a power is much like an exponential: as narrow, and as quick to overflow."""

Step = float | tuple[str, tuple[int, ...]]
"""A constant, or (operation, slots)."""


@dataclass(frozen=True)
class Program:
    """Slots hold the inputs, then one value for each step."""

    inputs: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]


def flatten(
    symbols: Sequence[sympy.Symbol],
    formulas: Sequence[sympy.Basic],
    largest_unrolled: int = _LARGEST_UNROLLED_POWER,
) -> Program:
    """The program that evaluates the formulas. Powers up to `largest_unrolled` become products."""
    builder = _Builder(symbols, largest_unrolled)
    outputs = tuple(builder.slot(formula) for formula in formulas)
    return Program(len(symbols), tuple(builder.steps), outputs)


def _balanced(factors: Sequence[sympy.Basic]) -> Sequence[sympy.Basic]:
    """The factors of a product, with the size of its coefficient put back into its high powers.

    SymPy writes (x/4)⁶⁰⁰ as 4⁻⁶⁰⁰ x⁶⁰⁰, of which one factor underflows and the other overflows.
    """
    powers = [f for f in factors if f.is_Pow and f.exp.is_Integer and abs(f.exp) >= HIGH_POWER]
    if not (powers and factors[0].is_Number):
        return factors
    degree = sum(abs(power.exp) for power in powers)
    scale = sympy.Integer(2) ** round(float(sympy.log(abs(factors[0].evalf()), 2) / degree))
    if scale == 1:
        return factors
    scaled = (
        sympy.Pow(
            sympy.Mul(scale ** sympy.sign(f.exp), f.base, evaluate=False), f.exp, evaluate=False
        )
        for f in powers
    )
    return [factors[0] / scale**degree, *scaled, *(f for f in factors[1:] if f not in powers)]


class _Builder:
    def __init__(self, symbols: Sequence[sympy.Symbol], largest_unrolled: int) -> None:
        self.inputs, self.largest_unrolled = len(symbols), largest_unrolled
        self.slots: dict[sympy.Basic, int] = {symbol: i for i, symbol in enumerate(symbols)}
        self.steps: dict[Step, int] = {}

    def slot(self, node: sympy.Basic) -> int:
        if node not in self.slots:
            self.slots[node] = self._translate(node)
        return self.slots[node]

    def _constant(self, value: float) -> int:
        return self.steps.setdefault(value, self.inputs + len(self.steps))

    def _apply(self, operation: str, *slots: int) -> int:
        return self.steps.setdefault((operation, slots), self.inputs + len(self.steps))

    def _fold(self, operation: str, slots: Sequence[int]) -> int:
        return reduce(lambda a, b: self._apply(operation, a, b), slots)

    def _translate(self, node: sympy.Basic) -> int:
        if node.is_Symbol:
            raise ValueError(f"the symbol {node} has no value")
        if node.is_Atom:
            real = node is not sympy.nan and node.is_extended_real
            return self._constant(float(node) if real else float("nan"))
        if node.is_Pow:
            return self._power(*node.args)
        if node.is_Mul:
            return self._product(node.args)
        if isinstance(node, sympy.exp) and node.exp.could_extract_minus_sign():
            # Written so that it shows as the reciprocal of another exponential, if there is one.
            return self._apply("exp", self._apply("negative", self.slot(-node.exp)))
        if isinstance(node, sympy.Piecewise):
            return self._piecewise(node.args)
        if isinstance(node, sympy.DiracDelta):  # A kink's derivative, away from the kink.
            return self._constant(0.0)
        return self._call(node.func, [self.slot(argument) for argument in node.args])

    def _call(self, function: type, slots: list[int]) -> int:
        if function is sympy.Add:
            return self._fold("add", slots)
        if function in _FOLDS:
            return self._fold(_FOLDS[function], slots)
        if function in _RECIPROCALS:
            return self._reciprocal(self._apply(_RECIPROCALS[function], *slots))
        if function is sympy.Heaviside:
            doubled = self._apply("add", self._apply("sign", slots[0]), self._constant(1.0))
            return self._apply("multiply", doubled, self._constant(0.5))
        if function is sympy.atan2:
            return self._apply("arctan2", self._unsigned_zero(slots[0]), slots[1])
        if function is Snapped:
            return self._snapped(*slots)
        if function is Outweighed:
            return self._outweighed(*slots)
        # SymPy writes these where it can't prove a part real; such a part is NaN here already.
        if function in (sympy.re, sympy.conjugate):
            return slots[0]
        if function is Seam:
            return slots[0]
        if function is sympy.im:
            return self._constant(0.0)
        if function not in _FUNCTIONS:
            raise ValueError(f"{function} can't be evaluated numerically")
        return self._apply(_FUNCTIONS[function], *slots)

    def _unsigned_zero(self, slot: int) -> int:
        """The same number, but 0 for −0, at which atan2 would give −π in place of π."""
        least = self._constant(sys.float_info.min)
        return self._apply("subtract", self._apply("add", slot, least), least)

    def _snapped(self, edge: int, *terms: int) -> int:
        total = self._fold("add", terms)
        size = self._fold("add", [self._apply("abs", term) for term in terms])
        distance = self._apply("abs", self._apply("subtract", total, edge))
        rounding = self._apply("multiply", size, self._constant(CANCELLED))
        return self._apply("where", self._apply("less", distance, rounding), edge, total)

    def _outweighed(self, logarithm: int, factor: int) -> int:
        zero, infinity = self._constant(0.0), self._constant(float("inf"))
        infinite = self._apply("equal", self._apply("abs", logarithm), infinity)
        both = self._apply("logical_and", infinite, self._apply("equal", factor, zero))
        return self._apply("where", both, zero, logarithm)

    def _reciprocal(self, slot: int) -> int:
        return self._apply("divide", self._constant(1.0), slot)

    def _product(self, factors: Sequence[sympy.Basic]) -> int:
        return self._fold("multiply", [self.slot(factor) for factor in _balanced(factors)])

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> int:
        unrolled = exponent.is_Rational and 0 < abs(exponent.p) <= self.largest_unrolled
        if not unrolled or exponent.q > 2:
            return self._apply("power", self.slot(base), self.slot(exponent))
        root = self.slot(base) if exponent.q == 1 else self._apply("sqrt", self.slot(base))
        return self._whole_power(root if exponent > 0 else self._reciprocal(root), abs(exponent.p))

    def _whole_power(self, slot: int, exponent: int) -> int:
        if exponent == 1:
            return slot
        half = self._whole_power(slot, exponent // 2)
        square = self._apply("multiply", half, half)
        return self._apply("multiply", square, slot) if exponent % 2 else square

    def _piecewise(self, branches: Sequence[sympy.Basic]) -> int:
        if not branches:
            return self._constant(float("nan"))
        value, condition = branches[0].args
        if condition is sympy.true:
            return self.slot(value)
        rest = self._piecewise(branches[1:])
        return self._apply("where", self.slot(condition), self.slot(value), rest)
