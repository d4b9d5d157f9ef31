"""How a mesh of each shape is drawn, and how layers become a view."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stages.mesh.results import Outline
from stages.report import framing
from stages.report.colours import is_constant, legend
from stages.report.results import (
    Cut,
    Filter,
    Isosurfaces,
    Keep,
    Layer,
    Smooth,
    Source,
    Timeline,
    View,
)

SHEETS = ("triangle", "quad")
SOLIDS = ("grid", "tetra", "hexahedron", "wedge")
# In pixels. A curve needs some width to show its colours, but many side by side would merge.
CURVE_WIDTH, FAN_WIDTH, POINT_SIZE = 4.5, 1.7, 10.0
FEW_STRANDS = 10
ISOSURFACES = 6
WALL_OPACITY = 0.5
LARGEST = sys.float_info.max
STOPPED = Keep("Stopped rays", "status", 0.5, LARGEST)

Outlines = Mapping[str, Outline]
Drawn = tuple[Outline, Sequence[Layer]]
"""A mesh, and the layers that show it."""


def layer(name: str, outline: Outline, **style: Any) -> Layer:
    source = Source(outline.file, outline.shown)
    return Layer(name, source, **_usual_style(name, outline) | style)


def coloured(name: str, outline: Outline, field: str, **style: Any) -> Drawn:
    """A mesh in the colours of a field, opened up if it is solid, with stopped rays marked."""
    whole = layer(name, outline, field=field, **style)
    if outline.shape in SOLIDS:
        return outline, _opened(whole, outline, field)
    is_front = "area_density" in outline.ranges
    if is_front and outline.ranges.get("status", (0, 0))[1] > 0:
        return outline, (whole, replace(whole, field=None, filters=(STOPPED,)))
    return outline, (whole,)


def single(
    name: str,
    title: str,
    caption: str,
    drawn: Sequence[Drawn],
    proportions: framing.Proportions = framing.SPACE_PROPORTIONS,
    subject: Outline | None = None,
) -> View:
    """A view of one panel. Its first layer gives the legend, the axes and the time slider.

    The camera faces that layer's mesh, or another `subject`.
    """
    main, (first, *_) = drawn[0]
    assert first.field is not None
    bounds = framing.union(*(outline.bounds for outline, _ in drawn))
    layers = [each for _, some in drawn for each in some]
    if any(STOPPED in each.filters for each in layers):
        caption += " Where rays have stopped, the front is black."
    panel = framing.panel(title, layers, bounds, main.axes, proportions, (subject or main).bounds)
    return View(name, caption, ((panel,),), legend(first.field, main), timeline(main))


def timeline(outline: Outline) -> Timeline | None:
    if not outline.values:
        return None
    return Timeline(outline.label, tuple(sorted(outline.values)), outline.values[outline.opening])


def first_varying(outline: Outline, *fields: str) -> str | None:
    """The first of these fields that has something to show, else the first that exists."""
    present = [field for field in fields if field in outline.ranges]
    return min(present, key=lambda field: is_constant(field, outline), default=None)


def _usual_style(name: str, outline: Outline) -> dict[str, Any]:
    if outline.shape in SHEETS:
        return {"filters": (Smooth(name),)}
    if outline.shape == "line":
        fan = {"width": FAN_WIDTH, "ambient": 1.0}
        return fan if outline.strands > FEW_STRANDS else {"width": CURVE_WIDTH, "ambient": 0.5}
    return {"width": POINT_SIZE} if outline.shape == "vertex" else {}


def _opened(whole: Layer, outline: Outline, field: str) -> tuple[Layer, ...]:
    """The far half of a solid's isosurfaces, before its far walls. A ball is simply cut."""
    defined: tuple[Filter, ...] = ()
    if field in outline.gaps:
        defined = (Keep("Where defined", field, -LARGEST, LARGEST),)
    cut = Cut("Far half", tuple(outline.bounds.mean(axis=0).tolist()), (0.0, -1.0, 0.0))
    if outline.shape == "tetra" or is_constant(field, outline):
        return (replace(whole, filters=(*defined, cut, Smooth(cut.name))),)
    low, high = outline.ranges[field]
    # At the rim of a ball, where cells are missing, the highest of even levels would have holes.
    steps = ISOSURFACES + (field in outline.gaps)
    levels = low + (high - low) * (np.arange(ISOSURFACES) + 0.5) / steps
    isosurfaces = Isosurfaces("Isosurfaces", field, tuple(levels.tolist()))
    shells = replace(whole, filters=(*defined, isosurfaces, cut))
    walls = replace(whole, hollow=True, ambient=1.0, opacity=WALL_OPACITY)
    # A region that doesn't fill its grid has only a staircase for a wall.
    return (shells,) if defined else (walls, shells)
