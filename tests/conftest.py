"""The real command, and the runs that several tests look at."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

# Tests run side by side, and jobs use one thread each in any case.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

PROJECT = Path(__file__).parents[1]
EXAMPLES = PROJECT / "data" / "examples"
# These train for thousands of Adam steps, so they are tested with fewer.
SLOW_EXAMPLES = ("scherk-epochs", "wire-weights")


def pytest_itemcollected(item):
    """A test that looks at the default run or the examples waits minutes for them."""
    if {"default_run", "example_runs"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


class Command:
    """`python run_all.py`, in a folder."""

    def __init__(self, folder, project=PROJECT):
        self.folder = folder
        self.project = project

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, self.project / "run_all.py", *map(str, arguments)],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )

    def __call__(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=900)
        assert process.returncode == status, stdout + stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def results(self, study):
        return self.folder / "data" / "results" / study


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def _run_once(tmp_path_factory, name, studies):
    """The output folder of a run that all of pytest's processes share."""
    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(out.with_suffix(".lock")):
        if not (out / "log.txt").exists():
            out.mkdir(exist_ok=True)
            (out / "log.txt").write_text(Command(out)(*studies).stdout, encoding="utf-8")
    return out


@pytest.fixture(scope="session")
def default_run(tmp_path_factory):
    return _run_once(tmp_path_factory, "default", [])


@pytest.fixture(scope="session")
def example_runs(tmp_path_factory):
    quick = [path for path in sorted(EXAMPLES.glob("*.toml")) if path.stem not in SLOW_EXAMPLES]
    return _run_once(tmp_path_factory, "examples", [*quick, "opening-question"])
