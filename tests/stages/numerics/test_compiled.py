import numpy as np
import pytest
import sympy
from sympy import Max, Piecewise, atan2, cot, erf, exp, log, sech, sqrt

from stages.numerics.compiled import compile_formulas

x, y = sympy.symbols("x y", real=True)
POINTS = np.random.default_rng(0).uniform(0.1, 2, (5, 2))


@pytest.mark.parametrize(
    "formula",
    [
        x**7 - y**-3 + x ** sympy.Rational(-5, 2) + x**y,
        cot(x) * sech(y) + erf(x - y) + atan2(y, -x),
        Max(x, y, 1) + abs(x - y).diff(x) + Max(x, y).diff(y),
        Piecewise((exp(x), (x < 1) & (y > 0.5)), (log(y), x > 1.5), (sympy.pi, True)),
    ],
)
def test_formulas_agree_with_sympys_own_values(formula):
    expected = [float(formula.subs({x: a, y: b})) for a, b in POINTS]
    assert compile_formulas([x, y], formula)(POINTS) == pytest.approx(expected, rel=1e-13)


def test_a_matrix_with_constant_entries_keeps_the_shape_of_the_points():
    values = compile_formulas([x, y], sympy.Matrix([[1, x], [0, y]]))(POINTS.reshape(5, 1, 2))
    assert values.shape == (5, 1, 2, 2)
    assert (values[:, 0, :, 1] == POINTS).all() and (values[..., 0] == [1, 0]).all()


@pytest.mark.filterwarnings("error")
def test_a_value_that_is_not_real_is_nan_without_a_warning():
    formulas = [sqrt(x), log(x), Piecewise((1, x > 0))]
    assert np.isnan(compile_formulas([x], formulas)(np.array([-1.0]))).all()


def test_a_symbol_without_a_value_is_named():
    with pytest.raises(ValueError, match="symbol y"):
        compile_formulas([x], x + y)


def test_an_angle_on_its_cut_is_pi_whatever_the_sign_of_zero():
    a, b = sympy.symbols("a b", real=True)
    assert compile_formulas((a, b), sympy.atan2(-b, a))(np.array([-1.0, 0.0])) == np.pi
