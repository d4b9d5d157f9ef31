"""A plane with a bump, a ridge or a step of random place and width, and the load that holds it.

A bump that is centred on the boundary, and every ridge and step, is a feature of the data too.
"""

import numpy as np
from sympy import exp, tanh

from stages.problem.domains import Ball
from tests.properties._surfaces import (
    COORDINATES,
    curvature,
    inner_points,
    run_moved,
    short,
    unit_domain,
)


def trial(random, folder):
    dimension = int(random.choice([1, 2, 3], p=[0.15, 0.8, 0.05]))
    domain, at = unit_domain(random, dimension), COORDINATES[:dimension]
    place = inner_points(random, domain, 1)[0] * random.choice([1, random.random()])
    place = [short(t) for t in place]
    width = short(10 ** random.uniform(-4 if dimension < 3 else -2.5, -1))
    offsets = [(t - c) / width for t, c in zip(at, place)]
    shapes = [exp(-sum(s**2 for s in offsets))]
    if not isinstance(domain, Ball):  # On a disk these would cut across the grid.
        shapes += [shapes[0], exp(-(offsets[0] ** 2)), tanh(offsets[0])]
    feature = short(random.uniform(-1, 1)) * width * shapes[random.integers(len(shapes))]
    height = sum(short(random.uniform(-0.5, 0.5)) * t for t in at) + feature
    near = np.array(place, dtype=float) + float(width) * random.uniform(-1, 1, (4, dimension))
    probes = np.vstack([near[domain.depth(near) > 0], inner_points(random, domain, 3)])
    return run_moved(random, folder, domain, height, curvature(height, dimension), probes)
