"""Metrics whose geodesics are known."""

import math

import sympy

from stages.problem.geodesics import Metric

t, x, y, z = sympy.symbols("t x y z", real=True)


def diagonal(coordinates, entries, domain=(), periods=None):
    return full(coordinates, sympy.diag(*entries), domain, periods)


def full(coordinates, matrix, domain=(), periods=None):
    periods = periods or (None,) * len(coordinates)
    return Metric(coordinates, sympy.ImmutableMatrix(matrix), domain, periods)


POLAR = diagonal((x, y), [1, x**2])
STATED_POLAR = diagonal((x, y), [1, x**2], (x,))
HALF_PLANE = diagonal((x, y), [1 / y**2, 1 / y**2], (y,))
SPHERE = diagonal((x, y), [1, sympy.sin(x) ** 2], periods=(None, 2 * math.pi))
PUNCTURED = diagonal((x, y), [1, 1], (x**2 + y**2 - 1,))
SOL = diagonal((x, y, z), [sympy.exp(2 * z), sympy.exp(-2 * z), 1])
NIL = full((x, y, z), [[1, 0, 0], [0, 1 + x**2, -x], [0, -x, 1]])
SCHWARZSCHILD = diagonal((t, x, y), [2 / x - 1, 1 / (1 - 2 / x), x**2])  # The equator, M = 1.
