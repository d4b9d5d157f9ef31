"""The geodesic equation ẍ = a(x, ẋ) on torch. It keeps its form when τ is rescaled."""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np
import sympy
import torch
from torch import Tensor

from stages.numerics.connection import acceleration_program, local_metric
from stages.numerics.program import Program, flatten
from stages.numerics.tangents import tangent_program
from stages.numerics.tape import Number, record, replay
from stages.pinn.tensors import tensor_function, to_array, to_tensor
from stages.problem.arrays import Array
from stages.problem.geodesics import Metric


class Equation:
    """For a metric whose formulas may hold `unknowns`; `given` supplies their values."""

    def __init__(
        self, metric: Metric, device: torch.device, unknowns: Sequence[sympy.Symbol] = ()
    ) -> None:
        self.metric, self.device = metric, device
        self.values = to_tensor(np.zeros(len(unknowns)), device)
        program = acceleration_program(metric, unknowns)
        self._accelerate = tensor_function(program, device)
        self._linearise = linearised(program, device)
        self._watch = tensor_function(tangent_program(_watched(metric, unknowns)), device)

    def given(self, values: Array) -> "Equation":
        equation = copy(self)
        equation.values = to_tensor(values, self.device)
        return equation

    def acceleration(self, x: Tensor, v: Tensor) -> Tensor:
        return self._accelerate(self._inputs(x, v))

    def linearise(self, x: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """a (m, n), and its derivatives (m, n, 2n + unknowns) by x, v and the unknowns."""
        return self._linearise(self._inputs(x, v))

    def defect(self, jet: Array) -> tuple[Array, Array]:
        """ẍ − a along a curve's jet (3, m, n), and the derivatives of a."""
        x, v, bend = to_tensor(jet, self.device)
        acceleration, derivatives = self.linearise(x, v)
        return to_array(bend - acceleration), to_array(derivatives)

    def watch(self, jet: Array) -> tuple[Array, Array]:
        """What may neither vanish nor diverge along a curve, and its rates of change.

        That is the domain's margins, and then the determinant of each diagonal block of g.
        """
        x, v = to_tensor(jet[:2], self.device)
        still = x.new_zeros(len(x), len(self.values))
        values, rates = self._watch(torch.cat([self._inputs(x), v, still], dim=1)).chunk(2, dim=1)
        return to_array(values), to_array(rates)

    def _inputs(self, *parts: Tensor) -> Tensor:
        return torch.cat([*parts, self.values.expand(len(parts[0]), -1)], dim=1)


def linearised(program: Program, device: torch.device) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    """From points (m, inputs) to values (m, outputs) and their Jacobian (m, outputs, inputs)."""
    run = tensor_function(tangent_program(program), device)
    directions = to_tensor(np.eye(program.inputs), device)

    def evaluate(points: Tensor) -> tuple[Tensor, Tensor]:
        varied = torch.cat(torch.broadcast_tensors(points[:, None], directions), dim=-1)
        values, variations = run(varied).chunk(2, dim=-1)
        return values[:, 0], variations.mT

    return evaluate


def _watched(metric: Metric, unknowns: Sequence[sympy.Symbol]) -> Program:
    n = metric.dimension
    margins = flatten((*metric.coordinates, *unknowns), metric.domain)

    def watch(numbers: list[Number]) -> list[Number]:
        g = local_metric(metric, numbers[:n], dict(zip(unknowns, numbers[n:])))
        return [*replay(margins, numbers), *g.determinants.values()]

    return record(watch, n + len(unknowns))
