"""The views of minimal surfaces."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from stages.mesh.results import Outline
from stages.report import framing
from stages.report.colours import legend
from stages.report.layers import coloured, layer, single
from stages.report.results import Keep, Layer, Legend, Panel, View

Outlines = Mapping[str, Outline]

WIRE_WIDTH = 3.5
# More panels than this side by side are too small to read.
COLUMNS = 3


def surface_views(meshes: Outlines) -> Iterator[View]:
    if "surface" in meshes:
        yield _graph(meshes)
    for name, title, caption in (
        ("volume", "The solution", "Isosurfaces of u, before the far walls of the domain."),
        ("slices", "Slices of the solution", "Isosurfaces of u in each slice of the domain."),
    ):
        if name in meshes and "u" in meshes[name].ranges:
            drawn = [coloured(name.capitalize(), meshes[name], "u")]
            yield single(name, title, caption, drawn, framing.GRAPH_PROPORTIONS)
    if "faces" in meshes:
        yield from _faces(meshes)
    yield from _pinn_error(meshes)


def _graph(meshes: Outlines) -> View:
    surface = meshes["surface"]
    graphs = _graphs("The minimal surface", surface, meshes)
    bounds = framing.union(*(outline.bounds for _, outline, _ in graphs))
    row = tuple(
        framing.panel(title, layers, bounds, surface.axes, framing.GRAPH_PROPORTIONS)
        for title, _, layers in graphs
    )
    beside = ", beside the formula g that gives the frame" if len(row) > 1 else ""
    caption = f"The surface that spans the wire frame{beside}."
    return View("surface", caption, (row,), _shared_legend(surface, meshes))


def _faces(meshes: Outlines) -> Iterator[View]:
    """The graphs over 2D sections, with g's below them, on as many views as it takes."""
    faces = meshes["faces"]
    graphs = _graphs("u", faces, meshes)
    sections = [
        [_section(*graph, index, graphs) for graph in graphs] for index in range(len(faces.parts))
    ]
    below = ", each above g on the same section" if len(graphs) > 1 else ""
    for number, some in enumerate(_batches(sections, COLUMNS * 2 // len(graphs)), 1):
        if below:
            rows = tuple(zip(*some))
        else:
            rows = tuple(tuple(row) for row in _batches([panel for (panel,) in some], COLUMNS))
        name = "faces" if number == 1 else f"faces-{number}"
        caption = f"The graphs of u over sections of the domain{below}."
        yield View(name, caption, rows, _shared_legend(faces, meshes))


def _section(
    title: str,
    outline: Outline,
    layers: Sequence[Layer],
    index: int,
    graphs: Sequence[tuple[str, Outline, Sequence[Layer]]],
) -> Panel:
    part = outline.parts[index]
    keep = Keep(f"{title} on {part.title}", "part", index - 0.5, index + 0.5)
    cut_out = [replace(each, filters=(keep, *each.filters), shift=part.shift) for each in layers]
    bounds = framing.union(*(each.part_bounds[index] for _, each, _ in graphs))
    return framing.panel(keep.name, cut_out, bounds, part.axes, framing.GRAPH_PROPORTIONS)


def _graphs(
    title: str, solution: Outline, meshes: Outlines
) -> list[tuple[str, Outline, Sequence[Layer]]]:
    """The solution and, if there is one, g: a title, an outline and the layers of each."""
    wire, extension = (_matching(meshes.get(name), solution) for name in ("wire", "extension"))
    frame = [layer("Wire frame", wire, width=WIRE_WIDTH)] if wire else []
    graphs = [(title, solution, [layer("Minimal surface", solution, field="u"), *frame])]
    if extension:
        heading = "g" if solution.parts else "The formula g"
        graphs.append((heading, extension, [layer("Graph of g", extension, field="g"), *frame]))
    return list(graphs)


def _matching(outline: Outline | None, solution: Outline) -> Outline | None:
    return outline if outline and outline.parts == solution.parts else None


def _shared_legend(solution: Outline, meshes: Outlines) -> Legend:
    extremes = solution.ranges["u"]
    if extension := _matching(meshes.get("extension"), solution):
        both = (*extremes, *extension.ranges["g"])
        extremes = min(both), max(both)
    return legend("u", replace(solution, ranges={"u": extremes}))


def _pinn_error(meshes: Outlines) -> Iterator[View]:
    for name in ("surface", "volume", "slices"):
        if name in meshes and "pinn_error" in meshes[name].ranges:
            caption = (
                "The PINN's error against the exact solution if one is given, else the baseline."
            )
            drawn = [coloured(name.capitalize(), meshes[name], "pinn_error")]
            yield single(
                "pinn-error", "The PINN's error", caption, drawn, framing.GRAPH_PROPORTIONS
            )
            return


def _batches(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]
