"""Graphs with known heights, moved and rescaled, and run as surface studies."""

import numpy as np
import sympy

import pipeline
from stages.numerics.compiled import compile_formulas
from stages.numerics.quadrature import domain_quadrature
from stages.problem.domains import Ball, Box
from tests.properties import Trial

COORDINATES = sympy.symbols("x y z", real=True)


def short(value):
    """A number with few enough digits to be written exactly."""
    return sympy.Rational(f"{value:.3g}")


def curvature(height, dimension):
    """The source for which this graph is the solution, written without nested fractions."""
    at = COORDINATES[:dimension]
    slopes = [height.diff(t) for t in at]
    squared = 1 + sum(p**2 for p in slopes)
    along = sum(p * q * p.diff(t) for p in slopes for q, t in zip(slopes, at))
    return (along / squared - sum(p.diff(t) for p, t in zip(slopes, at))) / sympy.sqrt(squared)


def unit_domain(random, dimension):
    """A box or a ball within the unit ball."""
    if dimension > 1 and random.random() < 0.35:
        return Ball(np.zeros(dimension), random.integers(32, 65) / 64)
    # Multiples of 1/64 stay exact when they are moved and rescaled by a power of two.
    reach = random.integers(16, 64 / dimension**0.5, (2, dimension)) / 64
    return Box(-reach[0], reach[1])


def inner_points(random, domain, count):
    """Points at depths from a ten-thousandth of the domain to its middle."""
    directions = random.standard_normal((count, domain.dimension))
    shares = 1 - 10 ** random.uniform(-4, 0, (count, 1))
    if isinstance(domain, Ball):
        unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        return unit * (domain.inner_radius + shares * (domain.radius - domain.inner_radius))
    unit = directions / np.abs(directions).max(axis=1, keepdims=True)
    return (domain.lower + domain.upper + shares * unit * (domain.upper - domain.lower)) / 2


def graph_area(height, domain):
    at = COORDINATES[: domain.dimension]
    density = sympy.sqrt(1 + sum(height.diff(t) ** 2 for t in at))
    points, weights = domain_quadrature(domain, {1: 512, 2: 256**2, 3: 32**3}[domain.dimension])
    return float(weights @ compile_formulas(at, density)(points))


def run_moved(random, folder, domain, height, source, probes, area=None):
    """The trial of the graph after a similarity of the space around it."""
    at = COORDINATES[: domain.dimension]
    size = 2.0 ** (random.integers(-20, 21) if random.random() < 0.5 else 0)
    far = 10 ** random.uniform(0, 6, len(at) + 1) * random.choice([-1, 0, 1], len(at) + 1)
    *origin, level = np.round(far) * size
    place = dict(zip(at, sympy.symbols("X Y Z")))

    def text(formula):
        written = str(formula.xreplace(place)).replace("**", "^")
        for t, start in zip(at, origin):
            written = written.replace(str(place[t]), f"(({t} - ({exact(start)}))/({exact(size)}))")
        return written

    points = origin + size * probes
    surface = {
        "coordinates": [t.name for t in at],
        "boundary": f"({exact(level)}) + ({exact(size)}) * ({text(height)})",
        "source": f"({text(sympy.S(source))}) / ({exact(size)})",
        "probes": points.tolist(),
    }
    if isinstance(domain, Box):
        corners = origin + size * np.array([domain.lower, domain.upper])
        surface["box"] = corners.T.tolist()
    else:
        radii = {"radius": size * domain.radius, "inner_radius": size * domain.inner_radius}
        surface["ball"] = {"center": list(map(float, origin))}
        surface["ball"] |= {key: float(radius) for key, radius in radii.items() if radius}
    study = {"surface": surface, "pinn": {"enabled": False}}
    found = pipeline.run(study, out=folder, until="metrics").metrics["surface"]
    if found["status"] != "ok":
        return Trial(study, found["status"], [])
    right = level + size * compile_formulas(at, height)((points - origin) / size)
    answers = [("probes", found["probes"], right, found["probe_errors"])]
    if area is not None:
        answers.append(("area", found["area"], area * size ** len(at), found["area_error"]))
    return Trial(study, "ok", answers)


def exact(value):
    return sympy.Rational(float(value))
