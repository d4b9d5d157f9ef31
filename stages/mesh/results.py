"""Meshes as plain arrays."""

from dataclasses import dataclass
from typing import Literal

from stages.problem.arrays import Array, Indices

Shape = Literal["vertex", "line", "triangle", "quad", "tetra", "hexahedron", "wedge"]


@dataclass(frozen=True)
class Mesh:
    """An unstructured mesh: `points` (m, 3), and `cells` (k, corners) of one shape, in VTK's order.

    `fields` are float64 point arrays, (m,) or (m, components), with NaN where one is undefined.
    `axes` labels the three directions in which the points are drawn.
    """

    points: Array
    shape: Shape
    cells: Indices
    fields: dict[str, Array]
    axes: tuple[str, ...]


@dataclass(frozen=True)
class Volume:
    """A regular grid. Each field has shape `counts`, indexed in the order of `axes`."""

    origin: Array
    spacing: Array
    counts: tuple[int, ...]
    fields: dict[str, Array]
    axes: tuple[str, ...]


@dataclass(frozen=True)
class Frame:
    """One member of a series: the mesh at which the quantity named `label` equals `value`."""

    label: str
    value: float
    mesh: Mesh | Volume
