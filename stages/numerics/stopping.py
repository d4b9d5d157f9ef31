"""Where a ray must stop, and why. The tracer and the PINN both go by these rules.

A ray watches quantities w that may neither vanish nor diverge: the determinant of each diagonal
block of g, and each margin of the domain. Across a zero or a pole of order p, the rate w′/w jumps
by at least 4p/h in a step of length h, whether or not w changes sign. A step in which it changes by
more than 1/h is refused. So a ray closes in on such a place in ever shorter steps, and one that
misses it, however narrowly, opens out again. How small w is never matters.

Everything here is recorded arithmetic (see stages.numerics.tape).
"""

import sys
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import product
from operator import and_, or_

import sympy

from stages.numerics.connection import LocalMetric, local_metric
from stages.numerics.indicators import Indicators, clearance, indicators
from stages.numerics.program import flatten
from stages.numerics.tangents import rounding_program, tangent_program
from stages.numerics.tape import Number, dot, maximum, minimum, replay, sqrt, where
from stages.problem.geodesics import Metric

EPSILON = sys.float_info.epsilon
# With three digits of a determinant left, or barely the sign of a margin, the ray can't be told
# from one that has hit the zero.
_NOISE_LIMIT, _MARGIN_NOISE_LIMIT = 1e-3, 0.1
# Steps this small a share of τ converge on a finite τ. An endless approach takes about 40 e-folds.
_ABRUPT = 1e-3
# A margin that shrinks by this share in one of the last steps vanishes where the ray stops.
_CLOSING = 1e-3
# A determinant that changes by this share in no time has jumped. Rounding does far less.
_LEAST_JUMP = 1e-4
# The same for an entry of g at a change of case. A smaller jump turns a ray by less than this.
_LEAST_ENTRY_JUMP = 1e-10
# Past this size, or its reciprocal, the powers of w in the geodesic equation overflow.
_EXTREME = 1e100
# The slowest motion, as a share of light's speed squared, that is still followed to its own digits.
_SLOWEST = 1e-8
# A step is at most these multiples of the clearance at its start and at its end. One that crosses
# a simple zero of an indicator is at least twice the clearance at one of its ends.
_CLEARANCE_AHEAD, _CLEARANCE_BEHIND = 0.6, 1.6
# A step of this many roundings, of τ and of the position, is always allowed, and crosses the zero.
_CROSSING_ROUNDINGS = 64
# A ray halts when its steps, which are down to a hundredth of the time left, are 4 roundings of τ.
_HALTING_ROUNDINGS = 400
# A zero or a pole of order p lies p timescales ahead.
_HIGHEST_ORDER = 16
# Roundings are a quarter of ε on average, and partly cancel one another.
_BOUND_OVER_ERROR = 8


@dataclass(frozen=True)
class Survey:
    """What a ray sees from one point. `values` and `rates` hold w and w′/w, determinants first.

    `noise` is the relative change that rounding makes in the entries of g, and so in the forces:
    no step can be more accurate. `cancellation` is the part of it that comes of terms which cancel
    in g's formulas, and `margin_noise` is the margins' noise. `clearance` is the time to the
    nearest feature of the formulas, ahead or behind (see indicators.py), and `layer_clearance` the
    same for smooth layers alone. `blur` is the time that the ray takes to cross the rounding of its
    position. Of each entry of g that could jump, `entries` holds the value, its rate of change and
    the least jump that counts.
    Σ weightsᵢ δvᵢ² is the squared relative size of an error δv in the velocity.
    """

    noise: Number
    cancellation: Number
    margin_noise: Number
    clearance: Number
    layer_clearance: Number
    blur: Number
    weights: list[Number]
    values: list[Number]
    rates: list[Number]
    entries: list[Number]

    def pack(self) -> list[Number]:
        scalars = [self.noise, self.cancellation, self.margin_noise]
        scalars += [self.clearance, self.layer_clearance, self.blur]
        return scalars + self.weights + self.values + self.rates + self.entries

    @staticmethod
    def unpack(numbers: list[Number], metric: Metric) -> "Survey":
        noise, cancellation, margin_noise, ahead, layer, blur, *rest = numbers
        n, end = metric.dimension, len(rest) - 3 * len(_piecewise_entries(metric))
        half = (n + end) // 2
        parts = rest[:n], rest[n:half], rest[half:end], rest[end:]
        return Survey(noise, cancellation, margin_noise, ahead, layer, blur, *parts)

    @property
    def blurred(self) -> Number:
        return (self.noise > _NOISE_LIMIT) | (self.margin_noise > _MARGIN_NOISE_LIMIT)

    @property
    def timescale(self) -> Number:
        """About how long the ray takes to the nearest zero, pole or feature."""
        return minimum(self.clearance, 1 / sum(map(abs, self.rates)))

    def field_noise(self, tau: Number, length: Number) -> Number:
        """`noise` for a Jacobi field, in a step of this length.

        Its force has one more derivative, which across a narrow feature magnifies rounding. But no
        step need be more accurate than the share of it that rounding blurs.
        """
        return minimum(self.noise * tau, self.blur) / length

    def time_left(self, tau: Number) -> Number:
        """For a ray that has halted here at this τ, a bound on its time to the stop itself."""
        rounding = _HALTING_ROUNDINGS * EPSILON * tau + self._crossing(tau)
        return rounding + where(self.blurred, _HIGHEST_ORDER * self.timescale, 0.0)

    def longest_step(self, end: Number) -> Number:
        """The longest step from here that stops short of every feature, on the way to τ = `end`."""
        return maximum(_CLEARANCE_AHEAD * self.clearance, self._crossing(end))

    def leapt(self, length: Number, end: Number) -> Number:
        """Whether a step of this length, which ended here, may have leapt over a feature."""
        return length > maximum(_CLEARANCE_BEHIND * self.clearance, 2 * self._crossing(end))

    def _crossing(self, end: Number) -> Number:
        return _CROSSING_ROUNDINGS * (EPSILON * end + self.blur)


