"""Derivatives of formulas away from their kinks, and walks over their parts.

Each shared subexpression is visited once, whereas `sympy.diff` walks the whole tree at every level.
"""

from collections.abc import Iterable
from functools import lru_cache

import sympy
from sympy.core.function import AppliedUndef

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
