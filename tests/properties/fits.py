"""Fits to noisy observations of a closed form: from five rows up, with outliers and empty cells.

`std` is statistical, so the estimate is a multiple of it: the one that a correct fit exceeds
threefold about once in 1e5, by Student's t for the rows that the fit used.
"""

import numpy as np
from scipy.special import ndtr, stdtrit

import pipeline
from tests.properties import ESTIMATES_ALLOWED, Trial

_CHANCE = 1e-5


def trial(random, folder):
    count = round(5 * 20 ** random.random())
    make = _arc if random.random() < 0.15 else _great_circle
    study, truth, header, inputs, values = make(random, count)
    values = values + 10 ** random.uniform(-6, -2.5) * random.normal(size=values.shape)
    for row in random.choice(count, random.integers(count // 6 + 1), replace=False):
        column = random.integers(values.shape[1])
        values[row, column] = random.choice([-999, values[row, column] + random.normal()])
    if count > 10:
        values[random.random(values.shape) < random.choice([0, 0.1])] = np.nan
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "observations.csv"
    np.savetxt(path, np.column_stack([inputs, values]), delimiter=",", header=header)
    study |= {
        "parameters": {"k": truth * random.uniform(0.7, 1.3)},
        "fit": {"observations": str(path), "unknown": ["k"]},
        "pinn": {"seeds": [int(random.integers(1000))], "tolerance": 1e-5},
    }
    fit = pipeline.run(study, out=folder, until="metrics").metrics["fit"]
    if fit["status"] != "ok":
        return Trial(study, fit["status"], [])
    freedom = np.isfinite(values).sum(axis=0).min() - fit["outlier_count"] - 1
    multiple = stdtrit(freedom, 1 - _CHANCE / 2) / (stdtrit(freedom, ndtr(3)) / 3)
    found = fit["parameters"]["k"]
    estimate = found["std"] * multiple / ESTIMATES_ALLOWED
    return Trial(study, "ok", [("k", found["value"], truth, estimate)])


def _great_circle(random, count):
    """On the unit sphere, from the equator, with an unknown speed k to the east."""
    north, east, longitude = random.uniform(0.2, 1), random.uniform(0.5, 2), random.uniform(-3, 3)
    speed = np.hypot(north, east)
    last = random.uniform(1, 8) / speed
    taus = np.sort(random.uniform(random.choice([0, 0.5]) * last, last, count))
    across = np.sin(speed * taus) / speed
    theta = np.arccos(north * across)
    phi = (longitude + np.arctan2(east * across, np.cos(speed * taus))) % (2 * np.pi)
    study = {
        "metric": {
            "coordinates": ["theta", "phi"],
            "line_element": "dtheta^2 + sin(theta)^2 dphi^2",
            "periods": {"phi": "2 pi"},
        },
        "geodesic": {"start": ["pi/2", longitude], "velocity": [-north, "k"], "tau": last},
    }
    return study, east, "tau,theta,phi", taus, np.column_stack([theta, phi])


def _arc(random, count):
    """A film over an interval is an arc of a circle, whose curvature k is the source."""
    curvature, middle, height = random.uniform(0.3, 0.6), *random.uniform(-5, 5, 2)
    x = random.uniform(-1, 1, count)
    u = height + np.sqrt(curvature**-2 - x**2) - np.sqrt(curvature**-2 - 1)
    box = [[middle - 1, middle + 1]]
    study = {"surface": {"coordinates": ["x"], "box": box, "boundary": height, "source": "k"}}
    return study, curvature, "x,u", middle + x, u[:, None]
