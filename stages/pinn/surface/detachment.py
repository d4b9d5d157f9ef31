"""Telling a surface that has come off its boundary from one with a very thin wall layer.

A relaxed surface closes a gap at the wall with a vertical piece. If the wall's curvature and the
source press that piece against the wall, it belongs to the solution, and no graph attains the data.
Otherwise it stands for a layer that a graph follows at some tiny distance.
"""

import numpy as np

from stages.numerics.regions import point_text
from stages.pinn.surface.setting import Attempt, Setting
from stages.problem.domains import Ball

_VERTICAL = 1e6  # A slope at which the equation is that of the wall, to a millionth.
_LEAST_PRESSURE = 0.05  # In curvatures of the domain's half-width; less makes a layer of any gap.
# A pressed layer is like a square root, and the network follows that to well within this share of
# the scale. The gap must also exceed the estimated error this many times.
_LEAST_GAP, _CERTAINTY = 0.1, 5
_LEAST_SHARE = 0.03  # Of the boundary: more than the gap that a network leaves around a jump.


def detachment(setting: Setting, attempt: Attempt) -> str | None:
    """Where the surface is held off its data, as a sentence; None if it is nowhere."""
    rim, domain = setting.rim, setting.domain
    heights = attempt.ansatz(rim.points)
    gaps = rim.heights - heights
    normals, rising = rim.normals.T[..., None], np.sign(gaps)[:, None]
    wall = setting.array_equation.contact(
        rim.points, heights[:, None], _VERTICAL * rising * normals
    )
    pressure = rising * wall.forcing
    if isinstance(domain, Ball):
        signed_radii = ((rim.points - domain.center) * rim.normals).sum(axis=1, keepdims=True)
        across = (wall.diagonal - wall.flux**2).sum(0) - wall.form(normals)
        pressure -= _VERTICAL * across / (wall.area * signed_radii)
    pressed = (pressure / wall.upright(normals))[:, 0] * setting.length > _LEAST_PRESSURE
    least = max(_LEAST_GAP * setting.scale, _CERTAINTY * attempt.error)
    held = np.where(pressed & (np.abs(gaps) > least), np.abs(gaps), 0)
    if np.average(held > 0, weights=rim.weights) < _LEAST_SHARE:
        return None
    return (
        f"No graph attains the boundary data: at {point_text(rim.points[held.argmax()])} the "
        f"surface of least area meets the wall {held.max():.2g} away from it."
    )
