"""Colour maps, and the range that each field's legend covers."""

from dataclasses import dataclass

import numpy as np

from stages.mesh.results import Outline
from stages.problem.arrays import Array
from stages.report.results import Legend

# Even samples of viridis (van der Walt and Smith), of magma's light part reversed, and of
# Moreland's cool to warm. They are listed here so that every renderer gets the same ones.
MAPS = {
    "sequential": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "error": "fde7a9 febb81 fc8e64 ee5b5e c83e73 9c2e7f 721f81 471078 1d1147",
    "diverging": "3b4cc0 6282ea 8db0fe b9d0f9 dddcdc f5c4ac f4987a dd5f4b b40426",
}
PALE = (0.78, 0.80, 0.84)
INK = (0.12, 0.12, 0.14)
GRID = (0.80, 0.80, 0.83)

# A few hundred roundings: differences below this share of a value mean nothing.
ROUNDING = 1e-13
# What solving leaves in a field that ought to be constant, as a share of the field's unit.
SOLVER_NOISE = 1e-8


@dataclass(frozen=True)
class Field:
    """How a point array is shown. Its natural unit is the mesh's size to the power `lengths`.

    With the colours "either", it diverges from `centre` only if its values lie on both sides.
    """

    title: str
    colours: str = "sequential"
    centre: float = 0.0
    lengths: int = 1
    noise: float = SOLVER_NOISE


FIELDS = {
    "area_density": Field("area density", "either", centre=1.0, lengths=0),
    "displacement": Field("displacement"),
    "signed_deviation": Field("signed deviation", "diverging"),
    "scalar_curvature": Field("scalar curvature", "either", lengths=-2),
    "pinn_error": Field("PINN error", "error", noise=ROUNDING),
    "misfit": Field("misfit", "error", noise=ROUNDING),
    "tau": Field("τ", lengths=0, noise=0.0),
    "u": Field("u", noise=ROUNDING),
}


def stops(colours: str) -> Array:
    """The map's colours, (k, 3) in [0, 1]."""
    return np.frombuffer(bytes.fromhex(MAPS[colours]), dtype=np.uint8).reshape(-1, 3) / 255


def palette(colours: str, count: int = 256) -> Array:
    """`count` even samples of the map."""
    known = stops(colours)
    places = np.linspace(0, len(known) - 1, count)
    return np.column_stack([np.interp(places, range(len(known)), channel) for channel in known.T])


def is_constant(name: str, outline: Outline) -> bool:
    low, high = outline.ranges[name]
    return high - low <= _noise(name, outline)


def legend(name: str, outline: Outline) -> Legend:
    """A range that holds the field, is centred if that has a sign, and doesn't magnify noise."""
    field = _field(name)
    low, high = outline.ranges[name]
    if field.colours == "error":
        reach = max(-low, high, _noise(name, outline))
        if low < 0:
            return Legend(field.title, "diverging", -reach, reach)
        return Legend(field.title, field.colours, 0.0, reach)
    title, colours = field.title, field.colours
    if constant := is_constant(name, outline):
        value = 0.0 if abs(low) <= _noise(name, outline) else float(f"{low:.6g}")
        title = f"{title} = {value:g}"
        margin = (abs(value) or _unit(field, outline)) / 2
        low, high = value - margin, value + margin
    reach = max(field.centre - low, high - field.centre)
    if colours == "either":
        # Nor should a centred legend offer negative values for a field that has none.
        two_sided = low < field.centre < high and not field.centre - reach < 0 <= low
        # A curve in the middle colour would vanish against the background.
        diverges = (constant or two_sided) and outline.shape != "line"
        colours = "diverging" if diverges else "sequential"
    if colours == "diverging":
        low, high = field.centre - reach, field.centre + reach
    return Legend(title, colours, low, high)


def _field(name: str) -> Field:
    return FIELDS.get(name) or Field(name.replace("_", " "), lengths=0, noise=0.0)


def _unit(field: Field, outline: Outline) -> float:
    size = float(np.ptp(outline.bounds, axis=0).max()) or 1.0
    return size**field.lengths


def _noise(name: str, outline: Outline) -> float:
    field = _field(name)
    return field.noise * _unit(field, outline) + ROUNDING * max(map(abs, outline.ranges[name]))
