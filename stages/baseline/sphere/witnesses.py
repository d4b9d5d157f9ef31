"""Functions whose zeros and narrow minima show where a metric needs a closer look.

A cone point or a small bump may lie between any two rays. But a formula can only be singular where
one of its denominators, roots or conditions vanishes, and only have a bump where the argument of an
exponential is small. Those inner parts vary gently, so they point to the place from far away.

These find what lies between rays. What lies ahead of one ray is the business of rays/lookahead.py.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sympy

from stages.baseline.sphere.exponential import ExponentialMap
from stages.numerics.compiled import compile_formulas
from stages.numerics.singularities import poles, switches
from stages.problem.arrays import Array

# These are flat, or change at a steady rate, except where their argument is near zero.
_GATES = (
    sympy.exp,
    sympy.tanh,
    sympy.cosh,
    sympy.sinh,
    sympy.sech,
    sympy.erf,
    sympy.atan,
    sympy.asinh,
)
# From here on a power such as cos(x)^100 is as narrow as an exponential.
_HIGH_POWER = 16


@dataclass(frozen=True)
class Witness:
    """A zero is the domain's `wall`, `fatal` to the metric, or `suspect`: it may be harmless."""

    kind: Literal["wall", "fatal", "suspect"]
    function: Callable[[Array], Array]


def witnesses(rays: ExponentialMap, radius: float) -> list[Witness]:
    metric = rays.metric
    inner = {part for entry in metric.matrix for part in (*_zeros(entry), *_gates(entry))}
    inner |= {part for margin in metric.domain for part in _gates(margin)}
    suspects = sorted((part for part in inner if part.free_symbols), key=sympy.default_sort_key)

    def determinant(points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.linalg.det(rays.components(points))

    def nearness(points: Array) -> Array:
        """Vanishes at the chart's infinity."""
        return 1 / (1 + (((points - rays.center) @ rays.coframe.T / radius) ** 2).sum(axis=-1))

    return [
        *(Witness("wall", compile_formulas(metric.coordinates, h)) for h in metric.domain),
        Witness("fatal", determinant),
        Witness("fatal", nearness),
        *(Witness("suspect", compile_formulas(metric.coordinates, h)) for h in suspects),
    ]


def _zeros(formula: sympy.Expr) -> Iterator[sympy.Expr]:
    """Expressions that vanish wherever the formula isn't smooth."""
    for node in formula.atoms(sympy.Pow, sympy.Function, sympy.Min, sympy.Max, sympy.Rel):
        yield from (*poles(node), *switches(node))
    for y, x in (node.args for node in formula.atoms(sympy.atan2)):
        yield sympy.sqrt(x**2 + y**2) + x  # On its cut.


def _gates(formula: sympy.Expr) -> Iterator[sympy.Expr]:
    """Positive expressions with a minimum as narrow as each bump or step of the formula."""
    for node in formula.atoms(*_GATES):
        yield 1 + node.args[0] ** 2
    for node in formula.atoms(sympy.Pow):
        if node.exp.free_symbols or abs(node.exp) >= _HIGH_POWER:
            yield 1 + (node.exp * sympy.log(node.base**2) / 2) ** 2
