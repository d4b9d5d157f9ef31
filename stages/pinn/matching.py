"""A few unknowns of a problem, adjusted until its solution takes given values.

The weights are eliminated: for each value of the unknowns they are trained to the equation, and the
linearised equation tells how the solution then moves with the unknowns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Generic, TypeVar

import torch
from torch import Tensor

from stages.pinn.objective import Assessment, Objective
from stages.problem.arrays import Array

Solution = TypeVar("Solution")

_REMEMBERED = 16  # More than the trials that one step can refuse, so the best is never retrained.


@dataclass(frozen=True)
class Prediction(Generic[Solution]):
    """`misses` (m, c) is the solution less the given values, NaN where it has none.

    `pde` is its loss. `respond` gives the misses' derivatives (m, c, unknowns) and the solution's
    RMS error (c,), and is put off until they are wanted.
    """

    solution: Solution
    misses: Array
    pde: float
    respond: Callable[[], tuple[Array, Array]]

    @cached_property
    def response(self) -> tuple[Array, Array]:
        return self.respond()


Predict = Callable[[tuple[float, ...]], Prediction[Solution]]


def remembering(predict: Predict[Solution]) -> Predict[Solution]:
    return lru_cache(_REMEMBERED)(predict)


class Matching(Objective, Generic[Solution]):
    """The misses, each column in its own `units`. `predict` should be `remembering`."""

    accelerate = False  # Each probe would cost a whole training.

    def __init__(self, predict: Predict[Solution], units: Array) -> None:
        self.predict, self.units = predict, units

    def at(self, parameters: Tensor) -> Prediction[Solution]:
        return self.predict(tuple(parameters.tolist()))

    def residuals(self, parameters: Tensor) -> Tensor:
        return torch.from_numpy(self.at(parameters).misses / self.units).flatten()

    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        derivatives = self.at(parameters).response[0] / self.units[:, None]
        return self.residuals(parameters), torch.from_numpy(derivatives).flatten(0, 1)

    def assess(self, parameters: Tensor) -> Assessment:
        miss = float(self.loss(parameters))
        return Assessment(miss, miss**0.5, pde=self.at(parameters).pde, boundary=miss)
