"""A metric's curvature in numbers, at points found inside its domain."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import sympy

from stages.geometry.derivatives import UNKNOWN_FUNCTIONS, distinct_nodes
from stages.geometry.intervals import DIGITS, Intervals
from stages.geometry.tensors import Tensors
from stages.numerics.compiled import compile_formulas
from stages.numerics.features import partition
from stages.numerics.indicators import Indicators, indicators
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric

POINTS = 12
_CANDIDATES = 1024
_ROUNDS = 200
_DECADES = 12  # Steps of the search are between 10^-12 and 10^12 long.
# Layers are sought in boxes of these half-widths in turn, with this budget of cells.
_REACHES, _LAYER_BUDGET = (1e1, 1e4, 1e8, 1e12), 256
# At u widths from its middle, tanh(u) differs from 1 in its digit number 0.87 u. A point this many
# widths from all the layers together keeps more than half of its digits for them.
_VISIBLE = DIGITS / 2

Point = dict[sympy.Expr, float]


def sampled_tensors(metric: Metric, defined: str) -> Iterator[Tensors]:
    """The tensors at up to POINTS points of the domain where the one named is `defined`."""
    return _tensors(metric, _points(metric), defined)


def layer_tensors(metric: Metric, defined: str) -> tuple[list[Tensors], bool]:
    """The tensors inside each layer of the metric, and whether some point shows all its layers.

    Far from a thin wall such as tanh(1000 x), its curvature is below any working precision.
    """
    generic = _points(metric)
    variables, points = tuple(generic[0]), np.array([[*point.values()] for point in generic])
    found = indicators(variables, tuple(metric.matrix))
    margins = compile_formulas(variables, list(metric.domain))
    moving = np.arange(len(variables)) < metric.dimension

    for reach in _REACHES:
        if _depths(found, points).sum(axis=1).min() < _VISIBLE:
            break
        box = points[0] - reach * moving, points[0] + reach * moving
        cells = partition(variables, list(metric.matrix), *box, metric.domain, _LAYER_BUDGET)
        # A centre may lie on a plane of symmetry, where curvature can vanish by chance.
        inner = np.random.default_rng(0).uniform(cells.lower, cells.upper)
        points = np.vstack([points, inner[(margins(inner) > 0).all(axis=1)]])
    depth = _depths(found, points)
    total = depth.sum(axis=1)
    rows = {total.argmin(), *(np.lexsort([total, np.maximum(own, 1)])[0] for own in depth.T)}
    chosen = [dict(zip(variables, points[row].tolist())) for row in sorted(rows)]
    return list(_tensors(metric, chosen, defined)), bool(total.min() < _VISIBLE)


def _depths(found: Indicators, points: Array) -> Array:
    """How many widths each point is from the middle of each layer."""
    layers = np.array([kind == "layer" for kind in found.kinds], dtype=bool)
    return np.nan_to_num(np.abs(found.at(points)[:, layers]), posinf=np.inf)


def _tensors(metric: Metric, points: Iterable[Point], defined: str) -> Iterator[Tensors]:
    for point in points:
        tensors = Tensors(metric, Intervals(point))
        try:
            getattr(tensors, defined)
        except ArithmeticError:
            continue
        yield tensors


def _points(metric: Metric) -> list[Point]:
    """Symbols with no value get one, the same at every point. Unknown functions vary."""
    nodes = distinct_nodes([*metric.matrix, *metric.domain])
    varying = [*metric.coordinates, *(n for n in nodes if isinstance(n, UNKNOWN_FUNCTIONS))]
    variables = varying + [node for node in nodes if node.is_Symbol and node not in varying]
    margins = compile_formulas(variables, list(metric.domain))
    entries = compile_formulas(variables, list(dict.fromkeys(metric.matrix)))
    found = indicators(tuple(variables), tuple(metric.matrix))

    def shortfall(points: Array) -> Array:
        """Negative inside the domain, where the metric must also be finite.

        Where it overflows, this falls toward the middle of its exponentials' layers.
        """
        outside = np.nan_to_num(-margins(points), nan=np.inf).max(axis=1, initial=-1)
        overflow = 1 + np.log1p(_depths(found, points).sum(axis=1))
        finite = np.isfinite(entries(points)).all(axis=1)
        return np.where(finite, outside, np.maximum(outside, overflow))

    generator = np.random.default_rng(0)
    first = _inside(shortfall, len(variables), generator)
    if first is None:
        return []
    others = first + _steps(len(variables), generator) * (np.arange(len(variables)) < len(varying))
    others = others[shortfall(others) < 0]
    # Very short steps show nothing new, and very long ones use up the precision.
    others = others[np.argsort(np.abs(np.log(np.abs(others - first).max(axis=1) + 1e-300)))]
    moderate = others[:: max(len(others) // (4 * POINTS), 1)][: POINTS - 1]
    return [dict(zip(variables, point.tolist())) for point in [first, *moderate]]


def _inside(
    shortfall: Callable[[Array], Array], size: int, generator: np.random.Generator
) -> Array | None:
    """A random search that keeps its best point, since a domain may be small and far away."""
    best = generator.uniform(0.5, 1.5, size)
    for _ in range(_ROUNDS):
        candidates = np.vstack([best, best + _steps(size, generator)])
        shortfalls = shortfall(candidates)
        if len(inside := candidates[shortfalls < 0]):
            return inside[np.argmin(np.abs(inside - best).max(axis=1))]
        best = candidates[np.argmin(shortfalls)]
    return None


def _steps(size: int, generator: np.random.Generator) -> Array:
    """Steps of every scale, most of which leave some variables alone."""
    scales = 10 ** (_DECADES * generator.uniform(-1, 1, (_CANDIDATES, 1)))
    moves = generator.random((_CANDIDATES, size)) < generator.uniform(0, 1.5, (_CANDIDATES, 1))
    return scales * moves * generator.standard_normal((_CANDIDATES, size))
