"""How far a ray may step without leaping over a narrow feature of the metric.

Error control sees only what a step's stages touch, and a Gaussian bump, a thin shell or a piecewise
patch leaves no trace a few widths away. The formulas still show where it lies: at a zero of the
argument u of an exponential function, or of the difference u that a switch tests. A ray that
approaches such a zero steps no further than Newton's method would, |u/u′|.
"""

from functools import reduce

from stages.numerics.program import Program, flatten
from stages.numerics.tangents import tangent_program
from stages.numerics.tape import Number, minimum, replay, where
from stages.problem.geodesics import Metric

NARROWEST = 1e-4
"""As a share of the longest step: one this long is always allowed, so that a zero gets crossed."""

_EXPONENTIALS = ("exp", "tanh", "cosh", "sinh", "erf")
_SWITCHES = "abs sign minimum maximum less less_equal greater greater_equal".split()


def clearance(metric: Metric, point: list[Number], velocity: list[Number]) -> Number:
    """The longest such step, as recorded arithmetic; infinite if nothing lies ahead."""
    program = flatten(metric.coordinates, [*metric.matrix, *metric.domain])
    slots = tuple(range(program.inputs + len(program.steps)))
    every = replay(tangent_program(Program(program.inputs, program.steps, slots)), point + velocity)
    limits = []
    for step in program.steps:
        if isinstance(step, float) or step[0] not in (*_EXPONENTIALS, *_SWITCHES):
            continue
        u, rate = (_difference([every[shift + s] for s in step[1]]) for shift in (0, len(slots)))
        width = float(step[0] in _EXPONENTIALS)  # Within a unit of the zero it is in plain sight.
        if not isinstance(rate, float):
            limits.append(where(u * rate < 0, (abs(u) + width) / abs(rate), float("inf")))
    return reduce(minimum, limits, float("inf"))


def _difference(operands: list[Number]) -> Number:
    return operands[0] - sum(operands[1:])
