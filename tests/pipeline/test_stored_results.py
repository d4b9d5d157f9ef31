"""Results that a release wrote. They must open in every later one, so never remake them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(STORED / "format-1.zip", folder)
    return lambda name: pipeline.load(folder / name)


@pytest.mark.parametrize("name", ["cone", "two-points", "saddle", "slab", "fitted"])
def test_every_artifact_opens(format_1, name):
    result = format_1(name)
    paths = list(result.folder.glob("artifacts/*/*.h5"))
    values = [result.artifact(f"{path.parent.name}/{path.stem}") for path in paths]
    assert result.metrics["format_version"] == 1 and len(values) > 10


@pytest.mark.parametrize("method", ["baseline", "pinn"])
def test_a_geodesic_on_a_cone_is_straight_when_unrolled(format_1, method):
    result, tau = format_1("cone"), np.linspace(0, 1, 7)
    r, phi = result.geodesic(tau, method=method).T
    np.testing.assert_allclose(r * np.exp(0.8j * phi), 2 + (0.3 + 0.64j) * tau, atol=1e-10)
    np.testing.assert_allclose(format_1("two-points").geodesic(1, method=method), [3, 1], atol=1e-9)
    assert result.geometry.scalar == 0
    np.testing.assert_allclose(result.mesh("sphere")["area_density"], 1)


@pytest.mark.parametrize("method", ["baseline", "pinn"])
def test_scherks_surface(format_1, method):
    u = format_1("saddle").surface([0.4, 0.1], method=method)
    assert u == pytest.approx(np.log(np.cos(0.1) / np.cos(0.4)), abs=1e-4)


def test_slices_and_a_fit(format_1):
    for w, volume in zip((0, 1), format_1("slab").mesh("slices"), strict=True):
        np.testing.assert_allclose(volume["u"], volume.points[:, 0] + 2 * w, atol=1e-9)
    assert format_1("fitted").artifact("pinn/fit").values["M"] == pytest.approx(1, abs=1e-2)
