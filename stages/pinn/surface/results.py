"""A minimal surface as a trained network. Nothing here needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stages.pinn.activations import Values
from stages.pinn.network import Forward, layers
from stages.pinn.results import History, Network, Status, Stop
from stages.pinn.surface.equation import Contact, Equation
from stages.pinn.surface.inputs import Inputs, half_width, inputs_at
from stages.problem.arrays import Array
from stages.problem.domains import Domain
from stages.problem.surfaces import SurfaceProblem

# Numbers in one layer's values for a chunk of points: few enough to stay in the cache.
_CHUNK_ENTRIES = 2**15


@dataclass(frozen=True)
class Ansatz:
    """u = offset + scale · network(inputs). See `inputs_at` for `layer`.

    The methods that take `parameters` use them in place of the network's own, so that training can
    pass tensors.
    """

    domain: Domain
    layer: float | None
    offset: float
    scale: float
    network: Network

    def __call__(self, points: Array) -> Array:
        """The heights (m,) at points (m, d)."""
        own = self.network.parameters
        return self.map(lambda inputs: self.heights(own, inputs.values)[1], points, channels=1)

    def inputs(self, points: Array) -> Inputs:
        return inputs_at(self.domain, self.layer, points)

    def map(self, function: Callable[[Inputs], Array], points: Array, channels: int) -> Array:
        """`function` of the points' inputs, a chunk at a time."""
        points = np.asarray(points, dtype=float)
        size = max(_CHUNK_ENTRIES // (channels * max(self.network.sizes)), 64)
        starts = range(0, max(len(points), 1), size)
        with np.errstate(all="ignore"):  # Well outside the domain there is no value.
            return np.concatenate([function(self.inputs(points[i : i + size])) for i in starts])

    def heights(
        self, parameters: Values, values: Values, tangents: Values = None
    ) -> tuple[Forward, Values]:
        """The pass of these input values through the network, and u (m,)."""
        matrices = layers(self.network.sizes, parameters)
        forward = Forward(matrices, self.network.activation, values, tangents)
        return forward, self.offset + self.scale * forward.value[:, 0]

    def contact(
        self, equation: Equation, parameters: Values, inputs: Inputs, extra: Values = None
    ) -> tuple[Forward, Contact]:
        forward, heights = self.heights(parameters, inputs.values, inputs.tangents)
        slopes = self.scale * forward.gradient
        return forward, equation.contact(inputs.points, heights[:, None], slopes, extra)

    def residual(
        self, equation: Equation, parameters: Values, inputs: Inputs, extra: Values = None
    ) -> tuple[Forward, Values]:
        """The pass through the network, and the equation's residual (m,)."""
        forward, contact = self.contact(equation, parameters, inputs, extra)
        return forward, equation.residual(contact, forward, inputs, self.scale)


@dataclass(frozen=True)
class TrainedSurface:
    """u(x), with absolute estimates of its RMS error, its largest error and its area's error.

    `stable` says whether the second variation of the area is positive. Under `failed` and
    `no_solution` it is None, as are the area and the estimates.
    """

    ansatz: Ansatz
    seed: int
    status: Status | Literal["no_solution"]
    stop: Stop
    reason: str
    steps: int
    error_estimate: float | None
    area: float | None
    area_error: float | None
    history: History
    max_error_estimate: float | None = None
    stable: bool | None = None

    @property
    def domain(self) -> Domain:
        return self.ansatz.domain

    def __call__(self, points: Array) -> Array:
        """The heights (m,) at points (m, d)."""
        return self.ansatz(points)

    def error_estimates(self, problem: SurfaceProblem, points: Array) -> Array | None:
        """Estimates (m,) of the absolute error in u at points (m, d); None if none is recorded."""
        if self.max_error_estimate is None or self.error_estimate is None:
            return None
        depths = np.maximum(self.domain.depth(points), 0) / half_width(self.domain)
        layer = self.max_error_estimate / (1 + 100 * depths)
        return np.minimum(3 * self.error_estimate + layer, self.max_error_estimate)

    def residual(self, problem: SurfaceProblem, points: Array) -> Array:
        """What is left (m,) of the equation: in Euclidean space, −div(∇u / √(1 + |∇u|²)) − f."""
        ansatz, equation = self.ansatz, Equation(problem)
        own = ansatz.network.parameters
        return ansatz.map(
            lambda inputs: ansatz.residual(equation, own, inputs)[1], points, problem.dimension
        )
