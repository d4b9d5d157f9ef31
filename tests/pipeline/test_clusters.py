"""Real dask schedulers and workers, on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from distributed import Client

import pipeline
from tests.conftest import PROJECT
from tests.samples import CONE, SADDLE, contents, numbers, write


@contextmanager
def cluster(folder, code):
    """A scheduler and a worker that run the project in `code`, from a folder of their own."""
    folder.mkdir()
    contact = folder / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    ]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, "--no-dashboard", *common],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(code)},
            stderr=subprocess.DEVNULL,
        )
        for role in (["scheduler", "--port", "0"], ["worker", "--no-nanny", "--nthreads", "2"])
    ]
    try:
        for _ in range(600):
            if contact.exists() and contact.stat().st_size:
                break
            time.sleep(0.1)
        yield json.loads(contact.read_bytes())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_every_way_of_running_gives_the_same_files(command, tmp_path):
    study = write(tmp_path, "cone.toml", CONE)
    expected = contents(pipeline.run(study, tmp_path / "python", stage="metrics").folder)
    for workers in ("1", "2"):
        command(study, "--out", workers, "--workers", workers, "--stage", "metrics")
    with cluster(tmp_path / "elsewhere", PROJECT) as address:
        command(study, "--out", "scheduler", "--scheduler", address, "--stage", "metrics")
        with Client(address, set_as_default=False) as client:
            pipeline.run(study, tmp_path / "client", client, stage="metrics")
            assert client.submit(abs, -1).result() == 1
    for way in ("1", "2", "scheduler", "client"):
        assert contents(tmp_path / way / "data" / "results" / "cone") == expected, way
    assert not (tmp_path / "elsewhere" / "data").exists()


def test_workers_on_other_code_are_refused(command, tmp_path):
    for name in ("pipeline", "stages"):
        shutil.copytree(PROJECT / name, tmp_path / "other" / name)
    with (tmp_path / "other" / "stages" / "numerics" / "walls.py").open("a") as module:
        module.write("OLDER = True\n")
    write(tmp_path, "saddle.toml", SADDLE)
    with cluster(tmp_path / "elsewhere", tmp_path / "other") as address:
        done = command("saddle.toml", "--scheduler", address, status=2)
    assert "a worker has other code than this run (stages.numerics.walls)" in done.stderr


def test_a_script_needs_no_main_guard_and_keeps_its_settings(tmp_path):
    study = write(tmp_path, "cone.toml", CONE)
    script = """
import asyncio, os, threading, numpy, threadpoolctl, torch
import pipeline

torch.set_num_threads(3)
def state():
    pools = {p["filepath"]: p["num_threads"] for p in threadpoolctl.threadpool_info()}
    return pools, (torch.get_num_threads(), torch.get_default_dtype(),
                   torch.get_rng_state().tolist(),
                   dict(os.environ), threading.active_count(), numpy.geterr(), os.getcwd())

async def notebook_cell():
    return pipeline.run("cone.toml")

pools, before = state()
assert asyncio.run(notebook_cell()).status == 0
assert state()[1] == before
assert pools.items() <= state()[0].items()
"""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    path = write(tmp_path, "script.py", script)
    subprocess.run(
        [sys.executable, path],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(PROJECT)},
        check=True,
    )
    local = pipeline.run(study, tmp_path / "local", until="metrics")
    assert numbers(tmp_path / "data" / "results" / "cone") == numbers(local.folder)
