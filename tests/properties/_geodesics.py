"""Moved, rescaled and warped charts of a known space, and what is checked of their runs."""

from dataclasses import dataclass

import mpmath
import sympy

import pipeline
from tests.properties import Trial

DIGITS = 40  # Of the right answers, which then have no error of their own.


def short(number):
    """A number of four digits, which a study's text holds exactly."""
    return sympy.Rational(f"{number:.4g}")


def text(formula):
    return str(formula).replace("**", "^")


def origin(random, widest=6):
    """Zero, or up to 10^widest away."""
    return short(random.choice([-1, 0, 1]) * 10 ** random.uniform(0, widest))


@dataclass(frozen=True)
class Chart:
    """The space's own coordinates are `old`: formulas in the new `coordinates`.

    With a = (x − center) / scale, each is a + (a small wave in the a before it), so the change can
    be undone one coordinate after another.
    """

    coordinates: tuple
    centers: list
    scales: list
    waves: list

    @classmethod
    def draw(cls, random, dimension):
        coordinates = sympy.symbols("a b c d", real=True)[:dimension]
        scales = [short(10 ** random.uniform(-3, 3)) for _ in coordinates]
        centers = [short(float(scale * origin(random))) for scale in scales]
        plain = [(x - c) / s for x, c, s in zip(coordinates, centers, scales)]
        waves = [sympy.S.Zero] + [
            short(random.choice([0, 1]) * random.uniform(0.05, 0.5))
            * sympy.sin(short(random.uniform(0.3, 2)) * a)
            for a in plain[:-1]
        ]
        return cls(coordinates, centers, scales, waves)

    @property
    def old(self):
        parts = zip(self.coordinates, self.centers, self.scales, self.waves)
        return sympy.Matrix([(x - center) / scale + wave for x, center, scale, wave in parts])

    def metric(self, symbols, matrix, domain=()):
        """The `[metric]` table of a space with this matrix in its own `symbols`."""
        jacobian, change = self.old.jacobian(self.coordinates), dict(zip(symbols, self.old))
        pulled = jacobian.T * sympy.Matrix(matrix).xreplace(change) * jacobian
        return {
            "coordinates": list(map(str, self.coordinates)),
            "matrix": [list(map(text, row)) for row in pulled.tolist()],
            "domain": [f"{text(margin.xreplace(change))} > 0" for margin in domain],
        }

    def to_new(self, point):
        new = {}
        for x, center, scale, wave, old in zip(*vars(self).values(), point):
            new[x] = (center + scale * (sympy.sympify(old) - wave.xreplace(new))).evalf(DIGITS)
        return list(new.values())

    def velocity(self, point, velocity):
        at = dict(zip(self.coordinates, self.to_new(point)))
        jacobian = self.old.jacobian(self.coordinates).xreplace(at).evalf(DIGITS)
        return list(jacobian.lower_triangular_solve(sympy.Matrix(velocity)))


def floats(numbers):
    return [float(number) for number in numbers]


def checked_run(study, folder, end, length, tau=None, ending="ok"):
    """The geodesic of a study, and the same curve as a fan of one ray, against the right values.

    A run whose status is the right `ending` counts as ok.
    """
    study = study | {"pinn": {"enabled": False}}
    if "tau" in study["geodesic"]:
        study["rays"] = study["geodesic"] | {"s": {"from": 0, "to": 1, "count": 2}}
    metrics = pipeline.run(study, out=folder, until="metrics").metrics
    geodesic, rays = metrics["geodesic"], metrics.get("rays")
    statuses = {geodesic["status"], *(rays["status"] if rays else ())}
    answers = []
    if geodesic["status"] in (ending, "ok"):
        answers += [
            ("end", geodesic["end"], floats(end), geodesic["end_errors"]),
            ("length", geodesic["length"], float(length), geodesic["length_error"]),
        ]
        answers += [("tau", geodesic["tau"], float(tau), geodesic["tau_error"])] if tau else []
    if rays and rays["status"][0] in (ending, "ok"):
        answers.append(("ray's end", rays["end"][0], floats(end), rays["end_error"][0]))
    trial = Trial(study, "ok", answers)
    if statuses == {ending} or (answers and trial.wrong):
        return trial
    return Trial(study, min(statuses - {ending}), answers)


precise = mpmath.workdps(DIGITS)
