"""The scalar curvature in numbers, from g and its derivatives as they were typed."""

from contextlib import suppress
from dataclasses import replace

import mpmath
import sympy

from stages.geometry.algebra.exact import BUDGET, Exact
from stages.geometry.algebra.polynomials import OverBudget
from stages.geometry.curvature import Unsimplified
from stages.geometry.intervals import Intervals, may_be_zero
from stages.geometry.kinks import kinks
from stages.geometry.tensors import Tensors
from stages.problem.arrays import Array
from stages.problem.evaluable.patches import rebuilt
from stages.problem.geodesics import Metric

_BUDGET = BUDGET // 40  # Enough for a space whose curvature has a short formula.
# A point such as x = 0.1 misses a cone's tip at 1/10 by rounding alone. Then the curvature falls
# many times over within this share of the coordinates, which is a thousand units in the last place.
_NUDGE, _STEEPEST_FALL = 2.0**-42, 10


def scalar_curvature_at(metric: Metric, point: Array) -> float | None:
    """None where the metric isn't twice differentiable."""
    value = _exactly_at(metric, point)
    if not value or not point.any():
        return value
    beside = _exactly_at(metric, point * (1 + _NUDGE))
    return None if beside and abs(value) > _STEEPEST_FALL * abs(beside) else value


def scalar_curvature_forms(metric: Metric, typed: Metric) -> tuple[sympy.Expr, ...]:
    """Equal formulas for a mesh's curvature: one unsimplified, and then any that is quickly found.

    A simplified formula has its polynomials multiplied out, so far from the origin it is worthless.
    But near a pole of the chart, where the terms of the first cancel, it may be the better one.
    """
    forms = [Tensors(metric, Unsimplified()).scalar.get((), sympy.S.Zero)]
    exact = Exact(typed.matrix, _BUDGET)
    with suppress(OverBudget, ZeroDivisionError):
        scalar = Tensors(typed, exact).scalar.get(())
        forms.append(exact.formula(scalar) if scalar else sympy.S.Zero)
    return tuple(forms)


def _exactly_at(metric: Metric, point: Array) -> float | None:
    arithmetic = Intervals(dict(zip(metric.coordinates, point.tolist())))
    try:
        taken = metric.matrix.applyfunc(lambda entry: _cases_taken(entry, arithmetic))
        switches = kinks(taken, metric.coordinates, metric.domain)
        if any(may_be_zero(arithmetic.value(switch)) for switch in switches):
            return None
        scalar = Tensors(replace(metric, matrix=taken), arithmetic).scalar.get((), 0)
    except ArithmeticError:
        return None
    return 0.0 if may_be_zero(scalar) else float(mpmath.mpf(scalar.mid)) + 0.0


def _cases_taken(node: sympy.Basic, arithmetic: Intervals) -> sympy.Basic:
    """Each Piecewise as the case that holds at the point. Raises ArithmeticError on a border."""
    if isinstance(node, sympy.Piecewise):
        cases = (value for value, when in node.args if arithmetic.holds(when))
        return _cases_taken(next(cases), arithmetic)
    arguments = tuple(_cases_taken(argument, arithmetic) for argument in node.args)
    return node if arguments == node.args else rebuilt(node, arguments)
