"""Run by pvpython: loads each state or launcher in a list, and writes down what it shows."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
from paraview import servermanager, simple
from vtkmodules.util.numpy_support import vtk_to_numpy

SIDE = 160


def probe(path):
    reset()
    print(f"LOADING {path}", file=sys.stderr, flush=True)
    if path.endswith(".py"):
        runpy.run_path(path)
    else:
        simple.LoadState(path)
    views = simple.GetRenderViews()
    # Python's wrappers are slow to make, and last only while they are held.
    sources = simple.GetSources()
    visible = {view: [each for each in view.Representations if each.Visibility] for view in views}

    def shown(view, kind):
        return [each for each in visible[view] if each.GetXMLName().startswith(kind)]

    clock = simple.GetTimeKeeper()
    return {
        "names": [name for name, _ in sources],
        "files": [
            p.GetElement(0) for s in sources.values() if (p := s.SMProxy.GetProperty("FileName"))
        ],
        "steps": np.ravel(clock.TimestepValues).tolist(),
        "time": clock.Time,
        "laid_out": all(simple.GetLayout(view) for view in views),
        "legends": [bar.Title for view in views for bar in shown(view, "ScalarBarWidget")],
        "texts": [text_of(each, view) for view in views for each in shown(view, "TextSource")],
        "axes": [axes_of(view) for view in views],
        "layers": [[layer_of(each, view) for each in shown(view, "Geometry")] for view in views],
        "picture": picture_of(views[0], visible[views[0]]),
    }


def reset():
    """What simple.ResetSession does, without a second spent on rebuilding the Python interface."""
    session = servermanager.ActiveConnection.Session
    session.GetSessionProxyManager().UnRegisterProxies()
    servermanager.vtkSMParaViewPipelineController().InitializeSession(session)


def text_of(representation, view):
    representation.Input.UpdatePipeline(view.ViewTime)
    table = representation.Input.GetClientSideObject().GetOutputDataObject(0)
    return table.GetColumn(0).GetValue(0)


def axes_of(view):
    grid = view.AxesGrid
    return [title.strip() for title in (grid.XTitle, grid.YTitle, grid.ZTitle) if grid.Visibility]


def layer_of(representation, view):
    source, array = representation.Input, representation.ColorArrayName[1]
    source.UpdatePipeline(view.ViewTime)
    layer = {"points": source.GetDataInformation().GetNumberOfPoints(), "array": array}
    if array:
        table = representation.LookupTable.RGBPoints
        found = source.PointData.GetArray(array)
        layer |= {"legend": [table[0], table[-4]], "range": found and found.GetRange()}
    return layer


def picture_of(view, representations):
    """The share of the pixels that the data alone covers: of all, and of the outermost."""
    view.AxesGrid.Visibility = 0
    for each in representations:
        each.Visibility = each.GetXMLName() == "GeometryRepresentation"
    view.ViewSize = [SIDE * 4 // 3, SIDE]
    image = view.SMProxy.CaptureWindow(1)
    width, height, _ = image.GetDimensions()
    pixels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(height, width, -1)
    covered = (pixels[..., :3] < 250).any(axis=-1)
    image.UnRegister(None)
    return {"covered": covered.mean(), "border": int(covered.sum() - covered[1:-1, 1:-1].sum())}


if __name__ == "__main__":
    order, answer = map(Path, sys.argv[1:])
    paths = json.loads(order.read_bytes())
    answer.write_text(json.dumps({path: probe(path) for path in paths}))
