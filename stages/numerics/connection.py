"""The geodesic acceleration, from the metric and its first derivatives alone.

    ẍᵏ = gᵏˡ (½ ∂ₗgᵢⱼ − ∂ᵢgⱼₗ) vⁱ vʲ

No Christoffel symbol is formed and nothing is simplified. A vanishing gᵢᵢ (an ergosphere, a null
coordinate) does no harm, and neither do coordinates of very different sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

import sympy

from stages.numerics.inverse import Matrix, inverse_and_determinant
from stages.numerics.program import Program, flatten
from stages.numerics.tape import Number, dot, record, replay
from stages.problem.geodesics import Metric

Block = tuple[int, ...]


@dataclass(frozen=True)
class LocalMetric:
    """g at a recorded point. `slopes[k]` is ∂ₖg; each of g's diagonal blocks has a determinant."""

    matrix: Matrix
    slopes: list[Matrix]
    inverse: Matrix
    determinants: dict[Block, Number]


def acceleration_program(metric: Metric, parameters: Sequence[sympy.Symbol] = ()) -> Program:
    """From (x…, v…, parameters…) to ẍ."""
    n = metric.dimension

    def accelerate(numbers: list[Number]) -> list[Number]:
        values = dict(zip(parameters, numbers[2 * n :]))
        return acceleration(local_metric(metric, numbers[:n], values), numbers[n : 2 * n])

    return record(accelerate, 2 * n + len(parameters))


def acceleration(g: LocalMetric, velocity: Sequence[Number]) -> list[Number]:
    pushed = [[dot(row, velocity) for row in slope] for slope in g.slopes]  # [i][l]: ∂ᵢgₗⱼ vʲ
    force = [
        0.5 * dot(row, velocity) - dot(column, velocity)
        for row, column in zip(pushed, zip(*pushed))
    ]
    return [dot(row, force) for row in g.inverse]


def local_metric(
    metric: Metric, point: Sequence[Number], parameters: dict[sympy.Symbol, Number]
) -> LocalMetric:
    n = metric.dimension
    entries = iter(replay(_jet(metric, tuple(parameters)), [*point, *parameters.values()]))
    matrix, *slopes = ([[next(entries) for _ in range(n)] for _ in range(n)] for _ in range(n + 1))
    return LocalMetric(matrix, slopes, *_invert(matrix, _blocks(metric.matrix)))


@lru_cache(maxsize=16)
def _jet(metric: Metric, parameters: tuple[sympy.Symbol, ...]) -> Program:
    """The entries of g, and then those of each ∂ₖg."""
    derivative = cache(sympy.diff)
    entries = list(metric.matrix)
    slopes = [derivative(entry, x) for x in metric.coordinates for entry in entries]
    return flatten((*metric.coordinates, *parameters), entries + slopes)


def _blocks(matrix: sympy.ImmutableMatrix) -> list[Block]:
    """The groups of coordinates that no entry couples to one another."""
    pattern = matrix.applyfunc(lambda entry: int(entry != 0))
    return [tuple(sorted(block)) for block in pattern.connected_components()]


def _invert(matrix: Matrix, blocks: list[Block]) -> tuple[Matrix, dict[Block, Number]]:
    inverse: Matrix = [[0.0] * len(matrix) for _ in matrix]
    determinants = {}
    for block in blocks:
        entries = [[matrix[i][j] for j in block] for i in block]
        part, determinants[block] = inverse_and_determinant(entries)
        for (p, i), (q, j) in product(enumerate(block), repeat=2):
            inverse[i][j] = part[p][q]
    return inverse, determinants
