"""--export, --open and --view."""

import json
import os
import sys
import time

import pytest

from pipeline.export import export
from pipeline.opening import open_view
from stages.problem.errors import InputError
from tests.conftest import PROJECT
from tests.samples import SADDLE, contents, write
from tests.stages.report import samples

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="hides ParaView and Mesa")


@pytest.fixture
def study(tmp_path):
    return samples.write_study(tmp_path / "run", samples.slice_meshes())


def program(folder, name):
    """A program that notes its arguments, and a function that waits for them."""
    noted = folder / "arguments.json"
    code = f"import json, sys\nopen({str(noted)!r}, 'w').write(json.dumps(sys.argv[1:]))"
    write(folder, name, f"#!{sys.executable}\n{code}\n").chmod(0o755)

    def arguments():
        for _ in range(600):
            if noted.exists() and noted.read_text():
                break
            time.sleep(0.1)
        return json.loads(noted.read_text())

    return arguments


def test_an_export_has_all_its_data_and_no_path_of_this_machine(study, tmp_path):
    export([study], tmp_path / "sent")
    assert contents(tmp_path / "sent/sample/vtk") == contents(study.results / "vtk")
    for path in (tmp_path / "sent").rglob("*.*"):
        assert tmp_path.name.encode() not in path.read_bytes()


def test_a_second_export_replaces_its_own_files_and_spares_the_user_s(study, tmp_path):
    export([study], tmp_path / "sent")
    write(tmp_path, "sent/sample/notes.txt", "mine")
    write(tmp_path, "sent/sample/faces.pvsm", "saved again")
    other = samples.write_study(tmp_path / "other", samples.graph_meshes())
    export([other], tmp_path / "sent")
    export([other], tmp_path / "fresh")
    sent, fresh = contents(tmp_path / "sent"), contents(tmp_path / "fresh")
    assert fresh.items() <= sent.items()
    assert sent.keys() - fresh.keys() == {"sample/notes.txt", "sample/faces.pvsm"}


@pytest.mark.parametrize("exported_before", [False, True])
def test_a_file_in_the_way_stops_the_export_before_it_writes(exported_before, study, tmp_path):
    if exported_before:
        export([study], tmp_path / "sent")
    write(tmp_path, "sent/sample/slices.pvsm", "mine")
    before = contents(tmp_path / "sent")
    with pytest.raises(FileExistsError, match=r"slices\.pvsm"):
        export([study], tmp_path / "sent")
    assert contents(tmp_path / "sent") == before


def test_an_unknown_view_is_refused_with_the_choices(study):
    with pytest.raises(InputError, match="slices, faces, pinn-error"):
        open_view(study, "spikes")


@on_linux
@pytest.mark.parametrize(("view", "opened"), [(None, "slices"), ("faces", "faces")])
def test_paraview_is_given_the_state(view, opened, study, tmp_path, monkeypatch):
    arguments = program(tmp_path / "bin", "paraview")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    open_view(study, view)
    assert arguments() == [f"--state={study.states / opened}.py"]


@pytest.mark.slow
@on_linux
def test_without_paraview_or_opengl_the_command_exports_and_opens_the_report(command, tmp_path):
    arguments = program(tmp_path / "bin", "browser")
    bare = os.environ | samples.NO_OPENGL | {"PATH": str(tmp_path / "bin"), "BROWSER": "browser"}
    run = command(write(tmp_path, "saddle.toml", SADDLE), "--open", "--export", "sent", env=bare)
    report = command.results("saddle") / "report.html"
    assert "apt-get install" in " ".join((run.stdout + run.stderr).split())
    assert arguments() == [f"{report.as_uri()}#view-surface"]
    assert b"<canvas" in report.read_bytes()
    assert (report.parent / "figures/refinement.png").is_file()
    assert (tmp_path / "sent/saddle/surface.pvsm").is_file()


def test_the_gallery_is_small():
    gallery = PROJECT / "paraview_states" / "gallery"
    assert 0 < sum(path.stat().st_size for path in gallery.rglob("*.*")) < 3_000_000
