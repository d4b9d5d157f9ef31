"""The plane with a layer of any place and width, in its coordinates alone or in its curvature."""

import pipeline
from tests.properties import Trial

PROFILES = ["tanh({})", "erf({})", "exp(-{}^2)", "1/cosh({})^2", "atan({})/2", "1/(1 + exp({}))"]


def trial(random, folder):
    x, y, slope = (
        f"({a:.6g})" for a in random.normal(size=3) * 10 ** random.uniform(-1, [4, 4, 0])
    )
    width, radius = 10 ** random.uniform(-6, 0), 10 ** random.uniform(-1, 2)
    flat = bool(random.integers(2))
    walls = [f"x - {x} + {slope} (y - {y})", f"(x - {x})^2 + (y - {y})^2 - {radius:.6g}"]
    inner = f"x - {x}" if flat else random.choice([f"x - {x}", *walls])
    factor = f"(2 + {random.choice(PROFILES).format(f'(({inner})/{width:.6g})')})^2"
    line_element = f"{factor} dx^2 + dy^2" if flat else f"{factor} (dx^2 + dy^2)"
    study = {"metric": {"coordinates": ["x", "y"], "line_element": line_element}}
    found = pipeline.run(study, folder, until="metrics").metrics["geometry"]["flat"]
    return Trial(
        study, "null" if found is None else "ok", [("flat", int(found or 0), int(flat), 0)]
    )
