"""Metrics of the greatest dimension allowed, with no zero entry."""

import subprocess
import sys

import numpy as np
import pytest
import sympy
from scipy.integrate import quad

from stages.numerics.compiled import interpreter, numpy_operation
from stages.numerics.inverse import inverse_and_determinant
from stages.numerics.tape import record
from tests.conftest import PROJECT
from tests.stages.baseline.spaces import full
from tests.stages.baseline.test_geodesic import join


@pytest.mark.parametrize("n", [3, 7, 12])
def test_the_inverse_bears_a_zero_diagonal_and_any_units(n):
    generator = np.random.default_rng(n)
    plain, units = generator.normal(size=(n, n)), 10.0 ** generator.uniform(-5, 5, n)
    plain = (plain + plain.T) * (1 - np.eye(n))

    def invert(numbers):
        inverse, determinant = inverse_and_determinant(np.reshape(numbers, (n, n)).tolist())
        return [determinant, *np.ravel(inverse)]

    program = record(invert, n * n)
    run = interpreter(program, numpy_operation, np.float64)
    determinant, *inverse = run(*(plain * np.outer(units, units)).flat)
    assert determinant == pytest.approx(np.linalg.det(plain) * units.prod() ** 2, rel=1e-9, abs=0)
    inverse = np.reshape(inverse, (n, n)) * np.outer(units, units)
    np.testing.assert_allclose(inverse @ plain, np.eye(n), atol=1e-9)
    assert len(program.steps) < 6 * n**3


# Flat space in the coordinates u = x + sin(Σx)/20, whose geodesics are straight in u.
ON_A_SMALL_STACK = """
import threading
import numpy as np, sympy
from stages.baseline.rays.tracer import trace
from tests.stages.baseline.spaces import full

def check():
    xs = sympy.symbols("x:12", real=True)
    jacobian = sympy.eye(12) + sympy.ones(12) * sympy.cos(sum(xs)) / 20
    velocity, turn = np.linspace(-0.2, 0.4, 12), np.eye(24)[12:13]
    rays = trace(full(xs, jacobian.T * jacobian), np.zeros(12), velocity[None], 1.0, 1e-12, turn)
    end, field = rays.ends[0], rays.fields[0, 0, 0]
    print(abs(end + np.sin(end.sum()) / 20 - velocity - velocity.sum() / 20).max())
    print(abs(field + np.cos(end.sum()) * field.sum() / 20 - turn[0, 12:] - 1 / 20).max())

threading.stack_size(256 * 1024)
threading.Thread(target=check).start()
"""


@pytest.mark.slow
def test_twelve_dimensions_are_traced_on_half_the_stack_of_a_macos_thread():
    command = [sys.executable, "-c", ON_A_SMALL_STACK]
    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=True)
    assert [float(line) for line in done.stdout.split()] == pytest.approx([0, 0], abs=1e-10)


@pytest.mark.slow
def test_two_points_are_joined_in_a_dense_metric_of_twelve_dimensions():
    """Over so short a way, the geodesic is only slightly shorter than the straight line."""
    xs = sympy.symbols("x:12", real=True)
    matrix = sympy.Matrix(
        12, 12, lambda i, j: 5 * (i == j) + sympy.sin(xs[i] * xs[j] + xs[(i + j + 1) % 12]) / 10
    )
    geodesic = join(full(xs, matrix), [0.1] * 12, [0.2] * 12)
    straight = quad(lambda s: np.sqrt(60 + 14.4 * np.sin(s * s + s)), 0.1, 0.2)[0]
    assert geodesic.status == "ok"
    assert straight - 1e-6 < geodesic.length < straight + geodesic.length_error
