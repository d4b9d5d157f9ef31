"""How a mesh of each shape is drawn, and how layers become a view."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stages.mesh.results import Outline
from stages.report import framing
from stages.report.colours import ALERT, is_constant, legend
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
STYLES: dict[str, dict[str, Any]] = {
    "line": {"width": 2.0, "ambient": 0.7},
    "vertex": {"width": 10.0},
}
ISOSURFACES = 6
LARGEST = sys.float_info.max

Outlines = Mapping[str, Outline]
Drawn = tuple[Outline, Sequence[Layer]]
"""A mesh, and the layers that show it."""


def layer(name: str, outline: Outline, **style: Any) -> Layer:
    source = Source(outline.file, outline.shown)
    look = STYLES.get(outline.shape, {})
    if outline.shape in SHEETS:
        look = {"filters": (Smooth(name),)}
    return Layer(name, source, **look | style)


def coloured(name: str, outline: Outline, field: str, **style: Any) -> Drawn:
    """A mesh in the colours of a field, opened up if it is solid, with stopped rays marked."""
    whole = layer(name, outline, field=field, **style)
    if outline.shape in SOLIDS:
        return outline, _opened(whole, outline, field)
    if outline.shape == "line" or outline.ranges.get("status", (0, 0))[1] == 0:
        return outline, (whole,)
    stopped = Keep("Stopped rays", "status", 0.5, LARGEST)
    return outline, (whole, layer(name, outline, colour=ALERT, filters=(stopped,)))


def single(
    name: str,
    title: str,
    caption: str,
    drawn: Sequence[Drawn],
    proportions: tuple[float, float] = framing.SPACE_PROPORTIONS,
    subject: Outline | None = None,
) -> View:
    """A view of one panel. Its first layer gives the legend, the axes and the time slider.

    The camera faces that layer's mesh, or another `subject`.
    """
    main, (first, *_) = drawn[0]
    assert first.field is not None
    bounds = framing.union(*(outline.bounds for outline, _ in drawn))
    layers = [each for _, some in drawn for each in some]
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


def _opened(whole: Layer, outline: Outline, field: str) -> tuple[Layer, ...]:
    """The far half of a solid: of a grid, as isosurfaces before its far walls."""
    filters: tuple[Filter, ...] = ()
    if field in outline.gaps:
        filters = (Keep("Where defined", field, -LARGEST, LARGEST),)
    cut = Cut("Far half", tuple(outline.bounds.mean(axis=0).tolist()), (0.0, -1.0, 0.0))
    if outline.shape != "grid":
        return (replace(whole, filters=(*filters, cut, Smooth(cut.name))),)
    walls = replace(whole, hollow=True, ambient=1.0)
    if is_constant(field, outline):
        return (replace(walls, filters=filters),)
    low, high = outline.ranges[field]
    levels = low + (high - low) * (np.arange(ISOSURFACES) + 0.5) / ISOSURFACES
    isosurfaces = Isosurfaces("Isosurfaces", field, tuple(levels.tolist()))
    shells = replace(whole, filters=(*filters, isosurfaces, cut))
    # A region that doesn't fill its grid has only a staircase for a wall.
    return (shells,) if filters else (walls, shells)
