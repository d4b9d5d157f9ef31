"""When one file can't be replaced, none is."""

import shutil
import subprocess
import tomllib
from contextlib import contextmanager

import pytest

import pipeline
from pipeline.export import export
from pipeline.storage.renaming import Move, move_all
from tests.samples import SADDLE, contents, write
from tests.stages.report import samples

FILM = tomllib.loads(SADDLE)
TILTED = {"surface.boundary": "2 x"}


@contextmanager
def locked(path):
    """Keeps a file from being renamed, as a program that has it open does on Windows."""
    if shutil.which("chattr") and not subprocess.run(["chattr", "+i", path]).returncode:
        try:
            yield
        finally:
            subprocess.run(["chattr", "-i", path], check=True)
        return
    path.parent.chmod(0o555)  # Only root may use chattr, and only others are bound by this.
    try:
        try:
            write(path.parent, "trial", "").unlink()
        except PermissionError:
            yield
        else:
            pytest.skip("nothing here keeps root from renaming a file")
    finally:
        path.parent.chmod(0o755)


@contextmanager
def folder_in_the_way(path):
    path.unlink()
    write(path, "notes.txt", "mine")
    yield
    shutil.rmtree(path)


@pytest.mark.parametrize(
    ("obstacle", "name"),
    [
        (locked, "artifacts/metrics/surface.h5"),
        (folder_in_the_way, "vtk/surface.vtu"),
        (folder_in_the_way, "metrics.json"),  # The last to be replaced.
    ],
)
def test_the_earlier_results_are_put_back_and_the_file_is_named(tmp_path, obstacle, name):
    folder = pipeline.run(FILM, tmp_path, until="metrics").folder
    write(folder, "geometry.txt", "edited")
    with obstacle(folder / name):
        before = {path: path.read_bytes() for path in outputs(folder)}
        with pytest.raises(OSError, match="earlier results are unchanged") as refusal:
            pipeline.run(FILM, tmp_path, until="metrics", overrides=TILTED)
        assert {path: path.read_bytes() for path in outputs(folder)} == before
        assert not (folder / "kept").exists()
    assert f"can't replace {folder / name}:" in str(refusal.value)
    again = pipeline.run(FILM, tmp_path, until="metrics", overrides=TILTED)
    assert again.computed == ()
    assert (folder / "kept" / "geometry.txt").read_text() == "edited"
    shutil.rmtree(folder / "kept")
    cold = pipeline.run(FILM, tmp_path / "cold", until="metrics", overrides=TILTED)
    assert contents(folder) == contents(cold.folder)


def outputs(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".cache" not in path.parts)
    return [path for path in files if path.name != "UNFINISHED.txt"]


@pytest.mark.slow
def test_a_sweep_gains_and_loses_no_member_while_its_table_is_open(command, tmp_path):
    write(tmp_path, "film.toml", SADDLE + '[sweep]\n"surface.boundary" = ["x", "y"]')
    folder = pipeline.run(tmp_path / "film.toml", tmp_path, until="metrics").folder
    before, table = contents(folder), folder / "tables" / "sweep.csv"
    with locked(table):
        changed = ("--set", 'sweep."surface.boundary"=["y", "2y"]', "--stage", "report")
        (line,) = command("film.toml", *changed, status=1).stderr.splitlines()
    assert f"can't replace {table}:" in line
    (folder / "UNFINISHED.txt").unlink()
    assert contents(folder) == before
    assert {path.name for path in (folder / "members").iterdir()} == {"boundary=x", "boundary=y"}


def test_an_export_is_replaced_whole_or_not_at_all(tmp_path):
    first, second = (
        samples.write_study(tmp_path / str(height), samples.graph_meshes(height=height))
        for height in (1, 2)
    )
    export([first], tmp_path / "sent")
    before, mesh = contents(tmp_path / "sent"), tmp_path / "sent/sample/vtk/surface.vtu"
    with locked(mesh), pytest.raises(OSError, match=r"can't replace .*\.vtu"):
        export([second], tmp_path / "sent")
    assert contents(tmp_path / "sent") == before
    export([second], tmp_path / "sent")
    assert mesh.read_bytes() == (second.results / "vtk/surface.vtu").read_bytes()


def test_moves_that_cannot_be_undone_are_not_called_unchanged(tmp_path):
    first, second = write(tmp_path, "first", "1"), write(tmp_path, "second", "2")
    moves = [
        Move(first, tmp_path / "aside", first),
        Move(second, first / "inside", second),  # This leaves a folder where the first was.
        Move(tmp_path / "missing", tmp_path / "third", tmp_path / "third"),
    ]
    with pytest.raises(OSError, match=r"third: .*first couldn't be put back"):
        move_all(moves)
    assert second.read_text() == "2"


def test_a_parameter_may_change_its_case_where_folders_ignore_case(tmp_path):
    def run(name, out):
        metric = {"coordinates": ["x", "y"], "line_element": f"dx^2 + {name} x^2 dy^2"}
        study = {"parameters": {name: 1}, "metric": metric, "sweep": {f"parameters.{name}": [2]}}
        return pipeline.run(study, out, until="metrics").folder / "members"

    members = run("M", tmp_path)
    if not (members / "m=2").exists():  # It does on Windows and macOS.
        (members / "m=2").symlink_to("M=2")
    assert contents(run("m", tmp_path) / "m=2") == contents(run("m", tmp_path / "cold") / "m=2")
    assert not (members.parent / "kept").exists()
