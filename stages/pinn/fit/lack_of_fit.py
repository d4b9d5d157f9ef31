"""Whether what a fit leaves is noise, by F-tests that hold at any number of rows.

Each column's misses are regressed on that column's own derivatives by the unknowns, and then on
more and more smooth functions of the inputs. Under noise, none of these explains much.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement, count, islice

import numpy as np
from scipy.spatial import KDTree
from scipy.special import fdtrc

from stages.pinn.fit.calibration import DEPENDENT
from stages.pinn.fit.uncertainty import Linearisation, LinearModel
from stages.problem.arrays import Array, Mask

FALSE_ALARMS = 1e-3
"""The chance that a right model with Gaussian noise fails these tests, at most."""
_ORDERS = (1, 2, 4, 8, 16, 32)  # How many smooth functions each test adds.
# Noise makes neighbours' misfits differ by twice its variance, give or take 1.4/√m of that. A
# misfit four such deviations smoother, and at least twice as smooth, is no noise.
_SMOOTH, _SMOOTH_DEVIATIONS = 0.5, 5.6


@dataclass
class Summary:
    """All that least squares needs of any number of rows, in a few.

    `triangles` (c, w, w) has for each column the R of the QR factorisation of its rows
    [derivatives, smooth functions, miss], and `counts` (c,) how many there were.
    """

    triangles: Array
    counts: Array

    @classmethod
    def empty(cls, columns: int, unknowns: int) -> "Summary":
        width = unknowns + _ORDERS[-1] + 1
        return cls(np.zeros((columns, width, width)), np.zeros(columns))

    def add(
        self, places: Array, solution: Array, misses: Array, derivatives: Array, used: Mask
    ) -> None:
        """`places` (m, d) are the inputs, scaled to [−1, 1]."""
        polynomials = _polynomials(places, _ORDERS[-1] - 1)
        for column, rows in enumerate(used.T):
            # The solution itself comes early, because it shows up a column in the wrong unit.
            smooth = np.insert(polynomials, 1, solution[:, column], axis=1)
            new = np.column_stack([derivatives[:, column], smooth, misses[:, column]])[rows]
            self.triangles[column] = np.linalg.qr(np.vstack([self.triangles[column], new]), "r")
        self.counts += used.sum(axis=0)

    def linear_model(self, error: Array) -> LinearModel:
        rows = self.triangles.transpose(1, 0, 2)
        return LinearModel(rows[..., -1], rows[..., : -_ORDERS[-1] - 1], self.counts, error)


def systematic(summary: Summary, found: Linearisation, floor: Array, sizes: Array) -> Mask:
    """The columns (c,) in which part of the misfit is above the `floor` and too orderly for noise.

    `sizes` (c, k) is for each column the derivative by each unknown that is of no account.
    """
    k, level = len(found.step), FALSE_ALARMS / len(floor) / (len(_ORDERS) + 1)
    failed, least = np.zeros(len(floor), bool), summary.counts * floor**2
    ranks, own, variances = np.zeros((3, len(floor)))
    for column, (triangle, rows) in enumerate(zip(summary.triangles, summary.counts)):
        misses = triangle[:, -1] + triangle[:, :k] @ (found.step + found.beyond)
        span = _span(triangle[:, :k], sizes[column])
        rank = ranks[column] = span.shape[1]
        basis = _orthonormal(span, triangle[:, k:-1])
        squares = (basis.T @ misses) ** 2
        rest = ((misses - basis @ (basis.T @ misses)) ** 2).sum()
        own[column] = squares[:rank].sum()
        variances[column] = (squares[rank:].sum() + rest) / max(rows - rank, 1)
        for order in {min(n, len(squares) - rank, int(rows) - rank - 1) for n in _ORDERS}:
            if order > 0:
                explained = squares[rank : rank + order].sum()
                left, freedom = squares[rank + order :].sum() + rest, rows - rank - order
                chance = fdtrc(order, freedom, explained / order / (left / freedom))
                failed[column] |= chance < level and explained > least[column]
    # A column that would have other values for the unknowns than the others have.
    slopes = summary.triangles[..., :k]
    covariance = np.tensordot(variances, found.influence, axes=1)
    expected = ranks * variances + ((slopes @ covariance) * slopes).sum(axis=(1, 2))
    freedom = (summary.counts - ranks)[summary.counts > 0].min()
    return failed | (fdtrc(ranks, freedom, own / expected) < level) & (own > least)


def like_their_neighbours(inputs: Array, misses: Array, floor: float) -> bool:
    """Whether misses (m,) vary smoothly from one observation to the nearest other.

    This finds a misfit that is too fine for a few polynomials to follow.
    """
    places, rows = np.unique(inputs, axis=0, return_index=True)
    allowed = min(_SMOOTH, 1 - _SMOOTH_DEVIATIONS / np.sqrt(len(places)))
    if allowed <= 0:
        return False
    places = places / np.where(np.ptp(places, axis=0) > 0, np.ptp(places, axis=0), 1)
    misses, nearest = misses[rows], KDTree(places).query(places, [2])[1][:, 0]
    squares = np.mean(misses**2)
    smooth = np.mean((misses - misses[nearest]) ** 2) < 2 * allowed * squares
    return bool(smooth and squares > floor**2)


def _polynomials(places: Array, number: int) -> Array:
    """The first products of Chebyshev polynomials (m, number), in order of their degree."""
    angles, d = np.arccos(places.clip(-1, 1)), places.shape[1]
    factors = (axes for n in count() for axes in combinations_with_replacement(range(d), n))
    degrees = [np.bincount(np.array(axes, int), minlength=d) for axes in islice(factors, number)]
    return np.column_stack([np.cos(angles[:, n > 0] * n[n > 0]).prod(axis=1) for n in degrees])


def _span(slopes: Array, sizes: Array) -> Array:
    """An orthonormal basis of the columns of `slopes` that are longer than their `sizes`."""
    norms = np.linalg.norm(slopes, axis=0)
    felt = norms > sizes
    left, singular, _ = np.linalg.svd(slopes[:, felt] / norms[felt], full_matrices=False)
    return left[:, singular > DEPENDENT]


def _orthonormal(basis: Array, columns: Array) -> Array:
    """`basis`, extended by Gram–Schmidt with each of the `columns` that adds to its span."""
    for column in columns.T:
        new = column - basis @ (basis.T @ column)
        new -= basis @ (basis.T @ new)  # Once more, for what rounding left.
        if (length := np.linalg.norm(new)) > DEPENDENT * np.linalg.norm(column):
            basis = np.column_stack([basis, new / length])
    return basis
