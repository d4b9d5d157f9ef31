"""Jumps inside one formula, data that cancels on a face, and faults in a narrow place."""

import numpy as np
import pytest

from stages.problem.domains import Ball, Box
from stages.problem.errors import InputError
from tests.stages.geometry.test_checks import check, cube

DISK = Ball(np.zeros(2), 1.0)
SPOT = "exp(-((x - 0.31)² + (y - 0.17)²)/0.0001²)"


@pytest.mark.parametrize(
    ("domain", "data", "size", "places"),
    [
        (DISK, "sign(y)", 2, [(-1, 0), (1, 0)]),
        (DISK, "atan2(y, x)", 2 * np.pi, [(-1, 0)]),
        (DISK, "100y + piecewise(x > 0.6, 1e-3, 0)", 1e-3, [(0.6, -0.8), (0.6, 0.8)]),
        (Ball(np.array([1e6, 5]), 1.0), "sign(y - 5)", 2, [(1e6 - 1, 5), (1e6 + 1, 5)]),
        (cube(0, 1), "atan2(y, x)", np.pi / 2, [(0, 0)]),
        (Box(np.array([-1.0, 0]), np.array([0.0, 1])), "atan2(y, x)", np.pi / 2, [(0, 0)]),
        (cube(0, 1), "y piecewise(|x - 0.3| < 1e-4, 1, 0)", 1, [(0.2999, 1), (0.3001, 1)]),
        (cube(0, 1e-6), "1e-6 sign(x - 3e-7)", 2e-6, [(3e-7, 0), (3e-7, 1e-6)]),
        (cube(0, 1, 3), "y z sign(x - 0.3)", 2, [(0.3, 1, 1)]),
    ],
)
def test_jumps_inside_one_formula_are_found(domain, data, size, places):
    jumps = check(domain, data)
    assert {jump.keys for jump in jumps} == {("default", "default")}
    assert [jump.size for jump in jumps] == pytest.approx([size] * len(places), rel=1e-3)
    width = np.max(domain.upper - domain.lower)
    for place in places:
        assert min(np.abs(np.subtract(jump.place, place)).max() for jump in jumps) < 1e-6 * width


@pytest.mark.parametrize(
    "data",
    [
        "|x - 0.3|",
        "cbrt(x - 0.3)",
        "tanh(1e6 (x - 0.3))",
        "sign(x + y)",
        "(x - 0.3) sign(x - 0.3)",
        "piecewise(x > 0.3, sin(x), sin(0.3))",
        "sign(norm(x - ½, y - ½) - 0.2)",
    ],
)
def test_kinks_cusps_and_jumps_off_the_boundary_are_no_jumps(data):
    assert check(cube(0, 1), data) == ()


@pytest.mark.parametrize(
    ("domain", "data"),
    [
        (cube(0, 1), "log((2 + x y)/(2 + x))"),
        (cube(0, 1, 3), "log((2 + x y z)/(2 + x z))"),
        (cube(0, 1), "sqrt(x) (sin²y + cos²y - 1)"),
        (cube(0, 1), "(1 + x)/(1 + x y) - 1/(1 + x y) - x/(1 + x y)"),
        (Box(np.array([1e6, 0]), np.array([1e6 + 1, 1])), "log((2 + x y)/(2 + x))"),
        (DISK, "log(x² + y²)"),
        (DISK, "1/(x² + y²) - 1"),
    ],
)
def test_data_that_cancels_is_accepted(domain, data):
    assert check(domain, data) == ()


def test_data_that_cancels_agrees_with_zero():
    pieces = [("x=1", ((0, 1),), "sin(πx) sin(πy)")]
    assert check(cube(0, 1), "0", pieces=pieces, exact="0") == ()


@pytest.mark.parametrize(
    ("cause", "settings"),
    [
        ("not finite", {"source": f"sqrt(1 - 2 {SPOT})"}),
        ("not finite", {"source": f"1/(1 - 2 {SPOT})"}),
        ("positive definite", {"ambient": f"dx² + dy² + (1 - 2 {SPOT}) du²"}),
        ("satisfy the equation", {"source": SPOT, "exact": "0"}),
    ],
)
def test_a_fault_in_a_narrow_spot_is_refused(cause, settings):
    with pytest.raises(InputError, match=rf"{cause}.* x = 0\.3[01]"):
        check(cube(0, 1), "0", **settings)
