"""Arithmetic written in Python, recorded as a Program.

Plain numbers are folded on the way, so a structural zero costs nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from stages.numerics.compiled import interpreter, numpy_operation
from stages.numerics.program import Program, Step

Number = Any
"""A `Value` or a float."""


class Tape:
    """The steps recorded so far, each with its slot."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.steps: dict[Step, int] = {}

    def add(self, step: Step) -> int:
        return self.steps.setdefault(step, self.inputs + len(self.steps))

    def slot(self, number: Number) -> int:
        return number.slot if isinstance(number, Value) else self.add(float(number))


def _operator(name: str) -> Callable[..., Number]:
    return lambda *operands: apply(name, *operands)


def _reflected(name: str) -> Callable[..., Number]:
    return lambda right, left: apply(name, left, right)


class Value:
    """A number that will be known only when the program runs."""

    __slots__ = ("slot", "tape")
    __array_ufunc__ = None  # NumPy's scalars then leave the arithmetic to this class.

    def __init__(self, tape: Tape, slot: int) -> None:
        self.tape, self.slot = tape, slot

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    __invert__ = _operator("logical_not")


def apply(name: str, *operands: Number) -> Number:
    """The operation with this NumPy name."""
    tape = next((item.tape for item in operands if isinstance(item, Value)), None)
    if tape is None:
        with np.errstate(all="ignore"):
            return float(numpy_operation(name)(*operands))
    shortcut = _shortcut(name, operands)
    if shortcut is not None:
        return shortcut
    slots = [tape.slot(operand) for operand in operands]
    if name in ("add", "multiply"):
        slots.sort()
    return Value(tape, tape.add((name, tuple(slots))))


def _shortcut(name: str, operands: tuple[Number, ...]) -> Number | None:
    match name, *operands:
        case ("multiply", 0, _) | ("multiply", _, 0) | ("divide", 0, _) | ("where", _, 0, 0):
            return 0.0
        case ("add" | "subtract", other, 0) | ("add", 0, other):
            return other
        case ("multiply" | "divide", other, 1) | ("multiply", 1, other):
            return other
        case ("subtract", 0, other):
            return apply("negative", other)
    return None


where, sqrt = _operator("where"), _operator("sqrt")
minimum, maximum = _operator("minimum"), _operator("maximum")


def dot(left: Iterable[Number], right: Iterable[Number]) -> Number:
    return sum((a * b for a, b in zip(left, right)), 0.0)


def record(function: Callable[[list[Number]], Sequence[Number]], inputs: int) -> Program:
    """The program that does what `function` does to a list of this many numbers."""
    tape = Tape(inputs)
    results = function([Value(tape, slot) for slot in range(inputs)])
    outputs = [tape.slot(result) for result in results]
    return _without_unused(inputs, list(tape.steps), outputs)


def replay(program: Program, inputs: Sequence[Number]) -> list[Number]:
    """The program's outputs, as part of a recording."""
    return interpreter(program, lambda name: partial(apply, name), float)(*inputs)


def _without_unused(inputs: int, steps: list[Step], outputs: list[int]) -> Program:
    used = {*range(inputs), *outputs}
    for slot, step in reversed(list(enumerate(steps, inputs))):
        if slot in used and not isinstance(step, float):
            used.update(step[1])
    moved = {old: new for new, old in enumerate(sorted(used))}
    kept = (
        step if isinstance(step, float) else (step[0], tuple(moved[slot] for slot in step[1]))
        for target, step in enumerate(steps, inputs)
        if target in used
    )
    return Program(inputs, tuple(kept), tuple(moved[slot] for slot in outputs))
