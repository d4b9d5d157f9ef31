"""The gallery in data/examples/, through the real command."""

import math

import pytest

from tests.conftest import EXAMPLES, SLOW_EXAMPLES
from tests.samples import numbers

QUICK = sorted({path.stem for path in EXAMPLES.glob("*.toml")} - set(SLOW_EXAMPLES))


@pytest.fixture
def metrics(example_runs):
    return lambda name: numbers(example_runs / "data" / "results" / name)


@pytest.mark.parametrize("name", QUICK)
def test_every_example_gives_every_result(metrics, name):
    found = metrics(name)
    assert found["failures"] == {}
    for section in ("geodesic", "surface"):
        assert found.get(section, {}).get("pinn", {"status": "ok"})["status"] == "ok"


def test_the_opening_question(metrics):
    found = metrics("opening-question")
    assert found["geometry"]["flat"]
    assert (found["sphere"]["area"], found["sphere"]["volume"]) == pytest.approx(
        (2 * math.pi, math.pi), rel=1e-9
    )


def test_kerr_is_proved_ricci_flat(metrics):
    geometry = metrics("kerr")["geometry"]
    assert (geometry["ricci_flat"], geometry["flat"], geometry["verdicts_by"]) == (
        True,
        False,
        "proof",
    )


@pytest.mark.parametrize(
    ("name", "area"), [("hyperbolic-hemisphere", 1.3593476378), ("catenoid", 27.7392455532)]
)
@pytest.mark.parametrize("method", ["baseline", "pinn"])
def test_both_methods_find_the_exact_surface(metrics, name, area, method):
    found = metrics(name)["surface"][method]
    assert found["error"] < 1e-6
    assert found["area"] == pytest.approx(area, rel=1e-6)


def test_the_methods_agree_on_the_wavy_disk(metrics):
    surface = metrics("wavy-disk")["surface"]
    assert surface["baseline"]["status"] == "ok"
    assert (
        surface["pinn"]["error"]
        < surface["pinn"]["error_estimate"] + surface["baseline"]["error_estimate"]
    )


def test_the_pinn_stands_alone_in_six_dimensions(metrics):
    surface = metrics("cap-6d")["surface"]
    assert surface["method"] == "pinn" and "baseline" not in surface
    assert surface["pinn"]["error"] < 1e-4 * (2 - math.sqrt(3))
