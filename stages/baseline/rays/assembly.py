"""Programs as LLVM assembly, in which every number is a vector of `LANES` independent doubles.

The text holds only slot numbers and the operations named here: nothing that a user typed, and no
constant. Constants are read from a table, so metrics that differ only in them share their code.
"""

from collections.abc import Mapping, Sequence

from stages.numerics.program import Program
from stages.numerics.tape import Number, apply

LANES = 8
"""Two 256-bit registers: one leaves the processor waiting, and four only compile more slowly."""

_VECTOR, _MASK, _BITS = (f"<{LANES} x {kind}>" for kind in ("double", "i1", "i64"))
_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {
    **{"less": "olt", "less_equal": "ole", "greater": "ogt", "greater_equal": "oge"},
    **{"equal": "oeq", "not_equal": "une"},
}
_INTRINSICS = {
    "abs": "fabs",
    **{name: name for name in "sqrt floor ceil rint minimum maximum copysign".split()},
}
_C_LIBRARY = {
    **{"log": "log", "power": "pow", "erf": "erf"},
    **{"arc" + name: "a" + name for name in "sin cos tan tan2 sinh cosh tanh".split()},
}

# Runs a function in place on each group of lanes: again and again, at most `rounds` times, while
# any lane of the group's first row is positive.
_DRIVER = f"""
declare i1 @llvm.vector.reduce.or.v{LANES}i1({_MASK})
define void @drive(ptr %code, ptr %constants, ptr %table, i64 %rows, i64 %groups, i64 %rounds) {{
entry:
  br label %group
group:
  %index = phi i64 [0, %entry], [%following, %done]
  %offset = mul i64 %index, %rows
  %lanes = getelementptr {_VECTOR}, ptr %table, i64 %offset
  br label %round
round:
  %count = phi i64 [1, %group], [%counted, %round]
  call void %code(ptr %lanes, ptr %lanes, ptr %constants)
  %first = load {_VECTOR}, ptr %lanes, align 8
  %positive = fcmp ogt {_VECTOR} %first, zeroinitializer
  %wanted = call i1 @llvm.vector.reduce.or.v{LANES}i1({_MASK} %positive)
  %allowed = icmp slt i64 %count, %rounds
  %again = and i1 %wanted, %allowed
  %counted = add i64 %count, 1
  br i1 %again, label %round, label %done
done:
  %following = add i64 %index, 1
  %more = icmp slt i64 %following, %groups
  br i1 %more, label %group, label %exit
exit:
  ret void
}}
"""


def call(name: str, program: Program, inputs: Sequence[Number]) -> list[Number]:
    """Record a call of `program`, which is to be assembled under this name in the same module.

    An input that it never reads, such as a cyclic coordinate, then need not be computed.
    """
    read = {slot for step in program.steps if not isinstance(step, float) for slot in step[1]}
    read |= {*program.outputs, program.inputs - 1}  # A call of constants alone isn't recorded.
    passed = (x if slot in read else 0.0 for slot, x in enumerate(inputs))
    results = apply(f"call {name}", *passed)
    return [apply(f"result {index}", results) for index in range(len(program.outputs))]


def assemble(programs: Mapping[str, Program]) -> tuple[str, list[float]]:
    """A module with a function (inputs, outputs, constants) for each program, and the constants."""
    constants: list[float] = []
    declarations: set[str] = set()
    functions = [_Function(programs, constants, declarations).write(name) for name in programs]
    return "\n".join([*sorted(declarations), *functions, _DRIVER]), constants


