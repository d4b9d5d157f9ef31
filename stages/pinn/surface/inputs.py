"""What the network sees of a point: its scaled coordinates, and logarithms of its wall distances.

A steep surface leaves a wall like the logarithm of the distance, and is singular in corners. In
these inputs both are smooth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stages.pinn.activations import Values
from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain


@dataclass(frozen=True)
class Tangents:
    """The inputs' derivatives, of which each axis has only one or two that aren't zero.

    `entries` is (d, m, c), and `columns` (d, c) says which inputs they belong to.
    """

    entries: Values
    columns: Values

    def __matmul__(self, matrix: Values) -> Values:
        return self.entries @ matrix[self.columns]


@dataclass(frozen=True)
class Inputs:
    """The network's inputs (m, k) at `points` (m, d), with their derivatives.

    The inputs after the first d are functions φ(q): of one coordinate each in a box, and of the
    squared radius in a ball, where `radial` (d, m, 1) is ∇q and `spread` is φ′ ∂ᵢ∂ᵢq. `bend` is φ″.
    """

    points: Values
    values: Values
    tangents: Values
    bend: Values = None
    radial: Values = None
    spread: Values = None

    def converted(self, convert: Callable[[Array], Values]) -> "Inputs":
        tangents = Tangents(convert(self.tangents.entries), self.tangents.columns)
        curved = (self.bend, self.radial, self.spread)
        rest = (None if part is None else convert(part) for part in curved)
        return Inputs(convert(self.points), convert(self.values), tangents, *rest)

    def part(self, rows: slice) -> "Inputs":
        """Those of some of the points."""
        bend, spread = (None if x is None else x[rows] for x in (self.bend, self.spread))
        radial = None if self.radial is None else self.radial[:, rows]
        tangents = Tangents(self.tangents.entries[:, rows], self.tangents.columns)
        return Inputs(self.points[rows], self.values[rows], tangents, bend, radial, spread)


def half_width(domain: Domain) -> float:
    """Half the distance across the domain where it is narrowest."""
    if isinstance(domain, Box):
        return float((domain.upper - domain.lower).min()) / 2
    return (domain.radius - domain.inner_radius) / 2 if domain.inner_radius else domain.radius


def input_count(domain: Domain, layer: float | None) -> int:
    if layer is None:
        return domain.dimension
    return domain.dimension + (domain.dimension if isinstance(domain, Box) else 1)


def inputs_at(domain: Domain, layer: float | None, points: Array) -> Inputs:
    """The logarithms level off within `layer` of the domain's width from a wall.

    Without a layer the inputs are the raw coordinates.
    """
    count, d = points.shape
    axes = np.arange(d)
    if layer is None:
        return Inputs(points, points, Tangents(np.ones((d, count, 1)), axes[:, None]))
    half, thickness = (domain.upper - domain.lower) / 2, 2 * layer * half_width(domain)
    centred = points - (domain.lower + half)
    if isinstance(domain, Box):
        ends = half + thickness
        value, slope, bend = _log_odds(ends + centred, ends - centred, thickness)
        slopes, columns, radial, spread = slope.T, d + axes, None, None
    else:
        value, spread, bend = _radial(domain, (centred**2).sum(axis=1, keepdims=True), thickness)
        radial = 2 * centred.T[:, :, None]
        slopes, columns, spread = (radial * spread)[..., 0], np.full(d, d), 2 * spread
    entries = np.stack(np.broadcast_arrays(1 / half[:, None], slopes), axis=-1)
    tangents = Tangents(entries, np.column_stack([axes, columns]))
    return Inputs(points, np.hstack([centred / half, value]), tangents, bend, radial, spread)


def _log_odds(rising: Array, falling: Array, least: float) -> tuple[Array, Array, Array]:
    """log(rising/falling), scaled to about ±1, and its two derivatives by `rising`."""
    unit = np.log((rising + falling) / least)
    return (
        np.log(rising / falling) / unit,
        (1 / rising + 1 / falling) / unit,
        (1 / falling**2 - 1 / rising**2) / unit,
    )


def _radial(ball: Ball, squared: Array, thickness: float) -> tuple[Array, Array, Array]:
    """Functions of the squared radius are smooth at the centre."""
    outer = 2 * ball.radius * thickness
    falling = ball.radius**2 - squared + outer
    if not ball.inner_radius:
        unit = math.log(ball.radius**2 / outer) / 2
        return np.log(ball.radius**2 / falling) / unit - 1, 1 / falling / unit, falling**-2 / unit
    # Around a small hole the surface varies on the scale of the hole.
    inner = ball.inner_radius * min(2 * thickness, ball.inner_radius)
    return _log_odds(squared - ball.inner_radius**2 + inner, falling, math.sqrt(inner * outer))
