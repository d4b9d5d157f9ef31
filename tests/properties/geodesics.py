"""Geodesics of known spaces in moved, rescaled and warped coordinates.

Each space gives its coordinates, its matrix, its domain, and a geodesic as formulas in τ.
"""

import sympy
from sympy import atan2, cos, cosh, exp, sin, sinh, sqrt, tanh

from tests.properties._geodesics import DIGITS, Chart, checked_run, floats, short

x, y, z, tau = sympy.symbols("x y z tau", real=True)
NEARBY = sympy.Rational(1, 4)  # Up to this τ, every curve here is the only short one.


def flat(uniform):
    line = [uniform(-1, 1) + uniform(-1, 1) * tau for _ in range(3)]
    return (x, y, z), sympy.eye(3), (), line


def polar(uniform):
    near, along = uniform(0.1, 1), uniform(-2, 1) + tau
    return (x, y), sympy.diag(1, x**2), (x,), [sqrt(near**2 + along**2), atan2(along, near)]


def sphere(uniform):
    """In the stereographic chart: a great circle that leans away from the equator."""
    lean, turn = uniform(0.1, 1.1), uniform(0, 6) + tau
    height = sin(lean) * sin(turn)
    circle = [cos(turn) / (1 - height), cos(lean) * sin(turn) / (1 - height)]
    return (x, y), 4 * sympy.eye(2) / (1 + x**2 + y**2) ** 2, (), circle


def half_plane(uniform):
    radius, along = uniform(0.5, 3), uniform(-2, 0) + tau
    return (x, y), sympy.eye(2) / y**2, (y,), [radius * tanh(along), radius / cosh(along)]


def nil(uniform):
    twist, speed, angle = sympy.Matrix([y / 2, -x / 2, 1]), uniform(0.3, 1), uniform(0.3, 1) * tau
    helix = [
        speed * sin(angle),
        speed * (1 - cos(angle)),
        angle + speed**2 / 2 * (angle - sin(angle)),
    ]
    return (x, y, z), sympy.diag(1, 1, 0) + twist * twist.T, (), helix


def orbit(uniform):
    """A circular orbit of Schwarzschild's, in (t, r, φ)."""
    radius = uniform(6.5, 30)
    time = 10 * tau / sqrt(1 - 3 / radius)
    matrix = sympy.diag(2 / y - 1, 1 / (1 - 2 / y), y**2)
    return (x, y, z), matrix, (y - 2,), [time, radius, time / sqrt(radius**3)]


def de_sitter(uniform):
    """A body that was launched through the flat slices of de Sitter's space."""
    time, speed = uniform(0.3, 1) + tau, uniform(0.3, 2)
    path = [sympy.log(speed * sinh(time)), -cosh(time) / sinh(time) / speed]
    return (x, y), sympy.diag(-1, exp(2 * x)), (), path


SPACES = (flat, polar, sphere, half_plane, nil, orbit, de_sitter)


def trial(random, folder):
    def uniform(low, high):
        return short(random.uniform(low, high))

    symbols, matrix, domain, curve = SPACES[random.integers(len(SPACES))](uniform)
    chart, curve = Chart.draw(random, len(symbols)), sympy.Matrix(curve)
    two_points = random.random() < 0.3
    reach = NEARBY * uniform(0.3, 1) if two_points else uniform(0.5, 5)
    start, end = (curve.subs(tau, at).evalf(DIGITS) for at in (0, reach))
    velocity = curve.diff(tau).subs(tau, 0).evalf(DIGITS)
    speed = sqrt(abs(velocity.dot(matrix.xreplace(dict(zip(symbols, start))) * velocity)))
    geodesic, end = {"start": floats(chart.to_new(start))}, chart.to_new(end)
    if two_points:
        geodesic["end"] = floats(end)
    else:
        geodesic |= {"velocity": floats(chart.velocity(start, velocity)), "tau": float(reach)}
    study = {"metric": chart.metric(symbols, matrix, domain), "geodesic": geodesic}
    return checked_run(study, folder, end, speed * reach)