class _Function:
    def __init__(
        self, programs: Mapping[str, Program], constants: list[float], declarations: set[str]
    ) -> None:
        self.programs, self.constants, self.declarations = programs, constants, declarations
        self.lines: list[str] = []
        # Each slot's (kind, register). What is in memory is loaded at each use, to spare registers.
        self.slots: list[tuple[str, str]] = []

    def write(self, name: str) -> str:
        program = self.programs[name]
        self.slots = [("memory", self._row("%inputs", row)) for row in range(program.inputs)]
        for step in program.steps:
            self.slots.append(
                self._constant(step) if isinstance(step, float) else self._step(*step)
            )
        self._store(program.outputs, "%outputs")
        head = f"define void @{name}(ptr %inputs, ptr %outputs, ptr noalias %constants) nounwind {{"
        return "\n".join([head, *self.lines, "ret void", "}"])

    def _emit(self, instruction: str) -> str:
        register = f"%r{len(self.lines)}"
        self.lines.append(f"{register} = {instruction}")
        return register

    def _row(self, pointer: str, row: int) -> str:
        return self._emit(f"getelementptr {_VECTOR}, ptr {pointer}, i64 {row}")

    def _store(self, slots: Sequence[int], pointer: str) -> None:
        values = [self._number(slot) for slot in slots]  # All first: the rows may be the inputs.
        for row, value in enumerate(values):
            self.lines.append(f"store {_VECTOR} {value}, ptr {self._row(pointer, row)}, align 8")

    def _constant(self, value: float) -> tuple[str, str]:
        self.constants.append(value)
        offset = len(self.constants) - 1
        return "constant", self._emit(f"getelementptr double, ptr %constants, i64 {offset}")

    def _number(self, slot: int) -> str:
        kind, register = self.slots[slot]
        if kind == "memory":
            return self._emit(f"load {_VECTOR}, ptr {register}, align 8")
        if kind == "mask":
            return self._emit(f"uitofp {_MASK} {register} to {_VECTOR}")
        if kind == "constant":
            scalar = self._emit(f"load double, ptr {register}")
            first = self._emit(f"insertelement {_VECTOR} poison, double {scalar}, i32 0")
            everywhere = f"<{LANES} x i32> zeroinitializer"
            return self._emit(f"shufflevector {_VECTOR} {first}, {_VECTOR} poison, {everywhere}")
        return register

    def _mask(self, slot: int) -> str:
        kind, register = self.slots[slot]
        if kind == "mask":
            return register
        return self._emit(f"fcmp une {_VECTOR} {self._number(slot)}, zeroinitializer")

    def _step(self, operation: str, slots: tuple[int, ...]) -> tuple[str, str]:
        match operation.split():
            case ["call", name]:
                return "results", self._call(name, slots)
            case ["result", index]:
                return "memory", self._row(self.slots[slots[0]][1], int(index))
            case ["where"]:
                choices = ", ".join(f"{_VECTOR} {self._number(slot)}" for slot in slots[1:])
                return "number", self._emit(f"select {_MASK} {self._mask(slots[0])}, {choices}")
            case ["logical_not"]:
                return "mask", self._emit(f"xor {_MASK} {self._mask(*slots)}, splat (i1 true)")
            case ["logical_and" | "logical_or"]:
                masks = ", ".join(map(self._mask, slots))
                return "mask", self._emit(f"{operation.removeprefix('logical_')} {_MASK} {masks}")
        numbers = [self._number(slot) for slot in slots]
        if operation in _COMPARISONS:
            relation = _COMPARISONS[operation]
            return "mask", self._emit(f"fcmp {relation} {_VECTOR} {', '.join(numbers)}")
        return "number", self._arithmetic(operation, numbers)

    def _call(self, name: str, slots: tuple[int, ...]) -> str:
        rows = self._emit(
            f"alloca {_VECTOR}, i64 {max(len(slots), len(self.programs[name].outputs))}"
        )
        self._store(slots, rows)
        self.lines.append(f"call void @{name}(ptr {rows}, ptr {rows}, ptr %constants)")
        return rows

    def _arithmetic(self, operation: str, numbers: list[str]) -> str:
        operands = f"{_VECTOR} {', '.join(numbers)}"
        if operation in _ARITHMETIC:
            return self._emit(f"{_ARITHMETIC[operation]} contract {operands}")
        if operation in _INTRINSICS:
            return self._external(f"llvm.{_INTRINSICS[operation]}.v{LANES}f64", _VECTOR, numbers)
        if operation == "negative":
            return self._emit(f"fneg {operands}")
        if operation == "sign":
            nonzero = self._emit(f"fcmp one {operands}, zeroinitializer")
            unit = self._arithmetic("copysign", ["splat (double 1.0)", *numbers])
            return self._emit(f"select {_MASK} {nonzero}, {_VECTOR} {unit}, {operands}")
        if operation == "power_of_two":
            # Adding 2⁵² leaves the biased exponent in the lowest bits, to be shifted into place.
            biased = self._emit(f"fadd {operands}, splat (double {2.0**52 + 1023})")
            bits = self._emit(f"bitcast {_VECTOR} {biased} to {_BITS}")
            shifted = self._emit(f"shl {_BITS} {bits}, splat (i64 52)")
            return self._emit(f"bitcast {_BITS} {shifted} to {_VECTOR}")
        return self._lane_by_lane(_C_LIBRARY[operation], numbers)

    def _lane_by_lane(self, function: str, numbers: list[str]) -> str:
        vector = "poison"
        for lane in range(LANES):
            scalars = [self._emit(f"extractelement {_VECTOR} {x}, i32 {lane}") for x in numbers]
            result = self._external(function, "double", scalars)
            vector = self._emit(f"insertelement {_VECTOR} {vector}, double {result}, i32 {lane}")
        return vector

    def _external(self, function: str, kind: str, arguments: list[str]) -> str:
        self.declarations.add(f"declare {kind} @{function}({', '.join([kind] * len(arguments))})")
        return self._emit(f"call {kind} @{function}({', '.join(f'{kind} {x}' for x in arguments)})")
