"""Where a geodesic or a ray ends, how large that point's error is, and what the status says."""

import numpy as np
import pytest
from scipy.integrate import quad

import pipeline

SCHWARZSCHILD = {
    "coordinates": ["t", "r", "phi"],
    "line_element": "-(1-2/r) dt^2 + dr^2/(1-2/r) + r^2 dphi^2",
}
PHOTON = {"start": [0, 3, 0], "velocity": [1, 0, 1], "normalize": "null"}


def run(folder, metric, geodesic, **rest):
    """The geodesic is also traced as a fan, unless there is another."""
    rays = geodesic | {"s": {"from": 0, "to": 1, "count": 2}}
    study = {"metric": metric, "geodesic": geodesic, "rays": rays, "pinn": {"enabled": False}}
    return pipeline.run(study | rest, out=folder, until="metrics")


def plane(line_element, **rest):
    return {"coordinates": ["x", "y"], "line_element": line_element, **rest}


@pytest.mark.parametrize(("bang", "error"), [(0, 1e-6), (10**6, 1e-3)])
def test_light_is_followed_back_to_the_big_bang(tmp_path, bang, error):
    metric = {
        "coordinates": ["t", "x"],
        "line_element": f"-dt^2 + sinh(1.5 (t - {bang}))^(4/3) dx^2",
        "domain": [f"t > {bang}"],
    }
    light = {"start": [bang + 1, 0], "velocity": [-1, 1], "normalize": "null", "tau": 5}
    result = run(tmp_path, metric, light, pinn={"seeds": [1]})
    geodesic, rays = result.metrics["geodesic"], result.metrics["rays"]
    end = [bang, quad(lambda u: 3 * u**2 / np.sinh(1.5 * u**3) ** (2 / 3), 0, 1)[0]]
    tau = quad(lambda t: (np.sinh(1.5 * t) / np.sinh(1.5)) ** (2 / 3), 0, 1, epsabs=1e-14)[0]
    assert end[1] == pytest.approx(2.2154277)
    assert geodesic["status"] == rays["status"][0] == "left_domain"
    assert abs(np.subtract(geodesic["end"], end)).max() <= geodesic["end_error"] < error
    assert abs(np.subtract(rays["end"][0], end)).max() <= rays["end_error"][0] < error
    assert geodesic["end"][0] >= bang
    assert geodesic["tau"] == pytest.approx(
        tau / np.sinh(1.5) ** (2 / 3), abs=geodesic["tau_error"]
    )
    assert geodesic["end_velocity"] == [None, None]
    (seed,) = geodesic["pinn"]["seeds"]
    assert abs(np.subtract(seed["end"], end)).max() <= seed["end_error"]


def test_the_photon_sphere_is_unresolved_from_where_its_digits_run_out(tmp_path):
    """Errors grow like e^τ there, so sixteen digits last until τ is about 36."""
    result = run(tmp_path, SCHWARZSCHILD, PHOTON | {"tau": 60})
    geodesic, rays = result.metrics["geodesic"], result.metrics["rays"]
    assert (geodesic["status"], rays["status"][0], result.status) == ("unresolved",) * 2 + (1,)
    for tau, end, error in [
        (geodesic["tau"], geodesic["end"], geodesic["end_error"]),
        (rays["tau"][0], rays["end"][0], rays["end_error"][0]),
    ]:
        assert 20 < tau < 32
        assert abs(np.subtract(end, [27**0.5 * tau, 3, tau])).max() <= error < 0.02


def test_an_end_with_few_digits_is_not_ok(tmp_path):
    far = {"start": [10**6, 10**6], "velocity": [1e-6, 0], "tau": 1}
    metrics = run(tmp_path, plane("dx^2 + dy^2"), far).metrics
    assert metrics["geodesic"]["status"] == metrics["rays"]["status"][0] == "tolerance_not_met"
    assert metrics["rays"]["counts"]["ok"] == 0


def test_a_coordinate_that_diverges_at_a_horizon_has_no_error(tmp_path):
    result = run(
        tmp_path, SCHWARZSCHILD, {"start": [0, 4, 0], "velocity": [2**0.5, 0, 0], "tau": 9}
    )
    geodesic = result.metrics["geodesic"]
    assert geodesic["end_error"] is geodesic["end_errors"][0] is geodesic["end_velocity"][0] is None
    assert abs(geodesic["end"][1] - 2) <= geodesic["end_errors"][1] < 1e-9
    assert abs(geodesic["length"] - 8**0.5 * (np.pi / 2 + 1)) <= geodesic["length_error"] < 1e-10
    assert geodesic["end_velocity"][1] == pytest.approx(-(0.5**0.5), rel=1e-4)
    assert "(diverges, 2.00000000" in dict(result.artifact("metrics/geodesic").headline)["geodesic"]


@pytest.mark.parametrize("origin", [0, 10**6])
def test_every_ray_stops_at_a_thin_slab(tmp_path, origin):
    metric = plane(f"piecewise(3 < x - {origin} < 3.01, 1.5, 1)^2 (dx^2+dy^2)")
    start = {"start": [origin, 0], "tau": 10}
    fan = start | {"s": {"from": 0, "to": 0.8, "count": 9}, "velocity": ["cos(s)", "sin(s)"]}
    metrics = run(
        tmp_path, metric, start | {"velocity": [0.8, 0.6]}, rays=fan, pinn={"seeds": [1]}
    ).metrics
    geodesic, rays = metrics["geodesic"], metrics["rays"]
    assert {geodesic["status"], *rays["status"]} == {"singular"}
    assert (
        abs(np.subtract(geodesic["end"], [origin + 3, 2.25])).max() <= geodesic["end_error"] < 1e-6
    )
    ends = np.column_stack([np.full(9, origin + 3), 3 * np.tan(rays["s"])])
    assert (abs(rays["end"] - ends).max(axis=1) <= rays["end_error"]).all()
    assert geodesic["pinn"]["seeds"][0]["tau"] == pytest.approx(3.75)


def test_a_ray_leaves_a_thin_wall_as_snell_says(tmp_path):
    metric = plane("(1.25+0.25 tanh(x/0.001))^2 (dx^2+dy^2)")
    result = run(tmp_path, metric, {"start": [0.0005, 0], "velocity": [1, 1], "tau": 1})
    geodesic, index = result.metrics["geodesic"], 1.25 + 0.25 * np.tanh(0.5)
    along = index**2 / 1.5**2
    assert geodesic["status"] == "ok"
    assert geodesic["end_velocity"] == pytest.approx([np.sqrt(2 * along - along**2), along], 1e-12)
    value, error = map(
        float, dict(result.artifact("metrics/geodesic").headline)["length"].split("±")
    )
    assert abs(value - 2**0.5 * index) <= error < 1e-13
