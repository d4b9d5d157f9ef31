"""What a fit found. Nothing here needs torch."""

from dataclasses import dataclass
from typing import Literal

from stages.pinn.results import History
from stages.problem.arrays import Array

FitStatus = Literal["ok", "undetermined", "poor_fit", "not_converged"]


@dataclass(frozen=True)
class Fitted:
    """The unknowns by name.

    `values` has them all, so that the study can go on: one that is `undetermined`, for the reason
    given there, has a value that fits as well as any. `std` lacks those, and is empty if there are
    too few observations to measure their noise. `misfit` (m, c) is each observation less the
    solution, and `noise` (c,) each column's standard deviation.
    """

    status: FitStatus
    values: dict[str, float]
    std: dict[str, float]
    undetermined: dict[str, str]
    at_bounds: tuple[str, ...]
    misfit: Array
    noise: Array
    seed: int
    steps: int
    history: History
