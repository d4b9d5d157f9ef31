"""Bumps whose formulas overflow a few hundred widths away, where the metric is plainly flat."""

from math import gamma, pi, sin

import pytest

import pipeline

U = "((x - 0.3)/1e-4)"


@pytest.mark.parametrize(
    ("bump", "integral"),
    [
        (f"exp(-{U}^100)", 2e-4 * gamma(1.01)),
        (f"exp({U} - exp({U}))", 1e-4),
        (f"1/(1 + {U}^100)", 2e-4 * (pi / 100) / sin(pi / 100)),
        (f"1 - {U}^100/(1 + {U}^100)", 2e-4 * (pi / 100) / sin(pi / 100)),
    ],
)
def test_a_ray_crosses_the_bump_and_goes_on(bump, integral, tmp_path):
    """The metric is the plane's, with x stretched by the bump."""
    study = {
        "metric": {"coordinates": ["x", "y"], "line_element": f"(1 + {bump})^2 dx^2 + dy^2"},
        "geodesic": {"start": [-1, 0], "velocity": [1, 1], "tau": 3},
        "pinn": {"enabled": False},
    }
    found = pipeline.run(study, tmp_path, until="metrics").metrics["geodesic"]
    assert found["status"] == "ok"
    assert found["end"] == pytest.approx([2 - integral, 3], abs=1e-9)
