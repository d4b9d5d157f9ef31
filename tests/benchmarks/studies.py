"""Study files of any size. None is a built-in study or an example, so nothing is tuned for them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

_HILLS = """
[metric]
coordinates = ["x", "y"]
embedding = ["x", "y", "0.4 sin(x) cos(1.3 y)"]
"""


@contextmanager
def written(study: Callable[[int, Path], str], size: int) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "study.toml")
        path.write_text(study(size, path.parent), encoding="utf-8")
        yield path


def fan(count: int, _: Path) -> str:
    return f"""{_HILLS}
        [rays]
        s = {{ from = 0, to = 3, count = {count} }}
        start = [0.2, 0.1]
        velocity = ["cos(s)", "sin(s)"]
        tau = 4
    """


def long_formula(terms: int, _: Path) -> str:
    waves = " + ".join(f"sin({k} x + y/{k})/{4 * k**2}" for k in range(1, terms + 1))
    return f"""
        [metric]
        coordinates = ["x", "y"]
        line_element = "dx^2 + (2 + {waves}) dy^2"
    """


def two_points(seeds: int, _: Path) -> str:
    return f"""{_HILLS}
        [geodesic]
        start = [-1, 0.3]
        end = [2.5, 1.7]
        [pinn]
        seeds = {list(range(seeds))}
    """


def wrapped_circle(radius: int, _: Path) -> str:
    return f"""
        [metric]
        coordinates = ["u", "v"]
        line_element = "(1 + 0.1 cos(u + v)) (du^2 + 0.5 dv^2)"
        periods = {{ u = "2 pi", v = "2 pi" }}
        [sphere]
        center = [1, 2]
        radius = {radius}
    """


def sphere(directions: int, _: Path) -> str:
    side = round(directions**0.5)
    return f"""
        [metric]
        coordinates = ["x", "y", "z"]
        line_element = "(1 + y^2) dx^2 + cosh(z) dy^2 + 0.4 sin(x) dy dz + dz^2"
        [sphere]
        center = [0.1, 0.2, 0.3]
        radius = 0.9
        directions = [{side}, {side}]
    """


def slices(count: int, _: Path, side: int = 25) -> str:
    """The surface is smooth and soon solved, so that the slices are most of the work."""
    return f"""
        [surface]
        coordinates = ["x", "y", "z", "w"]
        box = [[0, 1], [0, 1], [0, 1], [0, 1]]
        boundary = "sqrt(9 - (x - 0.2)^2 - y^2 - (z - 0.7)^2 - w^2)"
        source = "4/3"
        [pinn]
        seeds = [1]
        tolerance = 1e-3
        [slices]
        count = {count}
        resolution = {side}
    """


def fit(count: int, folder: Path) -> str:
    """The observations are of the unit semicircle, a geodesic of the half-plane with k = 2."""
    taus = np.linspace(0, 1.5, count)
    noise = np.random.default_rng(0).normal(scale=1e-3, size=(2, count))
    table = np.column_stack([taus, np.tanh(taus) + noise[0], 1 / np.cosh(taus) + noise[1]])
    np.savetxt(folder / "track.csv", table, delimiter=",", header="tau,x,y", comments="")
    return """
        [parameters]
        k = 1.5
        [metric]
        coordinates = ["x", "y"]
        line_element = "(dx^2 + dy^2)/y^k"
        domain = ["y > 0"]
        [geodesic]
        start = [0, 1]
        velocity = [1, 0]
        tau = 1.5
        [fit]
        observations = "track.csv"
        unknown = ["k"]
    """


def saddle(seeds: int, _: Path) -> str:
    return f"""
        [surface]
        coordinates = ["x", "y", "z"]
        box = [[0, 1], [0, 1], [0, 1]]
        boundary = "cos(5 x) sin(4 y) + 2 z^2"
        [baseline]
        tolerance = 1e-3
        [pinn]
        tolerance = 3e-3
        seeds = {list(range(seeds))}
    """
