"""The surface PINN on known graphs, moved and rescaled, some with a spot of any place and width.

The source is the graph's own mean curvature, so a spot is a narrow feature of the source, and of
the data too if it lies on the wall. The numbers checked are the network's, with one seed and a
tolerance of 1% of the range.
"""

import numpy as np
import sympy
from sympy import acosh, cos, exp, log, sin, sqrt

import pipeline
from stages.numerics.compiled import compile_formulas
from stages.numerics.quadrature import domain_quadrature
from stages.numerics.sampling import face_points, interior_points
from stages.problem.domains import Ball, Box
from tests.properties import Trial

TOLERANCE = 1e-2
SYMBOLS = sympy.symbols("x y p q r", real=True)
HEIGHT = sympy.Symbol("z", real=True)


def trial(random, folder):
    def uniform(low, high):
        return float(f"{random.uniform(low, high):.3g}")

    d = int(random.choice([1, 2, 5], p=[0.3, 0.55, 0.15]))
    symbols, size = SYMBOLS[:d], float(f"{10 ** random.uniform(-2, 2):.2g}")
    center = np.array([size * uniform(-20, 20) for _ in symbols])
    round_ = d > 1 and random.random() < 0.4
    domain = Ball(center, size) if round_ else Box(center - size, center + size)
    own = [(x - c) / size for x, c in zip(symbols, center)]  # Within ±1.
    shape, source, hyperbolic = _shape(random, uniform, own)
    height = size * shape + (0 if hyperbolic else size * uniform(-20, 20))
    source /= size

    wall = face_points(domain, domain.faces[0], 1, random)[0]
    place = wall if random.random() < 0.3 else interior_points(domain, 1, random)[0]
    spotted = not hyperbolic and random.random() < 0.5
    if spotted:
        width, slope = size * 10 ** uniform(-4, -0.5), uniform(-0.4, 0.4)
        offsets = [(x - c) / width for x, c in zip(symbols, place)]
        bump, source = slope * exp(-sum(t**2 for t in offsets)), sympy.nan
        if d > 2:  # On a curved graph the source would be too long a formula.
            tilt = uniform(0.3, 1)
            height, source = size * tilt * own[0], _source_on_a_plane(tilt, bump, offsets) / width
        height += width * bump
    area = sqrt(1 + sum(height.diff(x) ** 2 for x in symbols))
    if source.has(sympy.nan):
        source = -sum((height.diff(x) / area).diff(x) for x in symbols)

    shallow = wall + (center - wall) * 10 ** uniform(-3, -1)
    probes = np.array([place, shallow, *interior_points(domain, 2, random)])
    surface = {
        "coordinates": [x.name for x in symbols],
        "height": HEIGHT.name,
        "boundary": _text(height),
        "source": _text(source),
        "exact": _text(height),
        "probes": probes.tolist(),
    }
    if round_:
        surface["ball"] = {"center": center.tolist(), "radius": size}
    else:
        surface["box"] = np.column_stack([domain.lower, domain.upper]).tolist()
    study = {
        "surface": surface,
        "pinn": {"seeds": [int(random.integers(1000))], "tolerance": TOLERANCE},
        "baseline": {"tolerance": TOLERANCE / 10},
    }
    if hyperbolic:
        names = [*surface["coordinates"], HEIGHT.name]
        squares = " + ".join(f"d{name}^2" for name in names)
        study["metric"] = {"coordinates": names, "line_element": f"({squares})/z^2"}
        area /= height**d

    found = pipeline.run(study, out=folder, until="metrics").metrics["surface"]
    found = found.get("pinn", found)
    if found["status"] != "ok":
        return Trial(study, found["status"], [])
    right = compile_formulas(symbols, height)(probes)
    answers = [
        ("probes", found["probes"], right, found["probe_errors"]),
        ("RMS error", found["error"], 0, found["error_estimate"]),
        ("largest error", found["max_error"], 0, found["max_error_estimate"]),
    ]
    if not spotted:
        points, weights = domain_quadrature(domain, min(128**d, 2**17))
        right_area = weights @ compile_formulas(symbols, area)(points)
        answers.append(("area", found["area"], right_area, found["area_error"]))
    return Trial(study, "ok", answers, slack=1e-13 * np.abs(right).max())


def _shape(random, uniform, own):
    """A graph over ±1, its mean curvature (NaN: to be derived), and whether it is hyperbolic."""
    d, first, last = len(own), own[0], own[-1]
    radius = np.sqrt(d) * uniform(1.05, 2)
    cap = sqrt(radius**2 - sum(t**2 for t in own))
    ripple = uniform(0.1, 0.5) * sin(uniform(1, 3) * first + uniform(0, 6)) * cos(last / 2)
    shapes = [(cap, sympy.S(d / radius), False), (cap, sympy.S.Zero, True)]
    shapes.append((ripple, sympy.nan, False))
    if d > 1:
        rate, offset = uniform(0.5, 1.5), uniform(2.05, 3)
        shapes.append((log(cos(rate * first) / cos(rate * last)) / rate, sympy.S.Zero, False))
        shapes.append((acosh(sqrt((first + offset) ** 2 + last**2)), sympy.S.Zero, False))
    return shapes[random.integers(len(shapes))]


def _source_on_a_plane(tilt, bump, offsets):
    """−div(∇u / √(1 + |∇u|²)) for u = tilt t₀ + bump, with a bump proportional to exp(−|t|²)."""
    squared = sum(t**2 for t in offsets)
    steepness = tilt**2 - 4 * tilt * offsets[0] * bump + 4 * squared * bump**2
    laplacian = bump * (4 * squared - 2 * len(offsets))
    along = bump * (4 * (tilt * offsets[0] - 2 * squared * bump) ** 2 - 2 * steepness)
    return (along - (1 + steepness) * laplacian) / sqrt(1 + steepness) ** 3


def _text(formula):
    return str(formula).replace("**", "^")
