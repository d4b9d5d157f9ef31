"""Points named in messages."""

from collections.abc import Iterable

import sympy


def place(coordinates: Iterable[sympy.Symbol], point: Iterable[float]) -> str:
    return ", ".join(f"{x} = {value + 0.0:.8g}" for x, value in zip(coordinates, point))
