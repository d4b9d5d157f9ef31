"""`pipeline.run`."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.result import Result
from pipeline.running.caller import Caller
from pipeline.running.clusters import ClusterPool
from pipeline.running.evaluation import Request
from pipeline.running.listener import Listener
from pipeline.running.orders import check_device, order
from pipeline.running.pools import Pool
from pipeline.running.studies import run_studies
from pipeline.study.files import StudyLike, open_study
from pipeline.study.overrides import override
from stages.problem.training import Device

if TYPE_CHECKING:
    from distributed import Client


def run(
    study: StudyLike,
    out: str | os.PathLike[str] = ".",
    client: "Client | None" = None,
    *,
    name: str | None = None,
    replace: bool = False,
    overrides: Mapping[str, Any] | None = None,
    stage: str | None = None,
    until: str = "report",
    force: bool = False,
    device: Device = "auto",
) -> Result:
    """Run a study, given as a built-in name, a TOML file or a dict, and return its results.

    Jobs run in this process unless there is a dask `client`. `overrides` is like `--set`, as in
    {"sphere.radius": 2}; `until` stops after that stage; the rest are the command's options.

    Bad input raises InputError, a folder that can't be written OSError, and a lost scheduler
    ConnectionError. If only some result couldn't be produced, the Result's `status` is 1 and its
    `errors` say why.
    """
    check_device(device, trains_here=client is None)
    changes = tuple(override(key, value) for key, value in (overrides or {}).items())
    wanted = order(open_study(study), Path(out).expanduser(), name, changes, device, replace)
    request = Request.of(stage, until, force)
    caller, listener = Caller(), Listener()
    with closing(Pool(caller) if client is None else ClusterPool(caller, client, listener)) as pool:
        (outcome,) = caller.drive(run_studies([wanted], pool, request, listener))
    if not outcome.jobs:
        raise outcome.errors[0]
    return Result(outcome.folders.results, outcome)
