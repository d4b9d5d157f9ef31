"""A sheet that is finer than a picture can show, with fewer triangles and the same look."""

import numpy as np
import pyvista
from vtkmodules.vtkFiltersCore import vtkBinnedDecimation, vtkTriangleMeshPointNormals

# Points are merged in a grid of boxes, each of which is two or three pixels wide in a picture.
BOXES = 200
# That leaves a sphere some 400,000 triangles.
MOST_TRIANGLES = 500_000


def is_too_fine(sheet: pyvista.PolyData) -> bool:
    return sheet.n_cells > MOST_TRIANGLES and sheet.is_all_triangles


def thinned(sheet: pyvista.PolyData) -> pyvista.PolyData:
    """With the normals of the whole sheet: those of the merged triangles would speckle it."""
    sheet = sheet.copy(deep=False)
    sheet.point_data["position"] = sheet.points  # VTK rounds merged points to single precision.
    normals, merging = vtkTriangleMeshPointNormals(), vtkBinnedDecimation()
    normals.SetInputData(sheet)
    merging.SetInputConnection(normals.GetOutputPort())
    merging.AutoAdjustNumberOfDivisionsOff()
    merging.SetNumberOfDivisions(BOXES, BOXES, BOXES)
    merging.SetPointGenerationModeToBinAverages()
    merging.Update()
    merged = pyvista.wrap(merging.GetOutput())
    merged.SetPoints(pyvista.vtk_points(merged.point_data["position"]))
    return _facing_their_normals(merged)


def _facing_their_normals(sheet: pyvista.PolyData) -> pyvista.PolyData:
    """Merging turns a few triangles over, and those would be lit from behind."""
    triangles = np.asarray(sheet.regular_faces, np.int64)
    a, b, c = np.asarray(sheet.points)[triangles.T]
    normals = np.asarray(sheet.point_data.active_normals)[triangles[:, 0]]
    turned = np.vecdot(np.cross(b - a, c - a), normals) < 0
    sheet.regular_faces = np.where(turned[:, None], triangles[:, ::-1], triangles)
    return sheet
