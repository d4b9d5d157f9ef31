"""The surface that a study delivers, with what each method made of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import sympy

from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.continuation import continued
from stages.problem.surfaces import SurfaceProblem

if TYPE_CHECKING:  # The networks bring torch, which a study without them doesn't need.
    from stages.baseline.surface.results import SplineSurface
    from stages.pinn.surface.results import TrainedSurface


@dataclass(frozen=True)
class Delivery:
    """`method` names the solution that gives u, and `network` is the best seed's.

    The methods are not `comparable` when the PINN saw the data on the edges alone.
    """

    problem: SurfaceProblem
    exact: sympy.Expr | None
    baseline: "SplineSurface | None"
    network: "TrainedSurface | None"
    method: Literal["baseline", "pinn"]
    comparable: bool

    @property
    def solution(self) -> "SplineSurface | TrainedSurface":
        chosen = self.baseline if self.method == "baseline" else self.network
        assert chosen is not None
        return chosen

    @property
    def exact_heights(self) -> Callable[[Array], Array] | None:
        if self.exact is None:
            return None
        return compile_formulas(self.problem.coordinates, continued(self.exact))