def survey(
    metric: Metric,
    point: list[Number],
    velocity: list[Number],
    parameters: dict[sympy.Symbol, Number],
) -> Survey:
    g = local_metric(metric, point, parameters)
    symbols, inputs = (*metric.coordinates, *parameters), [*point, *parameters.values()]
    pairs = [list(product(block, repeat=2)) for block in g.determinants]
    # Jacobi's formula: ∂ log det g = gⁱʲ ∂gᵢⱼ.
    gradients = [
        [sum(g.inverse[i][j] * slope[i][j] for i, j in block) for slope in g.slopes]
        for block in pairs
    ]
    margins, margin_gradients = _margins(metric, symbols, inputs)
    weights = _error_weights(g, velocity)
    found = indicators(symbols, (*metric.matrix, *metric.domain))
    rates, entries = velocity + [0.0] * len(parameters), []
    for i, j in _piecewise_entries(metric):
        size = abs(g.matrix[i][j]) + sqrt(abs(g.matrix[i][i] * g.matrix[j][j]))
        rate = dot([slope[i][j] for slope in g.slopes], velocity)
        entries += [g.matrix[i][j], rate, _LEAST_ENTRY_JUMP * size]
    cancellation = _cancellation(
        g, replay(rounding_program(flatten(symbols, [*metric.matrix])), inputs)
    )
    return Survey(
        noise=_noise(g, point) + cancellation,
        cancellation=cancellation,
        margin_noise=_rounding(margin_gradients, point),
        clearance=clearance(found, inputs, rates),
        layer_clearance=clearance(_layers(found), inputs, rates),
        blur=EPSILON * sqrt(dot(weights, [x * x for x in point])),
        weights=weights,
        values=[*g.determinants.values(), *margins],
        rates=[dot(gradient, velocity) for gradient in gradients + margin_gradients],
        entries=entries,
    )


def _layers(found: Indicators) -> Indicators:
    """The same formulas, with only the indicators of smooth layers."""
    m, outputs = len(found.kinds), found.program.outputs
    rows = [row for row, kind in enumerate(found.kinds) if kind == "layer"]
    kept = tuple(outputs[shift + row] for shift in (0, m) for row in rows) + outputs[2 * m :]
    kinds = tuple(found.kinds[row] for row in rows)
    continuous = tuple(found.continuous[row] for row in rows) + found.continuous[m:]
    return Indicators(replace(found.program, outputs=kept), kinds, continuous)


@lru_cache(maxsize=16)
def _piecewise_entries(metric: Metric) -> list[tuple[int, int]]:
    """The places on and above the diagonal of g where the formula isn't surely continuous."""
    formulas = (*metric.matrix, *metric.domain)
    unknowns = sympy.Tuple(*formulas).free_symbols - set(metric.coordinates)
    found = indicators((*metric.coordinates, *sorted(unknowns, key=str)), formulas)
    places = product(range(metric.dimension), repeat=2)
    continuous = found.continuous[len(found.kinds) :]
    return [(i, j) for (i, j), surely in zip(places, continuous) if i <= j and not surely]


def strain(before: Survey, after: Survey, margins: int, length: Number) -> Number:
    """Above 1, or NaN, if a step of this length may have passed a zero, a pole or a jump in g."""
    same_signs = reduce(and_, (new / old > 0 for old, new in zip(before.values, after.values)))
    blocks = slice(len(before.values) - margins)
    change = sum(abs(new / old - 1) for old, new in zip(before.values[blocks], after.values))
    explained = 4 * (length * sum(map(abs, before.rates + after.rates)) + before.noise)
    bend = length * sum(abs(new - old) for old, new in zip(before.rates, after.rates))
    regular = same_signs & (change < explained + _LEAST_JUMP)
    for row in range(0, len(before.entries), 3):
        (old, old_rate, least), (new, new_rate, _) = (
            s.entries[row : row + 3] for s in (before, after)
        )
        drift = 4 * (length + before.blur) * (abs(old_rate) + abs(new_rate))
        regular &= abs(new - old) <= drift + least
    return where(regular, bend, float("nan"))


