"""The built-in functions and constants. Each can be differentiated and compiled."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy

from stages.problem.formula.limits import build

CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "e": sympy.E}


@dataclass(frozen=True)
class Builtin:
    apply: Callable[..., sympy.Expr]
    fewest: int = 1
    most: float = 1


def reciprocal(x: sympy.Expr) -> sympy.Expr:
    return build(sympy.Pow, x, sympy.S.NegativeOne)


def absolute(x: sympy.Expr) -> sympy.Expr:
    # Unless SymPy can prove x real, it differentiates Abs and sign as complex functions.
    return build(sympy.Abs, x) if x.is_extended_real else build(sympy.Max, x, -x)


def _sign(x: sympy.Expr) -> sympy.Expr:
    return build(sympy.sign, x) if x.is_extended_real else 2 * build(sympy.Heaviside, x) - 1


def _root(x: sympy.Expr) -> sympy.Expr:
    return build(sympy.Pow, x, sympy.S.Half)


def _cube_root(x: sympy.Expr) -> sympy.Expr:
    return build(sympy.Mul, _sign(x), build(sympy.Pow, absolute(x), sympy.Rational(1, 3)))


def _norm(*components: sympy.Expr) -> sympy.Expr:
    return _root(build(sympy.Add, *(build(sympy.Pow, x, sympy.Integer(2)) for x in components)))


def _logarithm(x: sympy.Expr, base: sympy.Expr = sympy.E) -> sympy.Expr:
    return build(sympy.Mul, build(sympy.log, x), reciprocal(build(sympy.log, base)))


def _plain(name: str, fewest: int = 1, most: float = 1) -> Builtin:
    return Builtin(partial(build, getattr(sympy, name)), fewest, most)


_CIRCULAR = "sin cos tan sinh cosh tanh".split()

FUNCTIONS = {
    **{f: _plain(f) for f in [*_CIRCULAR, *"cot sec csc coth sech csch exp erf".split()]},
    **{prefix + f: _plain("a" + f) for f in _CIRCULAR for prefix in ("a", "arc")},
    **{"ar" + f: _plain("a" + f) for f in ("sinh", "cosh", "tanh")},
    **dict.fromkeys(("atan2", "arctan2"), _plain("atan2", 2, 2)),
    **dict.fromkeys(("sqrt", "√"), Builtin(_root)),
    **dict.fromkeys(("norm", "hypot"), Builtin(_norm, 1, math.inf)),
    **dict.fromkeys(("abs", "Abs"), Builtin(absolute)),
    **dict.fromkeys(("min", "Min"), _plain("Min", 2, math.inf)),
    **dict.fromkeys(("max", "Max"), _plain("Max", 2, math.inf)),
    "ln": _plain("log"),
    "log": Builtin(_logarithm, 1, 2),
    "log2": Builtin(partial(_logarithm, base=sympy.Integer(2))),
    "log10": Builtin(partial(_logarithm, base=sympy.Integer(10))),
    "cbrt": Builtin(_cube_root),
    "sign": Builtin(_sign),
}

PIECEWISE = "piecewise"
