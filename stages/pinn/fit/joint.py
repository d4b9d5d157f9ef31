"""A surface's loss with the observations in it, as a function of the weights and the unknowns."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from stages.pinn.fit.calibration import Scope
from stages.pinn.jacobian import jacobian_rows
from stages.pinn.network import Forward
from stages.pinn.objective import Assessment, Objective
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.equation import Equation
from stages.pinn.tensors import compile_tensors, to_array
from stages.problem.arrays import Array
from stages.problem.fitting import Observations
from stages.problem.surfaces import SurfaceProblem

Term = tuple[Forward, Tensor, Tensor]
"""A pass through the network, each point's copy of the unknowns, and its unweighted residual."""


class Joint(Objective):
    """The parameters are the weights, and then the unknowns, each in units of its size.

    `problem` has the unknowns as symbols; the collocation's own has some value for them.
    """

    def __init__(
        self, problem: SurfaceProblem, scope: Scope, collocation: Collocation, seen: Observations
    ) -> None:
        self.collocation, self.ansatz = collocation, collocation.ansatz
        setting, symbols = collocation.setting, [unknown.symbol for unknown in scope.unknowns]
        compiler = partial(compile_tensors, device=setting.device)
        self._equation = Equation(problem, torch, compiler, symbols)
        self._sizes = setting.tensor(scope.sizes)
        self._bounds = setting.tensor(scope.bounds / scope.sizes)
        self._inputs = replace(
            collocation.inputs,
            tangents=collocation.inputs.tangents
            @ setting.tensor(np.eye(self.ansatz.network.sizes[0])),
        )
        self._rim = setting.tensor(collocation.rim.points)
        data = [problem.boundary.formula_on((face,)) for face in problem.domain.faces]
        self._walls = (
            None if is_frame(problem) else compiler((*problem.coordinates, *symbols), data)
        )
        self._seen = setting.tensor(self.ansatz.inputs(seen.inputs).values)
        self._heights = setting.tensor(seen.values[:, 0])
        data_weight = np.sqrt(setting.training.weights.data / len(seen.values)) / self.ansatz.scale
        self._weights = collocation.pde, *setting.tensor(np.r_[collocation.boundary, data_weight])

    def parameters(self, values: Array) -> Tensor:
        tensor = self.collocation.setting.tensor
        return torch.cat([tensor(self.ansatz.network.parameters), tensor(values) / self._sizes])

    def values(self, parameters: Tensor) -> Array:
        return to_array(self.project(parameters)[-len(self._sizes) :] * self._sizes)

    def project(self, parameters: Tensor) -> Tensor:
        weights, unknowns = parameters.tensor_split([-len(self._sizes)])
        return torch.cat([weights, unknowns.clamp(*self._bounds)])

    def residuals(self, parameters: Tensor) -> Tensor:
        terms = self._terms(parameters)
        return torch.cat([weight * term[2] for weight, term in zip(self._weights, terms)])

    @torch.enable_grad()
    def linearise(self, parameters: Tensor, first_layer: int = 0) -> tuple[Tensor, Tensor]:
        """The Jacobian is by the layers from `first_layer` on, and the unknowns."""
        residuals, rows = [], []
        terms = self._terms(parameters.detach().requires_grad_())
        for weight, (forward, unknowns, residual) in zip(self._weights, terms):
            del forward.channels[:first_layer]
            residuals.append(weight * residual)
            rows.append(jacobian_rows(forward, residuals[-1], unknowns))
        return torch.cat(residuals).detach(), torch.cat(rows)

    def assess(self, parameters: Tensor) -> Assessment:
        terms = [term[2] for term in self._terms(parameters)]
        loss = sum(float((w * term).square().sum()) for w, term in zip(self._weights, terms))
        return Assessment(loss, loss**0.5, *(float(term.square().mean()) for term in terms))

    def _terms(self, parameters: Tensor) -> tuple[Term, Term, Term]:
        ansatz, unknowns = self.ansatz, self.project(parameters)[-len(self._sizes) :]
        within, on_rim, at_data = (
            unknowns.expand(len(points), -1)
            for points in (self._inputs.points, self._rim, self._seen)
        )
        inside, residual = ansatz.residual(
            self._equation, parameters, self._inputs, within * self._sizes
        )
        outside, heights = ansatz.heights(parameters, self.collocation.wall_inputs)
        observed, predicted = ansatz.heights(parameters, self._seen)
        return (
            (inside, within, residual),
            (outside, on_rim, heights - self._wall_heights(on_rim * self._sizes)),
            (observed, at_data, predicted - self._heights),
        )

    def _wall_heights(self, unknowns: Tensor) -> Tensor:
        if self._walls is None:
            return self.collocation.wall_heights
        every = self._walls(torch.cat([self._rim, unknowns], dim=1))
        rows = torch.arange(len(every), device=every.device)
        return every[rows, rows % every.shape[1]]  # The rim's points take the faces in turn.


def is_frame(problem: SurfaceProblem) -> bool:
    """Whether the faces are themselves spanned surfaces, and so have no formulas."""
    return problem.boundary.on == "edges" and problem.dimension > 2
