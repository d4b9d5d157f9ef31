"""Geodesic circles and spheres, in disguised coordinates or with a narrow feature."""

from itertools import pairwise
from math import cos, cosh, erf, pi, sin, sinh, sqrt

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import pipeline
from tests.properties import Trial

# By curvature: the conformal factor in terms of ρ², the sine, and the ball's size in 2D and 3D.
SPACES = {
    0: ("1", lambda r: r, lambda r: (pi * r**2, 4 * pi * r**3 / 3)),
    1: ("4/(1 + {})^2", sin, lambda r: (2 * pi * (1 - cos(r)), pi * (2 * r - sin(2 * r)))),
    -1: ("4/(1 - {})^2", sinh, lambda r: (2 * pi * (cosh(r) - 1), pi * (sinh(2 * r) - 2 * r))),
}


def trial(random, folder):
    kind = random.choice([_warped, _warped, _shell, _hole, _lens])
    shift, scale = random.normal(size=3) * 10 ** random.uniform(-1, 3), 10 ** random.uniform(-3, 3)
    shift = [float(scale * x) for x in shift]
    unit = [f"(({x} - ({s!r}))/{scale!r})" for x, s in zip("xyz", shift)]
    n, metric, radius, right = kind(random, unit)
    metric["line_element"] = f"({metric['line_element']})/{scale!r}^2"
    study = {
        "metric": {"coordinates": list("xyz"[:n]), **metric},
        "sphere": {"center": shift[:n], "radius": radius, "directions": 8 if n == 2 else [4, 8]},
    }
    found = pipeline.run(study, folder, until="metrics").metrics["sphere"]
    if "status" not in right:
        answers = [(key, found[key], right[key], found[f"{key}_error"]) for key in right]
        return Trial(study, found["status"], answers, slack=1e-13 * right["area"])
    # Here the right answer is a fault, so it is the right fault that counts as ok.
    if found["status"] not in ("ok", right["status"]):
        return Trial(study, found["status"], [])
    return Trial(study, "ok", [("valid_radius", found["valid_radius"], *right["valid_radius"])])


def _warped(random, unit):
    """A space of constant curvature, with one coordinate stretched across a layer of any width."""
    n, (factor, sine, balls) = random.choice([2, 2, 2, 3]), SPACES[random.choice([-1, 0, 1])]
    radius, place = random.uniform(0.3, 1.5), random.uniform(-0.4, 0.4)
    width, height = 10 ** random.uniform(-3.5 if n == 2 else -1, 0), random.uniform(-0.5, 1)
    u = f"(({unit[0]} - ({place!r}))/{width!r})"
    size = height * width * sqrt(pi) / 2
    stretched = f"({unit[0]} + ({size!r}) (erf({u}) + ({erf(place / width)!r})))"
    squares = " + ".join(f"{x}^2" for x in [stretched, *unit[1:n]])
    flat = f"(1 + ({height!r}) exp(-{u}^2))^2 dx^2 + " + " + ".join(
        f"d{x}^2" for x in "yz"[: n - 1]
    )
    right = {"area": 2 * (n - 1) * pi * sine(radius) ** (n - 1), "volume": balls(radius)[n - 2]}
    return n, {"line_element": f"{factor.format(f'({squares})')} ({flat})"}, radius, right


def _shell(random, unit):
    """A thin shell of another refractive index round the centre, whose rays stay radial."""
    n, middle = random.choice([2, 3]), random.uniform(0.05, 0.5)
    width, height = 10 ** random.uniform(-5, -1.5), random.uniform(-0.3, 1)
    text, profile = random.choice(
        [
            ("exp(-{}^2)", lambda u: np.exp(-(u**2))),
            ("1/(1 + {}^2)^2", lambda u: 1 / (1 + u**2) ** 2),
            ("(1 + tanh({}))/2", lambda u: (1 + np.tanh(u)) / 2),
        ]
    )

    def index(r):
        return 1 + height * profile((r**2 - middle) / width)

    def integral(function, end):
        steps = width * 2.0 ** np.arange(-1, 18)
        cuts = np.unique(np.clip([0, end, *(sqrt(middle) + np.r_[-steps, steps])], 0, end))
        parts = (
            quad(function, *ends, epsabs=1e-15, epsrel=0, full_output=1) for ends in pairwise(cuts)
        )
        return sum(part[0] for part in parts)

    edge, angle = brentq(lambda r: integral(index, r) - 1.2, 0, 2, xtol=1e-15), 2 * (n - 1) * pi
    right = {
        "area": angle * (edge * index(edge)) ** (n - 1),
        "volume": angle * integral(lambda r: index(r) ** n * r ** (n - 1), edge),
    }
    u = f"(({' + '.join(f'{x}^2' for x in unit[:n])} - {middle!r})/{width!r})"
    return n, {"line_element": f"(1 + ({height!r}) ({text.format(u)}))^2 {_flat(n)}"}, 1.2, right


def _hole(random, unit):
    n, distance, width, squares = _somewhere(random, unit)
    metric = {"line_element": _flat(n), "domain": [f"{squares} > {width!r}^2"]}
    return n, metric, 1, {"status": "left_domain", "valid_radius": (distance - width, 1e-7)}


def _lens(random, unit):
    """A lens of height h and width w focuses within about w/h of its middle."""
    n, distance, width, squares = _somewhere(random, unit)
    shape = random.choice(["exp(-{})", "1/(1 + {})^2", "max(0, 1 - {})^4"])
    metric = {"line_element": f"(1 + 0.5 ({shape.format(f'({squares})/{width!r}^2')})) {_flat(n)}"}
    return n, metric, 1, {"status": "past_conjugate", "valid_radius": (distance, 2 * width)}


def _somewhere(random, unit):
    n, distance, width = (
        random.choice([2, 3]),
        random.uniform(0.1, 0.8),
        10 ** random.uniform(-5, -2),
    )
    place = random.normal(size=n)
    place *= distance / np.linalg.norm(place)
    return (
        n,
        distance,
        width,
        " + ".join(f"({x} - ({p!r}))^2" for x, p in zip(unit, place.tolist())),
    )


def _flat(n):
    return f"({' + '.join(f'd{x}^2' for x in 'xyz'[:n])})"
