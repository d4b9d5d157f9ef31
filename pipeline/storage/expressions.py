"""SymPy objects as tables of nodes, read back through an allow-list and never evaluated.

A node is [head, argument…]. Its arguments are the indices of earlier nodes, except in an atom,
which holds its own data. A shared subexpression is stored once.
"""

from inspect import unwrap
from typing import Any

import sympy
from sympy.core.function import Application, AppliedUndef
from sympy.core.relational import Relational
from sympy.core.singleton import Singleton
from sympy.functions.elementary.piecewise import ExprCondPair

from stages.problem.evaluable.seams import Seam

Node = list[Any]

_OPERATIONS = (sympy.Add, sympy.Mul, sympy.Pow, sympy.Derivative, Application, Relational)
_CONTAINERS = {
    kind.__name__: kind
    for kind in (
        sympy.Tuple,
        sympy.Subs,
        sympy.ImmutableDenseMatrix,
        sympy.ImmutableDenseNDimArray,
        ExprCondPair,
    )
}


class NodeTable:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._indices: dict[sympy.Basic, int] = {}

    def add(self, expression: sympy.Basic) -> int:
        if expression not in self._indices:
            node = self._node(expression)
            self._indices[expression] = len(self.nodes)
            self.nodes.append(node)
        return self._indices[expression]

    def _node(self, item: sympy.Basic) -> Node:
        if isinstance(item, sympy.Rational):
            return ["Rational", int(item.p), int(item.q)]
        if isinstance(item, sympy.Float):
            return ["Float", [int(part) for part in item._mpf_], item._prec]
        if type(item) is sympy.Symbol:
            return ["Symbol", item.name, dict(sorted(item._assumptions_orig.items()))]
        if isinstance(type(item), Singleton):
            return ["Constant", type(item).__name__]
        arguments = [self.add(argument) for argument in item.args]
        if isinstance(item, AppliedUndef):
            return ["Function", item.name, dict(sorted(item.func._kwargs.items())), *arguments]
        head = type(item).__name__
        if head not in _CONTAINERS:
            _operation(head)  # Refuse now what couldn't be read back.
        return [head, *arguments]


def read_nodes(nodes: list[Node]) -> list[sympy.Basic]:
    built: list[sympy.Basic] = []
    for node in nodes:
        built.append(_build(node, built))
    return built


def _build(node: Node, built: list[sympy.Basic]) -> sympy.Basic:
    match node:
        case ["Rational", int(p), int(q)]:
            return sympy.Rational(p, q)
        case ["Float", [int(sign), int(mantissa), int(exponent), int(bits)], int(precision)]:
            return sympy.Float._new((sign, mantissa, exponent, bits), precision, zero=False)
        case ["Symbol", str(name), dict(assumptions)]:
            return sympy.Symbol(name, **assumptions)
        case ["Constant", str(name)] if isinstance(type(getattr(sympy.S, name, None)), Singleton):
            return getattr(sympy.S, name)
        case ["Function", str(name), dict(assumptions), *indices]:
            return sympy.Function(name, **assumptions)(*(built[i] for i in indices))
        case [str(head), *indices] if head in _CONTAINERS:
            return _CONTAINERS[head](*(built[i] for i in indices))
        case [str(head), *indices]:
            # Past SymPy's cache, whose look-ups compare shared parts as whole trees.
            kind = _operation(head)
            return unwrap(kind.__new__)(kind, *(built[i] for i in indices), evaluate=False)
    raise ValueError(f"{node!r} is not a formula node")


def _operation(head: str) -> Any:
    kind = Seam if head == Seam.__name__ else vars(sympy).get(head)
    if not (isinstance(kind, type) and issubclass(kind, _OPERATIONS)):
        raise ValueError(f"{head} is not allowed in a stored formula")
    return kind
