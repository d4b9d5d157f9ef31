"""What an optimiser asks of a problem."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Assessment:
    """`test` is the loss at points that aren't trained on: the state with the least is kept.

    Training stops once `error` is within the tolerance. The others are the unweighted terms.
    """

    test: float
    error: float
    pde: float
    boundary: float = 0.0
    data: float = 0.0


class Objective(ABC):
    """A loss of a flat parameter vector: the sum of the squared residuals, unless overridden."""

    # Following the valley compares `residuals` at many states: turn it off if `loss` is overridden.
    accelerate = True

    @abstractmethod
    def residuals(self, parameters: Tensor) -> Tensor:
        """The weighted residuals (m,), differentiable by the parameters."""

    @abstractmethod
    def linearise(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """r (m,) and J (m, parameters) such that a step δ adds to the loss ≈ |r + Jδ|² − |r|²."""

    @abstractmethod
    def assess(self, parameters: Tensor) -> Assessment: ...

    def loss(self, parameters: Tensor) -> Tensor:
        return self.residuals(parameters).square().sum()

    def project(self, parameters: Tensor) -> Tensor:
        """The nearest parameters within their bounds, where Levenberg–Marquardt's steps end."""
        return parameters

    def refresh(self, parameters: Tensor) -> bool:
        """Called before each Levenberg–Marquardt step. True if it drew new points or weights."""
        return False
