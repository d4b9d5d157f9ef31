"""Formulas as functions of arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy

from stages.numerics.program import Program, flatten
from stages.problem.arrays import Array


def interpreter(
    program: Program, operation: Callable[[str], Callable[..., Any]], constant: Callable[..., Any]
) -> Callable[..., list[Any]]:
    """The program as a function of its inputs, in any array library.

    `operation` finds a function by its NumPy name and `constant` wraps a float. Outputs are not
    broadcast. Each intermediate array is dropped after its last use.
    """
    start = [None] * program.inputs + [
        constant(step) if isinstance(step, float) else None for step in program.steps
    ]
    needed, calls = set(program.outputs), []
    for target, step in reversed(list(enumerate(program.steps, program.inputs))):
        if not isinstance(step, float):
            name, slots = step
            calls.append((target, operation(name), slots, set(slots) - needed))
            needed.update(slots)
    calls.reverse()

    def run(*inputs: Any) -> list[Any]:
        values = start.copy()
        values[: program.inputs] = inputs
        for target, function, slots, finished in calls:
            values[target] = function(*[values[slot] for slot in slots])
            for slot in finished:
                values[slot] = None
        return [values[slot] for slot in program.outputs]

    return run


def compile_formulas(symbols: Sequence[sympy.Symbol], formulas: Any) -> Callable[[Array], Array]:
    """A formula, a matrix or nested lists of shape S, as a map from (…, len(symbols)) to (…, *S).

    Where a formula has no real value the result is NaN or infinite, without a warning.
    """
    table = np.array(formulas, dtype=object)
    program = flatten(symbols, [sympy.sympify(entry, strict=True) for entry in table.flat])
    evaluate = compile_program(program)
    return lambda points: evaluate(points).reshape(np.shape(points)[:-1] + table.shape)


def compile_program(program: Program) -> Callable[[Array], Array]:
    """The program as a map from (…, inputs) to (…, outputs), which gives no warnings."""
    run = interpreter(program, numpy_operation, np.float64)

    def evaluate(points: Array) -> Array:
        points = np.asarray(points, dtype=float)
        result = np.empty((*points.shape[:-1], len(program.outputs)))
        with np.errstate(all="ignore"):
            for column, value in enumerate(run(*np.moveaxis(points, -1, 0))):
                result[..., column] = value
        return result

    return evaluate


def numpy_operation(name: str) -> Callable[..., Any]:
    if name == "erf":
        from scipy.special import erf  # Slow to import, and rarely needed.

        return erf
    return getattr(np, name)
