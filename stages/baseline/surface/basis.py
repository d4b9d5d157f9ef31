"""B-splines on the unit interval, and their tensor products by sum factorisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.interpolate import BSpline, NdBSpline

from stages.numerics.quadrature import composite_gauss
from stages.problem.arrays import Array, Indices


@dataclass(frozen=True)
class Axis:
    """Splines of one parameter, with a Gauss rule of `order` points in each cell.

    `walls` holds the ends, 0 or 1, at which the height is given. Other ends are left free, which
    is the right condition at a mirror plane and at a pole alike.
    """

    breaks: Array
    degree: int
    order: int
    walls: tuple[int, ...]
    periodic: bool

    @property
    def cells(self) -> int:
        return len(self.breaks) - 1

    @property
    def size(self) -> int:
        return self.cells if self.periodic else self.cells + self.degree

    @property
    def free(self) -> slice:
        """The coefficients that no wall fixes."""
        return slice(int(0 in self.walls), self.size - int(1 in self.walls))

    @property
    def wrapped(self) -> Indices:
        """For each B-spline of `knots`, its coefficient's index."""
        return np.arange(self.cells + self.degree) % self.size

    @cached_property
    def knots(self) -> Array:
        p, breaks = self.degree, self.breaks
        if self.periodic:
            return np.concatenate([breaks[-p - 1 : -1] - 1, breaks, breaks[1 : p + 1] + 1])
        return np.concatenate([np.zeros(p), breaks, np.ones(p)])

    @cached_property
    def basis(self) -> BSpline:
        """`basis(t, k)` is the matrix of every spline's k-th derivative at the parameters t."""
        return BSpline.construct_fast(self.knots, np.eye(self.size)[self.wrapped], self.degree)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Smooth splines need few points a cell, but an end cell holds more splines than others."""
        ends, breaks = self.order + 1, self.breaks
        pieces = [(breaks[:2], ends), (breaks[1:-1], self.order), (breaks[-2:], ends)]
        nodes, weights = zip(*(composite_gauss(*piece) for piece in pieces))
        return np.concatenate(nodes), np.concatenate(weights)

    @cached_property
    def values(self) -> Array:
        return self.basis(self.rule[0])

    @cached_property
    def slopes(self) -> Array:
        return self.basis(self.rule[0], 1)

    @cached_property
    def exact_rule(self) -> tuple[Array, Array]:
        """The Gauss rule that is exact for products of splines."""
        return composite_gauss(self.breaks, self.degree + 1)

    def cell_of(self, t: Array) -> Indices:
        return np.searchsorted(self.breaks[1:-1], t)

    def spanned(self, lower: Array, upper: Array) -> tuple[Indices, Indices]:
        """The first and last cells that each interval overlaps."""
        first = np.searchsorted(self.breaks[1:-1], lower, side="right")
        return first, np.maximum(first, self.cell_of(upper))

    def projection(self) -> tuple[Array, Array]:
        """Parameters, and the matrix that takes a function's values there to its spline.

        The spline is the nearest in L² among those that agree with the function at the walls. So
        faces that share an edge, and agree on it, give that edge the same coefficients.
        """
        nodes, weights = self.exact_rule
        values = self.basis(nodes)
        moments = np.pad(values.T * weights, ((0, 0), (1, 1)))
        mass = moments[:, 1:-1] @ values
        for end in (-side for side in self.walls):
            mass[end], moments[end] = 0, 0
            mass[end, end] = moments[end, end] = 1
        scale = mass.sum(axis=1, keepdims=True)
        return np.concatenate([[0], nodes, [1]]), np.linalg.inv(mass / scale) @ (moments / scale)


Axes = tuple[Axis, ...]


def along(matrix: Array, tensor: Array, axis: int) -> Array:
    """The matrix applied to one index of the tensor."""
    matrix = matrix.astype(tensor.dtype, copy=False)
    before, after = tensor.shape[:axis], tensor.shape[axis + 1 :]
    if after:
        product = matrix @ tensor.reshape(math.prod(before), -1, math.prod(after))
    else:
        product = tensor.reshape(math.prod(before), -1) @ matrix.T
    return product.reshape(*before, len(matrix), *after)


def contract(matrices: Sequence[Array], tensor: Array) -> Array:
    """The Kronecker product of the matrices, applied to the tensor."""
    for axis, matrix in enumerate(matrices):
        tensor = along(matrix, tensor, axis)
    return tensor


def spline_at(axes: Axes, coefficients: Array, parameters: Array) -> Array:
    """The spline at scattered parameters (…, d)."""
    unwrapped = coefficients[np.ix_(*(axis.wrapped for axis in axes))]
    return NdBSpline(tuple(axis.knots for axis in axes), unwrapped, axes[0].degree)(parameters)


def outer(vectors: Sequence[Array]) -> Array:
    return reduce(np.multiply.outer, vectors, np.ones(()))


def channel_matrices(axes: Axes, channel: int) -> list[Array]:
    """Channel a < d is the derivative along axis a, and channel d the value."""
    return [axis.slopes if index == channel else axis.values for index, axis in enumerate(axes)]


def jet(axes: Axes, coefficients: Array, channels: int) -> Array:
    """A spline's first `channels` channels at the Gauss points, stacked."""
    result = np.empty((channels, *(len(axis.values) for axis in axes)), coefficients.dtype)
    for channel in range(channels):
        *first, last = channel_matrices(axes, channel)
        partial = contract(first, coefficients).reshape(-1, last.shape[1])
        np.matmul(partial, last.T.astype(result.dtype), out=result[channel].reshape(-1, len(last)))
    return result


def moments(axes: Axes, fields: Sequence[Array] | Array) -> Array:
    """The transpose of `jet`."""
    terms = (
        contract([matrix.T for matrix in channel_matrices(axes, channel)], field)
        for channel, field in enumerate(fields)
    )
    return reduce(np.add, terms)
