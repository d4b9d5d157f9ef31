"""Boundary data where floating point alone gives NaN."""

import numpy as np
import pytest
import sympy

from stages.numerics.compiled import compile_formulas
from stages.problem.formula.reader import read_formula
from stages.problem.surfaces import Boundary

NAMES = {name: sympy.Symbol(name, real=True) for name in "xy"}
ANGLES = np.linspace(0, 2 * np.pi, 1001)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def heights(text, points):
    boundary = Boundary((), read_formula(text, NAMES))
    return compile_formulas(list(NAMES.values()), boundary.formula_on(((0, 0),)))(points)


@pytest.mark.parametrize(
    ("text", "points", "limit"),
    [
        ("x log(x)", [0, 0.5], 0),
        ("y + x (1 - log(x))²", [0, 0.5], 0.5),
        ("sqrt(x) log(x) + (1 - y) log(1 - y) + 2", [0, 1], 2),
        ("exp(sin(x) log(y/x))", [0, 0.5], 1),
        ("x log(norm(x, y))", [0, 0], 0),
        ("piecewise(y > 0, |x log(x)|, 1)", [0, 0.5], 0),
        ("sqrt(1 - x² - y²)", CIRCLE, 0),
        ("max(-1, (exp(x) (1 - x² - y²))^1.5)", CIRCLE, 0),
        ("sqrt(0.09 - (x - 7)² - y²)", [7, 0] + 0.3 * CIRCLE, 0),
        ("(1 - x² - y²) log(1 - x² - y²)", CIRCLE, 0),
        ("acosh(norm(x, y)/1.2)", 1.2 * CIRCLE, 0),
        ("asin(x² + y²) + acos(-x² - y²)", CIRCLE, 1.5 * np.pi),
    ],
)
def test_the_limit_is_taken(text, points, limit):
    assert heights(text, points) == pytest.approx(limit, abs=1e-15)


@pytest.mark.parametrize("text", ["log(x)/log(2x)", "x log(1 + exp(1/x))", "x exp(log(x)²)"])
def test_no_limit_is_guessed(text):
    assert np.isnan(heights(text, [0, 0.5]))


def test_other_values_are_unchanged():
    x = np.array([1e-300, 1e-20, 0.3, 1 - 1e-12])
    values = heights("x log(x) + y sqrt(1 - x) + asin(x)", np.column_stack([x, x]))
    assert values == pytest.approx(x * (np.log(x) + np.sqrt(1 - x)) + np.arcsin(x), 1e-14, 0)
