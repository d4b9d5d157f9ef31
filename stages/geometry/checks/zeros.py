"""The search of a region for the zeros of a formula's inner parts, and so for its poles."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sympy

from stages.geometry.checks.regions import Coordinates, Region, unit
from stages.geometry.derivatives import derivative
from stages.numerics.compiled import compile_formulas, interpreter, numpy_operation
from stages.numerics.indicators import Kind, indicators
from stages.numerics.intervals import Interval, enclose, magnitudes
from stages.numerics.program import Program
from stages.numerics.tangents import tangent_program
from stages.problem.arrays import Array, Mask

Jet = Callable[[Array], tuple[Array, Array]]
"""From points (…, d) to a function's values (…) and gradients (…, d)."""

_STARTS = 8
_NEWTON_STEPS = 80  # At a double zero each gains one bit.
_APPROACH = np.array([1e-4, 1e-8, 1e-12])  # Distances from a suspected pole, in widths.
# Newton's method ends this near to a pole, in widths: the root of rounding, for a double zero.
_NEAR_A_POLE = 1e-7


def approach_zeros(
    formula: sympy.Expr, coordinates: Coordinates, region: Region
) -> tuple[Array, Array]:
    """The points nearest to a zero that Newton's method finds, and a step across it at each.

    The step is one width long.
    """
    value_at = compile_formulas(coordinates, formula)
    slope_at = compile_formulas(coordinates, [derivative(formula, x) for x in coordinates])
    samples = region.samples_of(coordinates, [formula])
    return _newton(lambda x: (value_at(x), slope_at(x)), samples, region, _STARTS)


def inner_zeros(
    formula: sympy.Expr,
    coordinates: Coordinates,
    region: Region,
    kinds: tuple[Kind, ...],
    starts: int = _STARTS,
) -> Iterator[tuple[Array, Array]]:
    """As `approach_zeros`, for each of the formula's indicators of these kinds."""
    found = indicators(coordinates, (formula,))
    count, bounds = len(found.kinds), enclose(found.program, region.boxes(_NEAR_A_POLE))
    for index, kind in enumerate(found.kinds):
        if kind not in kinds or (magnitudes(bounds[index])[0] > 0).all():
            continue
        outputs = found.program.outputs[index], found.program.outputs[count + index]
        program = tangent_program(Program(found.program.inputs, found.program.steps, outputs))
        jet = partial(_indicator_jet, interpreter(program, numpy_operation, np.float64))
        yield _newton(jet, region.samples_of(coordinates, [formula]), region, starts)


def _indicator_jet(run: Callable[..., list[Array]], points: Array) -> tuple[Array, Array]:
    """The value is NaN where the indicator is out of use."""
    with np.errstate(all="ignore"):
        inputs = np.moveaxis(points, -1, 0)[..., None]
        value, in_use, slopes, _ = run(*inputs, *np.eye(points.shape[-1]))
    value = np.broadcast_to(np.where(in_use, value, np.nan), inputs.shape[1:])
    return value[..., 0], np.broadcast_to(slopes, points.shape)


def _newton(jet: Jet, samples: Array, region: Region, starts: int) -> tuple[Array, Array]:
    widths = region.widths
    # Half the starts are the most promising samples, and half are anywhere.
    lowest = np.argsort(np.abs(jet(samples)[0]), axis=1)[:, :starts, None]
    points = np.hstack([np.take_along_axis(samples, lowest, axis=1), samples[:, :starts]])
    best, across, least = points, np.ones_like(points), np.full(points.shape[:-1], np.inf)
    for _ in range(_NEWTON_STEPS):
        values, slopes = jet(points)
        best = np.where((np.abs(values) <= least)[..., None], points, best)
        least, values, slopes = np.fmin(least, np.abs(values)), values[..., None], slopes * widths
        along = unit(region.along(points, -np.sign(values) * unit(slopes)))
        with np.errstate(all="ignore"):
            step = -values * along / (slopes * along).sum(axis=-1, keepdims=True)
        across = np.where(np.isfinite(step).all(axis=-1, keepdims=True), along, across)
        moved = region.nearest(points + widths * np.nan_to_num(step, posinf=0, neginf=0))
        if np.array_equal(moved, points):
            break
        points = moved
    return best, across * widths


def where_not_finite(formula: sympy.Expr, coordinates: Coordinates, region: Region) -> Array | None:
    """A point of the region at which the formula is infinite or has no real value, if any."""
    value_at = compile_formulas(coordinates, formula)
    samples = region.samples()
    sizes = np.abs(value_at(samples))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    typical = float(np.median(sizes)) if sizes.size else 0
    poles = list(inner_zeros(formula, coordinates, region, ("pole",)))
    reach = _NEAR_A_POLE * region.widths
    for zeros, across in poles:
        boxes = list(zip(np.moveaxis(zeros - reach, -1, 0), np.moveaxis(zeros + reach, -1, 0)))
        unbounded = _may_be_unbounded(formula, coordinates, boxes)
        for side in (across, -across):
            path = [*(region.nearest(zeros + step * side) for step in _APPROACH), zeros]
            values = value_at(np.array(path))
            diverges = ~np.isfinite(values).all(axis=0) | (unbounded & _grows(values, typical))
            if diverges.any():
                pole = zeros[diverges][0]  # One at 0 is approached, and never reached.
                return np.where(np.abs(pole) < np.spacing(region.widths), 0.0, pole)
    if poles or _may_be_unbounded(formula, coordinates, region.boxes(0)).any():
        samples = region.samples_of(coordinates, [formula])
    finite = np.isfinite(value_at(samples))
    return None if finite.all() else samples[~finite][0]


def _may_be_unbounded(formula: sympy.Expr, coordinates: Coordinates, boxes: list[Interval]) -> Mask:
    """By interval arithmetic, in each of the boxes.

    Without this, the rounding in a formula that cancels to nothing could pass for growth.
    """
    least, greatest = enclose(indicators(coordinates, (formula,)).program, boxes)[-1]
    return ~(np.isfinite(least) & np.isfinite(greatest))


def _grows(values: Array, typical: float) -> Mask:
    """From the values at the distances `_APPROACH` and then at the point itself.

    Rounding keeps most poles finite. But toward one the values grow at least by equal steps, as a
    logarithm's do, until rounding stops them far above where they began.
    """
    with np.errstate(all="ignore"):
        far, near = np.abs(np.diff(values[:3], axis=0))
        grows = (near > 0.9 * far) & (far > 1e-6 * typical)
        return grows | (np.abs(values[3]) > 1e6 * (np.abs(values[0]) + typical))
