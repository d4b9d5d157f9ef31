"""The scalar curvature at a point and on a mesh, in moved, rescaled and bent coordinates.

Each space is given in coordinates X and Y, often by a formula that is 0/0 at X = Y = 0, where the
study starts. Neither number comes with an estimate, so each must be right to rounding: that of the
arithmetic, and that of a point far from the origin, which is known to fewer digits.
"""

import numpy as np
import pyvista
import sympy

import pipeline
from tests.properties import Trial

S = sympy.Symbol("S", positive=True)
R = "sqrt(X^2 + Y^2)"
ARITHMETIC = 1e-9  # Of the curvature's size: second derivatives lose some digits near a seam.
# Conformal factors n, as typed and in S = X² + Y², where the curvature is −2 Δ(log n)/n².
ROOT = sympy.sqrt(S)
LENSES = {
    "1/(1 + (X^2 + Y^2)^3)": 1 / (1 + S**3),
    "exp(-X^2 - Y^2)": sympy.exp(-S),
    f"sin({R})/{R}": sympy.sin(ROOT) / ROOT,
    f"tanh({R})/{R}": sympy.tanh(ROOT) / ROOT,
    "(1 - exp(-X^2 - Y^2))/(X^2 + Y^2)": (1 - sympy.exp(-S)) / S,
    f"tanh({R} + 1) - tanh({R} - 1)": sympy.tanh(ROOT + 1) - sympy.tanh(ROOT - 1),
    f"1/cosh({R})^2": 1 / sympy.cosh(ROOT) ** 2,
    "1/(1 + exp(X^2 + Y^2 - 1))": 1 / (1 + sympy.exp(S - 1)),
}


def lens(random):
    typed = list(LENSES)[random.integers(len(LENSES))]
    height = sympy.Rational(int(random.integers(1, 60)), 100)
    n = 1 + height * LENSES[typed]
    scalar = -8 * (S * sympy.log(n).diff(S)).diff(S) / n**2

    def curvature(square):
        return float(scalar.xreplace({S: sympy.Float(max(square, 1e-30), 150)}))

    return f"(1 + ({height}) ({typed}))^2 (DX^2 + DY^2)", curvature


def normal_coordinates(random):
    sign, function = ((1, "sin"), (-1, "sinh"))[random.integers(2)]
    radial, angular = "(X DX + Y DY)^2", "(X DY - Y DX)^2"
    form = f"{radial}/(X^2 + Y^2) + {function}({R})^2 {angular}/(X^2 + Y^2)^2"
    return form, lambda square: 2.0 * sign


def stereographic(random):
    sign = int(random.choice([-1, 1]))
    return f"(DX^2 + DY^2)/(1 + ({sign}) (X^2 + Y^2)/16)^2", lambda square: sign / 2


def horospheres(random):
    return "DX^2 + exp(2 X) DY^2", lambda square: -2.0


SPACES = (lens, lens, lens, normal_coordinates, normal_coordinates, stereographic, horospheres)


def trial(random, folder):
    form, curvature = SPACES[random.integers(len(SPACES))](random)
    width, size = (10.0 ** int(random.integers(-6, 7)) for _ in range(2))
    distance = 10.0 ** int(random.choice([0, 3, 6]))
    x0, y0 = (float(f"{width * distance * random.uniform(-1, 1):.9g}") for _ in range(2))
    shear, bend = (round(random.uniform(-0.4, 0.4), 2) * int(random.integers(2)) for _ in range(2))
    u, v = f"((x - ({x0}))/{width})", f"((y - ({y0}))/{width})"
    du, dv = f"(dx/{width})", f"(dy/{width})"
    for name, formula in {
        "DX": f"({du} + (({shear}) + ({bend}) cos({v})) {dv})",
        "DY": dv,
        "X": f"({u} + ({shear}) {v} + ({bend}) sin({v}))",
        "Y": v,
    }.items():
        form = form.replace(name, formula)
    offset = width * random.uniform(-0.5, 0.5, 2) * 10.0 ** random.choice([-np.inf, -7, -2, 0])
    start = np.array([x0, y0]) + offset
    study = {
        "metric": {"coordinates": ["x", "y"], "line_element": f"{size}^2 ({form})"},
        "geodesic": {"start": start.tolist(), "velocity": [width, 0], "tau": 0.1},
        "view": {"extent": [[at - width, at + width] for at in (x0, y0)]},
        "pinn": {"enabled": False},
    }
    result = pipeline.run(study, folder, until="metrics")
    at_point = result.metrics["geometry"]["scalar_curvature_at_point"]
    if result.status or at_point is None:
        return Trial(study, "failed", [])

    def right(point):
        a, b = (point[:2] - [x0, y0]) / width
        return curvature((a + shear * b + bend * np.sin(b)) ** 2 + b**2) / size**2

    mesh = pyvista.read(next(folder.rglob("manifold.vtu")))
    if np.isnan(mesh["scalar_curvature"]).any():
        return Trial(study, "failed", [])
    nearest = np.linalg.norm(mesh.points[:, :2] - [x0, y0], axis=1).argmin()
    rows = [nearest, nearest + 1, nearest + 9, *random.integers(mesh.n_points, size=12)]
    expected = np.array([right(point) for point in np.asarray(mesh.points)[rows]])
    slack = np.abs(expected).max() * (ARITHMETIC + 100 * distance * np.finfo(float).eps)
    answers = [
        ("scalar_curvature_at_point", at_point, right(start), 0.0),
        ("scalar_curvature", np.asarray(mesh["scalar_curvature"])[rows], expected, 0.0),
    ]
    return Trial(study, result.metrics["geodesic"]["status"], answers, slack)
