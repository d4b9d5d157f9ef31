import numpy as np
import pytest
import sympy

from stages.numerics.compiled import compile_formulas, interpreter, numpy_operation
from stages.numerics.connection import acceleration_program
from stages.numerics.program import flatten
from stages.numerics.tangents import tangent_program
from stages.problem.geodesics import Metric

x, y, k = sympy.symbols("x y k", real=True)


def run(program, *inputs):
    return np.array(interpreter(program, numpy_operation, np.float64)(*inputs))


def test_polar_acceleration_with_a_free_parameter():
    metric = Metric((x, y), sympy.ImmutableMatrix([[1, 0], [0, k * x**2]]), (), (None, None))
    acceleration = run(acceleration_program(metric, [k]), 2.0, 0.3, 0.5, 0.7, 3.0)
    assert acceleration == pytest.approx([3 * 2 * 0.7**2, -2 * 0.5 * 0.7 / 2])


@pytest.mark.parametrize("diagonal", [0, 5])
def test_a_full_six_dimensional_metric_agrees_with_christoffel_symbols(diagonal):
    xs = sympy.symbols("x:6", real=True)
    matrix = sympy.ImmutableMatrix(
        6, 6, lambda i, j: diagonal * sympy.exp(xs[i]) if i == j else sympy.sin(xs[i] * xs[j] + 1)
    )
    program = acceleration_program(Metric(xs, matrix, (), (None,) * 6))
    point, velocity = np.random.default_rng(0).normal(size=(2, 6))
    slopes = compile_formulas(xs, [matrix.diff(s).tolist() for s in xs])(point)
    lowered = slopes.transpose(1, 0, 2) - slopes / 2
    expected = -np.linalg.solve(compile_formulas(xs, matrix)(point), lowered @ velocity @ velocity)
    assert run(program, *point, *velocity) == pytest.approx(expected, rel=1e-10)
    assert len(program.steps) < 2500


def test_tangents_agree_with_symbolic_derivatives():
    names = "sin cos tan sinh cosh tanh exp log asin acos atan asinh atanh erf sqrt Abs".split()
    formulas = [getattr(sympy, name)(x * y) for name in names]
    formulas += [sympy.acosh(1 + x), sympy.atan2(x, y), x**y, x / y, sympy.Min(x, y)]
    formulas += [sympy.Max(x, y), sympy.Piecewise((x, x > y), (y**2, True))]
    varied = [2 * formula.diff(x) - 3 * formula.diff(y) for formula in formulas]
    expected = compile_formulas((x, y), formulas + varied)(np.array([0.4, 0.7]))
    program = tangent_program(flatten((x, y), formulas))
    assert run(program, 0.4, 0.7, 2.0, -3.0) == pytest.approx(expected, rel=1e-13)
