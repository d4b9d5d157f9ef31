"""A geodesic through a layer, a lens or a wall of random place, shape and width, down to 1e-6."""

import mpmath
import sympy
from sympy import atan, cosh, erf, exp, sqrt, tanh

from tests.properties._geodesics import DIGITS, checked_run, floats, origin, precise, short, text

x, y, u = sympy.symbols("x y u", real=True)
# In units of their widths.
SHAPES = (exp(-(u**2)), 1 / (1 + u**2), 1 / cosh(u) ** 2, tanh(u), erf(u), atan(u), exp(-(u**4)))


def layer(random, uniform, place, width):
    """With an index n(x), p = n² ẏ is conserved, and dy/dx = p / √(n² − p²) at unit speed."""
    index = 2 + uniform(0.05, 0.5) * SHAPES[random.integers(len(SHAPES))]
    momentum, n = uniform(0, 1), sympy.lambdify(u, index, "mpmath")
    first, last = -uniform(0.5, 5) / width, uniform(0.5, 5) / width
    graded = [side * 4**k for side in (-1, 1) for k in range(12) if 4**k < min(-first, last)]
    knots = sorted(map(mpmath.mpmathify, [first.evalf(DIGITS), 0, last.evalf(DIGITS), *graded]))
    p = mpmath.mpf(momentum.p) / momentum.q

    def across(top):
        return width * mpmath.quad(
            lambda s: top(s) / mpmath.sqrt(n(s) ** 2 - p * p),
            knots,
            method="gauss-legendre",
            maxdegree=5,
        )

    rise, length = across(lambda _: p), across(lambda s: n(s) ** 2)
    squared = index.subs(u, first).evalf(DIGITS) ** 2
    formula = text(index).replace("u", f"((x - ({place[0]}))/({width}))")
    return (
        {"line_element": f"({formula})^2 (dx^2 + dy^2)"},
        [first * width, 0],
        [sqrt(squared - momentum**2) / squared, momentum / squared],
        [last * width, rise],
        length,
    )


def shear(random, uniform, place, width):
    """Flat space in the coordinates x and y + f(x), where f has the feature. det g is constant."""
    shape, height = SHAPES[random.integers(len(SHAPES))], uniform(0.1, 1)
    slope = text(height * shape.diff(u).subs(sympy.sinh(u), tanh(u) * cosh(u))).replace(
        "u", f"((x - ({place[0]}))/({width}))"
    )
    first, last, climb = -uniform(0.5, 5), uniform(0.5, 5), uniform(-1, 1)
    lift = width * height * (shape.subs(u, last / width) - shape.subs(u, first / width))
    speed = sqrt(1 + climb**2)
    velocity = [1 / speed, (climb - height * shape.diff(u).subs(u, first / width)) / speed]
    end = [last, climb * (last - first) - lift]
    metric = {"line_element": f"dx^2 + (dy + ({slope}) dx)^2"}
    return metric, [first, 0], velocity, end, speed * (last - first)


def lens(random, uniform, place, width):
    """A ray through the middle of a round Gaussian lens is delayed by the index's integral."""
    height, before, after = uniform(0.05, 0.5), uniform(0.5, 5), uniform(0.5, 5)
    spot = f"exp(-((x - ({place[0]}))^2 + (y - ({place[1]}))^2)/({width})^2)"
    index = 1 + height * exp(-((before / width) ** 2))
    delay = height * width * sqrt(sympy.pi) / 2 * (erf(before / width) + erf(after / width))
    metric = {"line_element": f"(1 + {height} * {spot})^2 (dx^2 + dy^2)"}
    return metric, [-before, 0], [1 / index, 0], [after, 0], before + after + delay


def wall(random, uniform, place, width):
    """A straight ray ends at a slab of another index, or at a gap in the domain."""
    near, metric = f"abs(x - ({place[0] + width}))", {"line_element": "dx^2 + dy^2"}
    if random.random() < 0.5:
        metric["domain"] = [f"{near} > {width}"]
    else:
        metric["line_element"] = f"piecewise({near} < {width}, {uniform(1.01, 3)}, 1) (dx^2 + dy^2)"
    before, climb = uniform(0.5, 5), uniform(-1, 1)
    speed = sqrt(1 + climb**2)
    return metric, [-before, 0], [1 / speed, climb / speed], [0, climb * before], speed * before


@precise
def trial(random, folder):
    def uniform(low, high):
        return short(random.uniform(low, high))

    place = [origin(random, widest=2) for _ in range(2)]
    width, feature = (
        short(10 ** random.uniform(-6, -1)),
        random.choice([layer, layer, shear, lens, wall]),
    )
    metric, start, velocity, end, length = feature(random, uniform, place, width)
    start, end = ([(a + b).evalf(DIGITS) for a, b in zip(place, point)] for point in (start, end))
    study = {"metric": metric | {"coordinates": ["x", "y"]}, "geodesic": {"start": floats(start)}}
    if feature in (layer, shear) and random.random() < 0.25:
        study["geodesic"]["end"] = floats(end)
        return checked_run(study, folder, end, length)
    tau = float(length) * (2 if feature is wall else 1)
    study["geodesic"] |= {"velocity": floats(velocity), "tau": tau}
    if feature is not wall:
        return checked_run(study, folder, end, length)
    ending = "left_domain" if "domain" in metric else "singular"
    return checked_run(study, folder, end, length, length, ending)
