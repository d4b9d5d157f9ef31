from xml.etree import ElementTree

import numpy as np
import pytest
import pyvista

from stages.mesh.files import collection_file, frame_files, mesh_files
from stages.mesh.outlines import mesh_outline, series_outline
from stages.mesh.results import Frame, Mesh, Volume

AXES = ("x", "y", "z")


def triangle(size=1.0):
    fields = {"u": np.array([size, np.nan, -np.inf]), "direction": np.eye(3)}
    return Mesh(size * np.eye(3), "triangle", np.array([[0, 1, 2]]), fields, AXES)


def read_back(files, folder):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


@pytest.mark.parametrize("suffix", ["vtu", "vtk"])
def test_a_mesh_survives_exactly(suffix, tmp_path):
    mesh = triangle(np.pi)
    read_back(mesh_files("sphere", mesh, legacy=True), tmp_path)
    dataset = pyvista.read(tmp_path / f"vtk/sphere.{suffix}")
    np.testing.assert_array_equal(dataset.points, mesh.points)
    np.testing.assert_array_equal(dataset.cells_dict[pyvista.CellType.TRIANGLE], mesh.cells)
    for name, field in mesh.fields.items():
        np.testing.assert_array_equal(dataset[name], field)
        assert dataset[name].dtype == np.float64


def test_a_volume_keeps_each_value_at_its_point(tmp_path):
    origin, spacing, counts = np.array([1.0, 2, 3]), np.array([0.5, 0.25, 1 / 3]), (2, 3, 4)
    x, y, z = (o + h * i for o, h, i in zip(origin, spacing, np.indices(counts)))
    volume = Volume(origin, spacing, counts, {"u": x + 10 * y + 100 * z}, AXES)
    read_back(mesh_files("volume", volume, legacy=False), tmp_path)
    dataset = pyvista.read(tmp_path / "vtk/volume.vti")
    np.testing.assert_allclose(dataset["u"], dataset.points @ [1, 10, 100], rtol=1e-14)
    np.testing.assert_allclose(mesh_outline("volume", volume).bounds.T.ravel(), dataset.bounds)


def test_the_same_mesh_gives_the_same_bytes():
    assert mesh_files("a", triangle(), legacy=True) == mesh_files("a", triangle(), legacy=True)


def test_nothing_to_draw_gives_no_file():
    empty = Mesh(np.zeros((0, 3)), "line", np.zeros((0, 2), dtype=int), {}, AXES)
    for mesh in (None, empty):
        assert mesh_files("a", mesh, legacy=True) == {}
        assert mesh_outline("a", mesh) is None


def test_a_series_skips_missing_frames_and_has_one_range(tmp_path):
    frames = [Frame("k", 0.1, triangle(1.0)), None, Frame("k", 0.3, triangle(3.0))]
    outline = series_outline("sweep", frames)
    assert outline.ranges == {"u": (1.0, 3.0)}
    np.testing.assert_array_equal(outline.bounds, [[0, 0, 0], [3, 3, 3]])
    read_back(frame_files("sweep", frames) | collection_file(outline), tmp_path)
    members = ElementTree.parse(tmp_path / "vtk/sweep.pvd").iter("DataSet")
    sizes = {
        m.get("timestep"): pyvista.read(tmp_path / "vtk" / m.get("file"))["u"][0] for m in members
    }
    assert sizes == {"0.1": 1.0, "0.3": 3.0}
