"""One problem as the training sees it: in its own units, on its device, with its random numbers."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from stages.numerics.walls import Walls
from stages.pinn.network import glorot, layers
from stages.pinn.results import History, Network
from stages.pinn.surface.equation import Equation
from stages.pinn.surface.inputs import half_width, input_count
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.samples import (
    InteriorSample,
    WallSample,
    graded_interior,
    on_edges,
    on_faces,
    uniform_interior,
)
from stages.pinn.tensors import compile_tensors, to_array, to_tensor
from stages.problem.arrays import Array
from stages.problem.domains import Box
from stages.problem.surfaces import SurfaceProblem
from stages.problem.training import Training

_SURVEY_POINTS = 1024  # For ranges and RMS values, which need only a digit or two.
# Heights count as constant if they differ by this share of their size, or of the domain's width.
_CONSTANT = 1e-13
_BIAS = 0.5  # With no biases the first network would be an odd function.


@dataclass(frozen=True)
class Attempt:
    """A trained network, with its estimated RMS error and that error's `share` of the range.

    A `relaxed` one minimised the area with a wall term, and may stand off from the data.
    """

    ansatz: Ansatz
    error: float
    share: float
    stalled: bool = False
    relaxed: bool = False


class Setting:
    """Heights are measured from `offset` in units of `scale`, and lengths in units of `length`.

    `flux` is the typical size of A_p on a graph of that slope. `histories` has each training so
    far. Unless `thorough`, the costliest trainings are left out. `walls` is None for data that is
    read on the edges of a box alone.
    """

    def __init__(
        self,
        problem: SurfaceProblem,
        walls: Walls | None,
        training: Training,
        generator: np.random.Generator,
        device: torch.device,
        thorough: bool = True,
    ) -> None:
        self.problem, self.domain, self.walls = problem, problem.domain, walls
        self.training, self.generator, self.device = training, generator, device
        self.thorough = thorough
        self.equation = Equation(problem, torch, partial(compile_tensors, device=device))
        self.array_equation = Equation(problem)
        self.survey = uniform_interior(self.domain, _SURVEY_POINTS, generator).points
        self.rim = self.boundary(_SURVEY_POINTS)
        self.length = half_width(self.domain)
        self.size = max(self.length, float(np.abs(self.rim.heights).max()))
        self.histories: list[History] = []
        with np.errstate(all="ignore"):
            self.offset, self.scale, self.flux = self._units()

    @property
    def steps(self) -> int:
        return sum(int(history.steps[-1]) for history in self.histories)

    def tensor(self, values: Array) -> Tensor:
        return to_tensor(values, self.device)

    def interior(self, count: int) -> InteriorSample:
        draw = uniform_interior if self.training.plain else graded_interior
        return draw(self.domain, count, self.generator)

    def boundary(self, count: int) -> WallSample:
        if self.walls is not None:
            return on_faces(self.domain, self.walls, count, self.generator)
        assert isinstance(self.domain, Box)
        return on_edges(self.problem, self.domain, count, self.generator)

    def first_guess(self, widths: tuple[int, ...], layer: float) -> Ansatz:
        """A level surface; under `plain`, a Glorot network on the raw coordinates."""
        plain, activation = self.training.plain, self.training.activation
        sizes = (input_count(self.domain, None if plain else layer), *widths, 1)
        network = Network(sizes, activation, glorot(sizes, self.generator))
        if plain:
            return Ansatz(self.domain, None, 0.0, 1.0, network)
        *hidden, last = layers(sizes, network.parameters)
        for matrix in hidden:
            matrix[:, -1] = self.generator.uniform(-_BIAS, _BIAS, len(matrix))
        last[:] = 0
        return Ansatz(self.domain, layer, self.offset, self.scale, network)

    def steps_left(self, wanted: int, last: bool = False) -> int:
        """`wanted`, or what the user's budget has left if that is less or this is the last run."""
        if self.training.steps is None:
            return wanted
        left = self.training.steps - self.steps
        return left if last else min(wanted, left)

    def attempt(self, ansatz: Ansatz, error: float) -> Attempt:
        heights = np.concatenate([ansatz(self.survey), self.rim.heights])
        if not np.isfinite(error + heights.sum()):
            return Attempt(ansatz, np.inf, np.inf)
        extent = float(np.ptp(heights))
        if extent <= _CONSTANT * self.size:
            extent = self.size
        return Attempt(ansatz, error, error / extent)

    def steepness(self, ansatz: Ansatz, rim: WallSample) -> Array:
        """The sine of the angle at which the graph rises toward the wall."""
        inputs, normals = ansatz.inputs(rim.points), rim.normals.T[..., None]
        _, contact = ansatz.contact(self.array_equation, ansatz.network.parameters, inputs)
        return ((contact.flux * normals).sum(0) / contact.upright(normals))[:, 0]

    def _units(self) -> tuple[float, float, float]:
        low, high = float(self.rim.heights.min()), float(self.rim.heights.max())
        offset, d = (low + high) / 2, self.domain.dimension
        level, flat = np.full((len(self.survey), 1), offset), np.zeros((d, len(self.survey), 1))
        across = np.full_like(flat, d**-0.5)
        contact = self.array_equation.contact(self.survey, level, flat)
        # How far a level surface would sag under the source and the ambient curvature.
        load = np.abs(contact.forcing * contact.area / contact.form(across))
        sag = min(float(np.nan_to_num(np.nanmean(load))) * self.length / (2 * d), 1) * self.length
        scale = max((high - low) / 2, sag, _CONSTANT * self.size)
        slope = scale / self.length
        tilted = self.array_equation.contact(self.survey, level, slope * across)
        return offset, scale, slope * float(np.nanmedian(tilted.upright(across) ** 2 / tilted.area))


def with_parameters(ansatz: Ansatz, parameters: Tensor) -> Ansatz:
    return replace(ansatz, network=replace(ansatz.network, parameters=to_array(parameters).copy()))


def root_mean_square(values: Array, weights: Array | None = None) -> float:
    return float(np.sqrt(np.average(values**2, weights=weights)))
