"""A view, described once for ParaView's state, the picture and the report's 3D model."""

from dataclasses import dataclass

import numpy as np

from stages.problem.arrays import Array

Triple = tuple[float, ...]


@dataclass(frozen=True)
class Legend:
    """The colour map named `colours`, spread from `low` to `high`."""

    title: str
    colours: str
    low: float
    high: float


@dataclass(frozen=True)
class Source:
    """A file in the study's results. Of a series, `shown` is the member that is seen first."""

    file: str
    shown: str


@dataclass(frozen=True)
class Keep:
    """The cells in which `field` lies between `low` and `high`."""

    name: str
    field: str
    low: float
    high: float


@dataclass(frozen=True)
class Isosurfaces:
    name: str
    field: str
    levels: tuple[float, ...]


@dataclass(frozen=True)
class Cut:
    """What lies behind a plane."""

    name: str
    origin: Triple
    normal: Triple


@dataclass(frozen=True)
class Smooth:
    """Shading that hides the facets, but for folds of more than `crease` degrees."""

    name: str
    crease: float = 75.0


Filter = Keep | Isosurfaces | Cut | Smooth


@dataclass(frozen=True)
class Layer:
    """A source, through its `filters`, in the colours of `field` or else in one `colour`.

    `width` is that of lines, or the size of points, in pixels. `ambient` is the share of the light
    that casts no shade. A `hollow` solid shows only its far walls. `shift` is taken off the points.
    """

    name: str
    source: Source
    field: str | None = None
    colour: Triple = (0.12, 0.12, 0.14)
    opacity: float = 1.0
    width: float = 1.0
    ambient: float = 0.4
    hollow: bool = False
    shift: Triple = (0.0, 0.0, 0.0)
    filters: tuple[Filter, ...] = ()

    @property
    def diffuse(self) -> float:
        # The lights give a surface that faces them about four fifths of its colour.
        return (1 - self.ambient) / 0.8

    @property
    def tubes(self) -> bool:
        """Wide lines are drawn round, which also lifts them off a surface that they lie on."""
        return self.width >= 3


@dataclass(frozen=True)
class Axis:
    """From `low` to `high` in the data's units, and drawn `stretch` times as long."""

    title: str
    low: float
    high: float
    ticks: tuple[float, ...]
    stretch: float


@dataclass(frozen=True)
class Camera:
    """A parallel projection of the stretched scene. `reach` is half the width and half the height
    that must be seen, and `scale` half the height that a window of a given aspect then needs."""

    position: Triple
    focus: Triple
    up: Triple
    reach: tuple[float, float]

    @property
    def toward(self) -> Triple:
        """From the focus to the camera."""
        return tuple(there - here for there, here in zip(self.position, self.focus))

    def scale(self, aspect: float) -> float:
        return max(self.reach[0] / aspect, self.reach[1])


@dataclass(frozen=True)
class Panel:
    title: str
    layers: tuple[Layer, ...]
    axes: tuple[Axis, ...]
    camera: Camera

    @property
    def stretch(self) -> Triple:
        return tuple(axis.stretch for axis in self.axes)

    @property
    def half_sides(self) -> Array:
        """Of the stretched box."""
        return np.array([axis.stretch * (axis.high - axis.low) / 2 for axis in self.axes])


@dataclass(frozen=True)
class Timeline:
    """The values of `label` on the time slider, and the one at which the view opens."""

    label: str
    values: tuple[float, ...]
    opening: float


@dataclass(frozen=True)
class View:
    """Rows of panels that share one legend. `name` is the stem of its files."""

    name: str
    caption: str
    rows: tuple[tuple[Panel, ...], ...]
    legend: Legend
    timeline: Timeline | None = None

    @property
    def panels(self) -> tuple[Panel, ...]:
        return tuple(panel for row in self.rows for panel in row)

    @property
    def when(self) -> str:
        """What follows a title where there is no time slider to say which frame is seen."""
        return f", {self.timeline.label} = {self.timeline.opening:g}" if self.timeline else ""

    @property
    def files(self) -> set[str]:
        """Those that hold what is seen first."""
        return {layer.source.shown for panel in self.panels for layer in panel.layers}
