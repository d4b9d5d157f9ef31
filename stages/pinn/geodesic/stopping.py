"""Where a curve leaves the domain or meets a degenerate metric, found on the network itself.

Across a zero or a pole of a watched quantity w, the rate w′/w jumps by at least 4/h in a step of
length h, whether or not w changes sign. Such steps are subdivided: a narrow miss then resolves, and
a hit never does.
"""

import numpy as np

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.results import Curve, Ending
from stages.problem.arrays import Array

_SAMPLES = 65
_RESOLUTION = 1e-11  # In s. Nearer than this, the network's own error decides between hit and miss.
# A margin that shrinks by this share across the shortest window vanishes where the curve stops.
_CLOSING = 1e-3


def first_stop(
    equation: Equation, curve: Curve, low: float = 0.0, high: float = 1.0
) -> tuple[float, Ending] | None:
    """The s at which the curve's last window must end, if any between `low` and `high`, and why."""
    s = np.linspace(low, high, _SAMPLES)
    values, rates = equation.watch(curve.jet(-1, s))
    jumps = abs(np.diff(rates / values, axis=0)) * (s[1] - s[0])
    crossed = ~(values[1:] / values[:-1] > 0)
    suspect = crossed | (jumps > 1)
    for index in np.flatnonzero(suspect.any(axis=1)):
        if high - low < _RESOLUTION * _SAMPLES:
            leaving = suspect[index:, : len(equation.metric.domain)].any()
            return float(s[index]), "left_domain" if leaving else "singular"
        if stop := first_stop(equation, curve, s[index], s[index + 1]):
            return stop
    return None


def blocked_by(equation: Equation, line: Array) -> Ending:
    """Why not even the shortest window, with this straight jet, can be trained."""
    values, rates = equation.watch(line)
    margins = len(equation.metric.domain)
    closing = ~(values[:, :margins] > 0) | (-rates / values > _CLOSING)[:, :margins]
    return "left_domain" if closing.any() else "singular"