def leaving(last: Survey, tried: Survey, margins: int, step: Number) -> Number:
    """Whether it is the domain's edge that a ray can't pass, having come down to this `step`."""
    first = len(last.values) - margins
    closing = (-rate * step > _CLOSING for rate in last.rates[first:])
    # A margin may have no value beyond its edge. Where g has none, the step says nothing.
    defined = sum(map(abs, tried.values[:first])) < float("inf")
    outside = ((value <= 0) | (defined & ~(value > 0)) for value in tried.values[first:])
    return reduce(or_, [*closing, *outside]) if margins else 0.0


def exhausted(last: Survey, margins: int, step: Number, tau: Number) -> Number:
    """Whether a ray halts only because double precision runs out, with no stop just ahead."""
    determinants = last.values[: len(last.values) - margins]
    extreme = sum(abs(value) + 1 / abs(value) for value in determinants) > _EXTREME
    overflowed = extreme & (step * sum(map(abs, last.rates)) < _CLOSING**2)
    endless = (step > _ABRUPT * tau) & (tau > 0)
    # g may lose its digits far from any zero or pole, or in a smooth layer that is too thin.
    far = last.timescale > _HIGHEST_ORDER * _ABRUPT * tau
    in_layer = last.layer_clearance < _HIGHEST_ORDER * last.timescale
    return endless | overflowed | ((last.noise > _NOISE_LIMIT) & (far | in_layer))


def _margins(
    metric: Metric, symbols: tuple[sympy.Symbol, ...], inputs: list[Number]
) -> tuple[list[Number], list[list[Number]]]:
    """Each margin of the domain, and the gradient of its logarithm."""
    if not metric.domain:
        return [], []
    n, count = metric.dimension, len(metric.domain)
    program = tangent_program(flatten(symbols, metric.domain))
    axes = ([float(i == k) for i in range(len(inputs))] for k in range(n))
    along = [replay(program, inputs + axis) for axis in axes]
    margins = along[0][:count]
    gradients = [[results[count + j] / margins[j] for results in along] for j in range(count)]
    # A norm has no gradient at its centre, which is no reason to stop.
    return margins, [[where(abs(x) < float("inf"), x, 0.0) for x in row] for row in gradients]


def _noise(g: LocalMetric, point: list[Number]) -> Number:
    """Each entry is rounded itself, and moves with the rounding of the point."""
    n, total = len(point), 0.0
    roots = [sqrt(abs(row[i])) for i, row in enumerate(g.inverse)]
    for i, j in product(range(n), repeat=2):
        moved = sum(abs(slope[i][j] * x) for slope, x in zip(g.slopes, point))
        # An entry off the diagonal counts even where it vanishes, and its inverse with it.
        weight = (
            maximum(abs(g.inverse[i][j]), roots[i] * roots[j]) if i != j else abs(g.inverse[i][i])
        )
        total += weight * moved + abs(g.inverse[i][j] * g.matrix[i][j]) / n
    return EPSILON * total


def _cancellation(g: LocalMetric, bounds: list[Number]) -> Number:
    """What the `bounds` on the entries' rounding, row by row, add to one rounding of each."""
    total = 0.0
    for (i, j), bound in zip(product(range(len(g.matrix)), repeat=2), bounds):
        excess = bound / _BOUND_OVER_ERROR - abs(g.matrix[i][j])
        total += abs(g.inverse[i][j]) * where((excess > 0) & (excess < float("inf")), excess, 0.0)
    return EPSILON * total


def _rounding(gradients: list[list[Number]], point: list[Number]) -> Number:
    return EPSILON * sum(abs(slope * x) for row in gradients for slope, x in zip(row, point))


def _error_weights(g: LocalMetric, velocity: list[Number]) -> list[Number]:
    """Errors are measured by g against the ray's speed, so that no coordinate's unit matters."""
    diagonal = [row[i] for i, row in enumerate(g.matrix)]
    # A null coordinate has no length of its own. No entry of a definite metric passes this test.
    units = [
        abs(own) + sum(where(x * x > own * other, abs(x), 0.0) for x, other in zip(row, diagonal))
        for row, own in zip(g.matrix, diagonal)
    ]
    squares = [unit * v * v for unit, v in zip(units, velocity)]
    # In spacetime a slow body's speed is the smaller of the two parts, not the speed of light.
    positive = sum(where(own > 0, square, 0.0) for own, square in zip(diagonal, squares))
    negative = sum(where(own > 0, 0.0, square) for own, square in zip(diagonal, squares))
    total, smaller = positive + negative, minimum(positive, negative)
    speed = where(smaller > 0, maximum(smaller, _SLOWEST * total), total)
    return [where(total > 0, u / maximum(speed, s), 0.0) for u, s in zip(units, squares)]
