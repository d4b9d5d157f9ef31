"""The two-dimensional sections of a domain, over which a surface is drawn as a graph."""

from dataclasses import dataclass

import numpy as np

from stages.problem.arrays import Array
from stages.problem.domains import Ball, Box, Domain, Face
from stages.problem.slices import Slices

Plane = tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class Section:
    """`region` lies in the `free` coordinates, and the others are those of `origin`.

    `walls` are the faces of the whole domain in which the section lies.
    """

    free: list[int]
    origin: Array
    region: Domain
    plane: Plane
    walls: tuple[Face, ...]

    def lift(self, points: Array) -> Array:
        """Points of the region, in all the coordinates."""
        whole = np.tile(self.origin, (len(points), 1))
        whole[:, self.free] = points
        return whole

    def faces_at(self, edge: Face) -> tuple[Face, ...]:
        """The faces of the whole domain that meet along one of the region's edges."""
        return (
            (edge,)
            if isinstance(self.region, Ball)
            else ((self.free[edge[0]], edge[1]), *self.walls)
        )


def base_point(domain: Domain, slices: Slices) -> Array:
    """Where the coordinates that aren't drawn are held."""
    point = (domain.lower + domain.upper) / 2
    for axis, value in slices.fixed:
        point[axis] = value
    return point


def sections(domain: Domain, slices: Slices) -> list[Section]:
    """Up to 2D, the domain itself. A plane that misses a ball gives no section."""
    planes = slices.planes or _default_planes(domain, slices)
    return [section for plane in planes if (section := _section(domain, slices, plane))]


def _default_planes(domain: Domain, slices: Slices) -> tuple[Plane, ...]:
    """Across each axis of the volume: the low face, the middle and the high face."""
    if domain.dimension <= 2:
        return ((),)
    middle = base_point(domain, slices)
    levels = (domain.lower, middle, domain.upper) if isinstance(domain, Box) else (middle,)
    along = [] if slices.along is None else [slices.along]
    return tuple(
        tuple((held, float(level[held])) for held in sorted([axis, *along]))
        for level in levels
        for axis in slices.axes
    )


def _section(domain: Domain, slices: Slices, plane: Plane) -> Section | None:
    origin = base_point(domain, slices)
    for axis, value in plane:
        origin[axis] = value
    preferred = dict.fromkeys([*slices.axes, *range(domain.dimension)])
    free = [axis for axis in preferred if axis not in dict(plane)][:2]
    if isinstance(domain, Box):
        walls = tuple(
            f for f in domain.faces if f[0] not in free and origin[f[0]] == domain.wall(f)
        )
        return Section(free, origin, Box(domain.lower[free], domain.upper[free]), plane, walls)
    offset = np.sum(np.delete(origin - domain.center, free) ** 2)
    outer, inner = (
        float(np.sqrt(max(r**2 - offset, 0))) for r in (domain.radius, domain.inner_radius)
    )
    return (
        Section(free, origin, Ball(domain.center[free], outer, inner), plane, ()) if outer else None
    )
