"""The regions over which a surface is a graph. Points are arrays of shape (m, d)."""

import math
from dataclasses import dataclass

import numpy as np

from stages.problem.arrays import Array, Mask

Face = tuple[int, int]
"""(axis, side), with side 0 at the lower end. A ball's one axis is its radius."""

INNER: Face = (0, 0)
OUTER: Face = (0, 1)

_ROUNDING = 1e-12  # A point this far outside, relative to the coordinates, is on the wall.


@dataclass(frozen=True)
class Box:
    lower: Array
    upper: Array

    @property
    def dimension(self) -> int:
        return len(self.lower)

    @property
    def faces(self) -> tuple[Face, ...]:
        return tuple((axis, side) for axis in range(self.dimension) for side in (0, 1))

    @property
    def volume(self) -> float:
        return float(np.prod(self.upper - self.lower))

    def wall(self, face: Face) -> float:
        """The value that the face's coordinate has on it."""
        axis, side = face
        return float((self.lower, self.upper)[side][axis])

    def face_area(self, face: Face) -> float:
        return float(np.prod(np.delete(self.upper - self.lower, face[0])))

    def depth(self, points: Array) -> Array:
        """The distance to the boundary; negative outside."""
        return np.minimum(points - self.lower, self.upper - points).min(axis=-1)


@dataclass(frozen=True)
class Ball:
    """A disk or ball; with a positive `inner_radius`, an annulus or shell. At least 2D."""

    center: Array
    radius: float
    inner_radius: float = 0.0

    @property
    def dimension(self) -> int:
        return len(self.center)

    @property
    def lower(self) -> Array:
        return self.center - self.radius

    @property
    def upper(self) -> Array:
        return self.center + self.radius

    @property
    def faces(self) -> tuple[Face, ...]:
        return (INNER, OUTER) if self.inner_radius else (OUTER,)

    @property
    def volume(self) -> float:
        d = self.dimension
        return unit_sphere_area(d) * (self.radius**d - self.inner_radius**d) / d

    def wall(self, face: Face) -> float:
        """The face's radius."""
        return self.radius if face == OUTER else self.inner_radius

    def face_area(self, face: Face) -> float:
        return unit_sphere_area(self.dimension) * self.wall(face) ** (self.dimension - 1)

    def depth(self, points: Array) -> Array:
        """The distance to the boundary; negative outside."""
        r = np.linalg.norm(points - self.center, axis=-1)
        return np.minimum(self.radius - r, r - self.inner_radius if self.inner_radius else np.inf)


Domain = Box | Ball


def contains(domain: Domain, points: Array) -> Mask:
    return domain.depth(points) >= -_ROUNDING * np.abs([domain.lower, domain.upper]).max()


def unit_sphere_area(dimension: int) -> float:
    """The area of the unit sphere in ℝ^dimension."""
    return 2 * math.pi ** (dimension / 2) / math.gamma(dimension / 2)
