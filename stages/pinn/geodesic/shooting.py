"""Unknowns of an initial-value problem, adjusted until its curve passes through given points.

The output layers are eliminated: for each value of the unknowns they are trained to the equation,
and the linearised equation tells how the curve then moves with the unknowns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from stages.pinn.geodesic.equation import Equation
from stages.pinn.geodesic.features import Features
from stages.pinn.geodesic.marching import Course, march
from stages.pinn.geodesic.response import respond, unwound
from stages.pinn.objective import Assessment, Objective
from stages.problem.arrays import Array
from stages.problem.geodesics import InitialValues

Launch = Callable[[Array], tuple[Array, Array]]
"""From k parameters to (start, velocity, the metric's unknowns) in one vector, and its Jacobian."""


@dataclass(frozen=True)
class Flight:
    """The curve for one value of the parameters, seen at `taus`. NaN where it didn't get that far."""

    equation: Equation
    course: Course
    taus: Array
    launch_jacobian: Array

    @cached_property
    def points(self) -> Array:
        curve = self.course.curve
        if curve is None or curve.tau < self.taus.max():
            return np.full((len(self.taus), self.equation.metric.dimension), np.nan)
        return curve(self.taus)

    @cached_property
    def response(self) -> Array:
        """(m, n, k + 1): the points' derivatives by the parameters, and then their error."""
        if self.course.curve is None:
            return np.full((*self.points.shape, self.launch_jacobian.shape[1] + 1), np.nan)
        fields = respond(self.equation, self.course.curve)(self.taus)
        return np.concatenate([fields[..., :-1] @ self.launch_jacobian, fields[..., -1:]], axis=-1)


class Shooting(Objective):
    """The misses at `taus` (m,) of `points` (m, n), each coordinate in its own `units`."""

    accelerate = False  # Each probe would cost a whole curve.

    def __init__(
        self, fly: Callable[[Array, Array], Flight], taus: Array, points: Array, units: Array
    ) -> None:
        self.fly, self.taus, self.points, self.units = fly, taus, points, units
        self._flights: dict[bytes, Flight] = {}

    def flight(self, parameters: Tensor) -> Flight:
        key = parameters.numpy().tobytes()
        if key not in self._flights:
            self._flights[key] = self.fly(parameters.numpy(), self.taus)
        return self._flights[key]

    def misses(self, parameters: Tensor) -> Array:
        flight = self.flight(parameters)
        return unwound(flight.points - self.points, flight.equation.metric.periods)

    def residuals(self, parameters: Tensor) -> Tensor:
        return torch.from_numpy(self.misses(parameters) / self.units).flatten()

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        derivatives = self.flight(parameters).response[..., :-1] / self.units[:, None]
        return self.residuals(parameters), torch.from_numpy(derivatives).flatten(0, 1)

    def assess(self, parameters: Tensor) -> Assessment:
        miss, course = float(self.loss(parameters)), self.flight(parameters).course
        return Assessment(miss, miss**0.5, pde=course.histories[-1].pde[-1], boundary=miss)


def flights(
    equation: Equation, features: Features, launch: Launch, target: float, budget: int | None
) -> Callable[[Array, Array], Flight]:
    """A function of the parameters and the τ to be reached. `budget` is for each curve."""
    n = equation.metric.dimension

    def fly(parameters: Array, taus: Array) -> Flight:
        values, jacobian = launch(parameters)
        given = equation.given(values[2 * n :])
        problem = InitialValues(values[:n], values[n : 2 * n], float(taus.max()))
        return Flight(given, march(given, features, problem, target, budget), taus, jacobian)

    return fly
