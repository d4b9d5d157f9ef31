"""The wheel and a git URL, installed in a new venv and run in an empty folder."""

import json
import math
import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.conftest import PROJECT

PACKAGED = ("pipeline", "stages", "pyproject.toml", "README.md", "LICENSE")


def run(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_command_runs_in_an_empty_folder(tmp_path, way):
    source, home, empty = tmp_path / "source", tmp_path / "venv", tmp_path / "empty"
    for folder in (source, empty):
        folder.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (PROJECT / name).is_dir() else shutil.copy)(
            PROJECT / name, source / name
        )
    shutil.copy(PROJECT / ".gitignore", source)
    pip = (sys.executable, "-m", "pip")
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (("init",), ("add", "."), ("commit", "-m", "Test")):
            run(*git, *step)
        package = f"git+{source.as_uri()}"
    venv.create(home)
    paths = sysconfig.get_paths(vars={"base": home, "platbase": home})
    run(*pip, "--python", home, "install", "--no-deps", package)
    shutil.rmtree(source)
    # The libraries are this venv's, which saves installing gigabytes again. Its own .pth files,
    # such as an editable Metriscope's, are not read.
    (home / paths["purelib"] / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    until = () if way == "wheel" else ("--stage", "metrics")
    run(
        home / paths["scripts"] / "metriscope",
        "geodesic-sphere",
        *until,
        cwd=empty,
        env=environment,
    )
    results = empty / "data" / "results" / "geodesic-sphere"
    assert json.loads((results / "metrics.json").read_bytes())["sphere"]["area"] == pytest.approx(
        4 * math.pi
    )
    assert (results / "report.html").exists() == (way == "wheel")
