"""Initial velocities, scaled to unit speed or completed to a null vector."""

from collections.abc import Sequence

import numpy as np
import sympy

from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.errors import InputError
from stages.problem.geodesics import Metric

Vector = tuple[sympy.Expr, ...]

_NULL = 1e-14  # g(v, v) below this share of its terms' sizes is rounding.


def normalized(
    section: str,
    how: str | None,
    metric: Metric,
    start: Vector,
    velocity: Vector,
    symbols: Sequence[sympy.Symbol],
    values: Array,
) -> Vector:
    """The velocity as formulas in `symbols`, checked at each row of their `values`."""
    if how is None:
        return velocity
    g = metric.matrix.xreplace(dict(zip(metric.coordinates, start)))
    if how == "unit":
        result = _unit(g, velocity)
        cause = "a null or zero velocity has no unit length"
    else:
        result = (_null_component(g, velocity), *velocity[1:])
        cause = "no first component makes the velocity null"
    numbers = compile_formulas(symbols, result)(values)
    defined = np.isfinite(compile_formulas(symbols, g)(values)).all(axis=(1, 2))
    bad = defined & ~(np.isfinite(numbers).all(axis=1) & numbers.any(axis=1))
    if bad.any():  # Where the metric itself is undefined, the check of the start says so.
        where = "".join(f" at {x} = {v:g}" for x, v in zip(symbols, values[bad.argmax()]))
        raise InputError(f"{section}.normalize", cause + where)
    return result


def _unit(g: sympy.ImmutableMatrix, v: Vector) -> Vector:
    terms = [g[i, j] * v[i] * v[j] for i in range(len(v)) for j in range(len(v))]
    square = sympy.Abs(sympy.Add(*terms), evaluate=False)
    size = sympy.Add(*(sympy.Abs(term, evaluate=False) for term in terms))
    speed = _choose(sympy.Gt(square, _NULL * size, evaluate=False), sympy.sqrt(square), sympy.nan)
    return tuple(
        sympy.Mul(component, sympy.Pow(speed, -1, evaluate=False), evaluate=False)
        for component in v
    )


def _null_component(g: sympy.ImmutableMatrix, v: Vector) -> sympy.Expr:
    """A root t of a t² + 2 b t + c: that with the sign of v[0] (0 counts as +), else the nearer."""
    rest = sympy.Matrix([0, *v[1:]])
    a, b, c = g[0, 0], (g * rest)[0], rest.dot(g * rest)
    if a == 0:
        return -c / (2 * b)
    middle, spread = -b / a, sympy.sqrt((b**2 - a * c) / a**2, evaluate=False)
    side = _choose(sympy.Lt(c * a, 0, evaluate=False), v[0], v[0] - middle)
    sign = _choose(sympy.Ge(side, 0, evaluate=False), sympy.S.One, -sympy.S.One)
    return middle + sign * spread


def _choose(condition: sympy.Basic, then: sympy.Expr, otherwise: sympy.Expr) -> sympy.Expr:
    return sympy.Piecewise((then, condition), (otherwise, True), evaluate=False)
