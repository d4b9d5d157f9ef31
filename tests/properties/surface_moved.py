"""Classical surfaces, turned about the vertical, moved up to 1e6 sizes off and scaled by 1e±6."""

import sympy
from sympy import acosh, atan, cos, cosh, log, sin, sqrt

from stages.problem.domains import Ball
from tests.properties._surfaces import (
    COORDINATES,
    curvature,
    graph_area,
    inner_points,
    run_moved,
    short,
    unit_domain,
)


def turned(random, dimension):
    """Orthonormal coordinates, by a reflection whose entries are exact."""
    normal = sympy.Matrix(random.integers(1, 9, dimension) * random.choice([-1, 1], dimension))
    reflection = sympy.eye(dimension) - 2 * normal * normal.T / normal.dot(normal)
    return list(reflection * sympy.Matrix(COORDINATES[:dimension]))


def known_surface(random, dimension):
    """A height that is smooth on the unit ball, and its source."""
    axes, scale = turned(random, dimension), short(random.uniform(1.05, 2))
    a, b = axes[0], axes[-1]
    radius = sqrt(sum(t**2 for t in COORDINATES[:dimension]))
    wave = sin(3 * a / scale + 1) * cos(b) / 3
    surfaces = [(sqrt(scale**2 - radius**2), dimension / scale), (wave, curvature(wave, dimension))]
    if dimension > 1:
        scherk = log(cos(3 * b / (2 * scale)) / cos(3 * a / (2 * scale))) * 2 * scale / 3
        helicoid = scale * atan(b / (a + scale))
        upright_catenoid = acosh(sqrt((a + scale + 1) ** 2 + b**2))
        lying_catenoid = sqrt(scale**2 * cosh(a / scale) ** 2 - b**2)
        surfaces += [(each, 0) for each in (scherk, helicoid, upright_catenoid, lying_catenoid)]
    return surfaces[random.integers(len(surfaces))]


def trial(random, folder):
    dimension = int(random.choice([1, 2, 3], p=[0.1, 0.75, 0.15]))
    domain = unit_domain(random, dimension)
    if isinstance(domain, Ball) and random.random() < 0.3:
        domain = Ball(domain.center, domain.radius, random.integers(4, 24) / 64)
    height, source = known_surface(random, dimension)
    probes = inner_points(random, domain, 6)
    return run_moved(random, folder, domain, height, source, probes, graph_area(height, domain))
