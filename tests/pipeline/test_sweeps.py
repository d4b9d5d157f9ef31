import csv
import math
import tomllib

import pytest
import pyvista

import pipeline
from tests.conftest import EXAMPLES, SLOW_EXAMPLES
from tests.samples import CONE, SADDLE, numbers


def sweep(tmp_path, text, **table):
    return pipeline.run(tomllib.loads(text) | {"sweep": table}, tmp_path, until="metrics")


def test_circles_grow_as_the_curvature_says(example_runs):
    folder = example_runs / "data" / "results" / "curvature-sweep"
    with (folder / "tables" / "sweep.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["parameters.k"]) for row in rows] == [-1, -0.5, 0, 0.5, 1]
    for row in rows:
        k = float(row["parameters.k"])
        series = sum((-k) ** n / math.factorial(2 * n + 1) for n in range(12))  # sin(√k)/√k
        assert float(row["sphere.area"]) == pytest.approx(2 * math.pi * series, rel=1e-9)
    assert pyvista.PVDReader(folder / "vtk" / "sweep.pvd").time_values == [-1, -0.5, 0, 0.5, 1]
    assert [m["metrics"]["geometry"]["flat"] for m in numbers(folder)["sweep"]["members"]] == [
        False,
        False,
        True,
        False,
        False,
    ]
    assert list(folder.glob("figures/sweep*.png"))


@pytest.mark.slow
def test_members_share_jobs_and_a_new_value_computes_only_itself(tmp_path):
    first = sweep(tmp_path, CONE, **{"sphere.radius": [0.3, 0.5]})
    assert sum("pinn/seed-1" in job for job in first.computed) == 1
    assert sum("baseline/sphere-measures" in job for job in first.computed) == 2
    second = sweep(tmp_path, CONE, sphere={"radius": {"from": 0.1, "to": 0.5, "count": 3}})
    members = {job.split("/")[1] for job in second.computed if job.startswith("members/")}
    assert members == {"radius=0.1"}
    assert not any("pinn/" in job for job in second.computed)
    member = pipeline.load(second.folder / "members" / "radius=0.1")
    assert member.metrics["sphere"]["area"] == pytest.approx(0.2 * math.pi)
    assert member.geodesic(1, method="pinn") == pytest.approx(member.metrics["geodesic"]["end"])
    sweep(tmp_path, CONE, **{"sphere.radius": [0.5]})
    assert [path.name for path in (second.folder / "members").iterdir()] == ["radius=0.5"]


def test_a_member_that_fails_does_not_stop_the_rest(tmp_path):
    result = sweep(tmp_path, SADDLE, **{"surface.source": [0, 9, "1/0", 0.5]})
    members = result.metrics["sweep"]["members"]
    assert [member["status"] for member in members] == ["ok", "failed", "failed", "ok"]
    assert "surface.source" in members[2]["reason"]
    assert result.status == 1 and len(result.mesh("sweep")) == 2


def test_a_sweep_that_no_member_survives_is_bad_input(tmp_path):
    with pytest.raises(pipeline.InputError, match='did you mean "radius"'):
        sweep(tmp_path, CONE, **{"sphere.raduis": [1]})
    with pytest.raises(pipeline.InputError, match="must be greater than 0"):
        sweep(tmp_path, CONE, **{"sphere.radius": [-1, -2]})


def test_an_override_replaces_a_sweeps_values_and_is_never_ignored(tmp_path):
    study = tomllib.loads(SADDLE) | {"sweep": {"surface.source": [0, 0.1]}}
    with pytest.raises(pipeline.InputError, match=r"surface.source: is varied by \[sweep\]"):
        pipeline.run(study, tmp_path, overrides={"surface.source": 1})
    changes = {"sweep.surface.source": [0.5]}
    result = pipeline.run(study, tmp_path, overrides=changes, until="metrics")
    assert [member["values"] for member in result.metrics["sweep"]["members"]] == [[0.5]]


def test_a_sweep_tells_what_fell_short_and_times_a_shared_job_once(tmp_path):
    study = tomllib.loads(CONE) | {"pinn": {"enabled": False}, "sweep": {"geodesic.tau": [1, 3]}}
    changes = {"sphere": None, "geodesic.velocity": [-1, 0], "metric.domain": "r > 0.5"}
    result = pipeline.run(study, tmp_path, overrides=changes, until="metrics")
    assert result.metrics["notes"]["sweep"] == [
        "geodesic.status is left_domain in 1 of the 2 members."
    ]
    members = [pipeline.load(folder).metrics for folder in (result.folder / "members").iterdir()]
    for member in members:
        assert result.metrics["seconds"]["geometry"] == pytest.approx(member["seconds"]["geometry"])


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW_EXAMPLES)
def test_the_papers_experiments_with_fewer_epochs(tmp_path, name):
    study = tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))
    study["slices"] = {"resolution": 5}
    if "pinn.steps" in study["sweep"]:
        study["sweep"]["pinn.steps"] = [5, 20]
    else:
        study["pinn"]["steps"] = 5
    result = pipeline.run(study, tmp_path, until="metrics")
    losses = [
        m["metrics"]["surface"]["pinn"]["boundary_loss"] for m in result.metrics["sweep"]["members"]
    ]
    assert result.status == 0 and len(set(losses)) == len(losses) > 1
    assert sum(job.endswith("baseline/surface") for job in result.computed) == 1
