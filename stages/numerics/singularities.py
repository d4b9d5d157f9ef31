"""For one operation of a formula, the expressions that vanish where it stops being smooth."""

from collections.abc import Callable
from itertools import combinations

import sympy

_POLES: dict[type, Callable[[sympy.Expr], sympy.Expr]] = {
    **dict.fromkeys((sympy.log, sympy.coth, sympy.csch), lambda x: x),
    **dict.fromkeys((sympy.tan, sympy.sec), sympy.cos),
    **dict.fromkeys((sympy.cot, sympy.csc), sympy.sin),
    **dict.fromkeys((sympy.asin, sympy.acos, sympy.acosh, sympy.atanh), lambda x: 1 - x**2),
}


def poles(node: sympy.Basic) -> list[sympy.Expr]:
    """Where it may stop being finite and real: its poles and its branch points."""
    if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
        return [node.base]
    return [_POLES[node.func](*node.args)] if node.func in _POLES else []


def switches(node: sympy.Basic) -> list[sympy.Expr]:
    """Where it changes from one case to another."""
    if isinstance(node, sympy.Abs | sympy.sign | sympy.Heaviside | sympy.DiracDelta):
        return [node.args[0]]
    if isinstance(node, sympy.Min | sympy.Max | sympy.Rel):
        return [a - b for a, b in combinations(node.args, 2)]
    return []
