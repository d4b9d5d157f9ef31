"""Derivatives of formulas away from their kinks, and where those kinks are.

Each shared subexpression is visited once, whereas `sympy.diff` walks the whole tree at every level.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations

import sympy
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational

UNKNOWN_FUNCTIONS = (AppliedUndef, sympy.Derivative)
_STEPS = (sympy.sign, sympy.Heaviside, sympy.DiracDelta)


@lru_cache(maxsize=1 << 16)
def derivative(node: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    if node.is_Atom or isinstance(node, _STEPS):
        return sympy.Integer(node == x)
    if isinstance(node, UNKNOWN_FUNCTIONS):
        return node.diff(x)
    if isinstance(node, sympy.Piecewise):
        return sympy.Piecewise(*((derivative(value, x), holds) for value, holds in node.args))
    rates = [derivative(argument, x) for argument in node.args]
    return sympy.Add(*(_slope(node, i) * rate for i, rate in enumerate(rates) if rate != 0))


def _slope(node: sympy.Expr, index: int) -> sympy.Expr:
    """The derivative with respect to one argument."""
    if node.is_Add:
        return sympy.S.One
    if node.is_Mul:
        return sympy.Mul(*node.args[:index], *node.args[index + 1 :])
    if node.is_Pow:
        return node * sympy.log(node.base) if index else node.exp * node.base ** (node.exp - 1)
    return node.fdiff(index + 1)


def distinct_nodes(formulas: Iterable[sympy.Basic]) -> list[sympy.Basic]:
    """Every subexpression once, each after its own parts."""
    seen: dict[sympy.Basic, None] = {}

    def visit(node: sympy.Basic) -> None:
        if node not in seen:
            for argument in node.args:
                visit(argument)
            seen[node] = None

    for formula in formulas:
        visit(formula)
    return list(seen)


def tree_sizes(formulas: Iterable[sympy.Basic]) -> dict[sympy.Basic, int]:
    """For every subexpression, how many nodes it has when written out."""
    sizes: dict[sympy.Basic, int] = {}
    for node in distinct_nodes(formulas):
        sizes[node] = 1 + sum(sizes[argument] for argument in node.args)
    return sizes


def kinks(
    formulas: Iterable[sympy.Expr],
    coordinates: tuple[sympy.Symbol, ...],
    domain: Iterable[sympy.Expr],
) -> tuple[sympy.Expr, ...]:
    """Formulas at whose zeros abs, min, max or piecewise switch, unless the domain excludes that."""
    switches = {switch: None for node in distinct_nodes(formulas) for switch in _switches(node)}
    return tuple(
        switch
        for switch in switches
        if switch.has(*coordinates) and not any(_keeps_sign(switch, m, coordinates) for m in domain)
    )


def _switches(node: sympy.Basic) -> list[sympy.Expr]:
    if isinstance(node, (sympy.Abs, *_STEPS)):
        return [node.args[0]]
    if isinstance(node, sympy.Min | sympy.Max | Relational):
        return [a - b for a, b in combinations(node.args, 2)]
    return []


def _keeps_sign(
    switch: sympy.Expr, margin: sympy.Expr, coordinates: tuple[sympy.Symbol, ...]
) -> bool:
    """Whether switch = slope × margin + offset, with constants that don't differ in sign."""
    varying = [part.as_independent(*coordinates, as_Add=True)[1] for part in (switch, margin)]
    if varying[1] == 0:
        return False
    slope = sympy.factor_terms(varying[0]) / sympy.factor_terms(varying[1])
    offset = (switch - varying[0]) - slope * (margin - varying[1])
    return bool(slope.is_number and (slope * offset).is_nonnegative)
