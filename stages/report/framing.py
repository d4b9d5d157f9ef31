"""Axes and a camera that frame a box."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from stages.problem.arrays import Array
from stages.report.results import Axis, Camera, Layer, Panel, Triple

AZIMUTH = math.radians(-56)
ELEVATION = math.radians(24)
# A subject this share of the box away from its middle may be hidden from the usual side.
OFF_CENTRE = 0.1
# Room around the box for tick labels and titles, as a share of its size on the screen.
MARGIN = 0.25
# A side this much shorter than the longest is rounding: the data is flat, and is seen head-on.
FLAT = 1e-7

Proportions = tuple[Triple, float]
"""The least that each side may be, and the most, as multiples of the longest horizontal side."""

# Beyond these a side is stretched. In space, a thin third side is just data that lies near a plane.
GRAPH_PROPORTIONS: Proportions = ((0.12, 0.12, 0.12), 2.0)
SPACE_PROPORTIONS: Proportions = ((0.02, 0.02, 0.0), 50.0)
STRETCHED_PROPORTION = 0.8


def panel(
    title: str,
    layers: Sequence[Layer],
    bounds: Array,
    names: Sequence[str],
    proportions: Proportions = SPACE_PROPORTIONS,
    subject: Array | None = None,
    most_ticks: float = 5.5,
) -> Panel:
    """If the bounds of a `subject` lie to one side of the box, the camera goes to that side."""
    low, high = bounds
    sides = high - low
    sides[sides <= FLAT * sides.max()] = 0
    stretch = _stretch(sides, proportions)
    shares = sides * stretch / ((sides * stretch).max() or 1.0)
    axes = tuple(
        Axis(
            name,
            float(a),
            float(a + side),
            ticks(a, a + side, 2 + (most_ticks - 2) * share),
            float(factor),
        )
        for name, a, side, share, factor in zip(names, low, sides, shares, stretch)
    )
    offset = np.zeros(3) if subject is None else (subject - bounds).mean(axis=0) * stretch
    return Panel(title, tuple(layers), axes, _camera(low * stretch, sides * stretch, offset))


def ticks(low: float, high: float, count: float = 5) -> tuple[float, ...]:
    """About `count` round numbers in the interval."""
    if high <= low:
        return ()
    rough = (high - low) / count
    exponent = math.floor(math.log10(rough))
    step = next(m * 10.0**exponent for m in (1, 2, 5, 10) if m * 10.0**exponent >= 0.85 * rough)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    if last <= first:  # One number gives no scale.
        return ticks(low, high, count + 1)
    return tuple(round(k * step, -exponent) + 0.0 for k in range(first, last + 1))


def tick_labels(values: Sequence[float]) -> list[str]:
    """The shortest texts that tell the ticks apart."""
    for digits in range(4, 18):
        labels = [re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}") for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels


def screen_basis(toward: ArrayLike, up: ArrayLike) -> Array:
    """Unit rows: to the right on the screen, up it, and toward the camera."""
    right = np.cross(np.asarray(up), np.asarray(toward))
    rows = np.stack([right, np.cross(np.asarray(toward), right), toward])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def union(*bounds: Array) -> Array:
    corners = np.concatenate(bounds)
    return np.stack([corners.min(axis=0), corners.max(axis=0)])


def _stretch(sides: Array, proportions: Proportions) -> Array:
    reference = sides[:2].max() or sides.max() or 1.0
    least, most = proportions
    distorted = (sides > 0) & ((sides < np.multiply(least, reference)) | (sides > most * reference))
    return np.divide(STRETCHED_PROPORTION * reference, sides, out=np.ones(3), where=distorted)


def _camera(corner: Array, sides: Array, offset: Array) -> Camera:
    toward, up = _direction(sides, offset)
    offsets = sides * np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    on_screen = (offsets @ screen_basis(toward, up)[:2].T).max(axis=0)
    half_width, half_height = on_screen + MARGIN * (on_screen.max() or 1.0)
    focus = corner + sides / 2
    # From this far a perspective camera of 30° sees as much, should the user switch to one.
    distance = max(half_width, half_height) / math.tan(math.radians(15))
    reach = float(half_width), float(half_height)
    return Camera(_triple(focus + distance * toward), _triple(focus), _triple(up), reach)


def _direction(sides: Array, offset: Array) -> tuple[Array, Array]:
    """The unit vector toward the camera, and up."""
    x, y, z = np.eye(3)
    for side, head_on in zip(sides[::-1], ((z, y), (-y, z), (x, z))):
        if side == 0:
            return head_on
    azimuth, elevation = AZIMUTH, ELEVATION
    if np.linalg.norm(offset) > OFF_CENTRE * sides.max():
        azimuth = _oblique(math.atan2(offset[1], offset[0]))
        rise = math.atan2(offset[2], math.hypot(*offset[:2]))
        elevation = _oblique(rise if rise < -ELEVATION else min(max(rise, ELEVATION), 1.0))
    level = math.cos(azimuth) * x + math.sin(azimuth) * y
    return math.cos(elevation) * level + math.sin(elevation) * z, z


def _oblique(angle: float) -> float:
    """The nearest angle from which no axis is seen end-on."""
    quadrant, rest = divmod(angle, math.pi / 2)
    return quadrant * math.pi / 2 + min(max(rest, ELEVATION), math.pi / 2 - ELEVATION)


def _triple(vector: Array) -> Triple:
    return tuple(vector.tolist())
