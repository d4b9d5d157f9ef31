"""Steep surfaces: stochastic descent of the area, with a wall term in place of the boundary data.

The energy ∫A − ∫f u + ∮|u − g| counts a gap at the wall as a vertical piece of surface, so a layer
too thin for the network costs little and misplaces nothing inside. Its gradient is taken after
integration by parts,

    ∫ R δu + ∮ (A_p·n + sign(u − g)) δu,

in which both integrands vanish at the solution, and with them the sampling noise. The sign is
smoothed about −A_p·n, not about 0, so that the smoothing doesn't move the solution.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from stages.pinn.network import Forward, layers
from stages.pinn.results import history_of
from stages.pinn.soap import Soap
from stages.pinn.surface.collocation import Collocation
from stages.pinn.surface.estimate import relaxed_error
from stages.pinn.surface.imitation import started
from stages.pinn.surface.inputs import Inputs
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.setting import Attempt, Setting, with_parameters

_LAYER = 0.01  # Thinner layers are resolved better, but train more slowly.
_RATE = 0.02
_FIRST_GAIN = 4  # On Glorot's first layer: steep surfaces have detail that it is slow to grow.
_WARM_UP, _COOLING = 0.03, 0.7  # Shares of a run in which the rate rises from 0, and falls to it.
_GAP = 0.015  # The mismatch, in units of the scale, at which the wall pulls with its full force.
_GAIN = 0.7  # A run that leaves more than this share of the error has stalled.
_RECORDED_EVERY = 50
_DRAWN_AT_ONCE = 32  # Steps' worth of points: a Sobol sequence is slow to start.
_TEST_POINTS = 512
# The error estimate compares the final network with the one at this share of the run.
_EARLIER = 0.85


@dataclass(frozen=True)
class Run:
    """`interior` and `boundary` count a step's points; `rate` is a share of the learning rate."""

    steps: int
    interior: int
    boundary: int
    rate: float = 1.0


# Hidden widths and runs, for one or two dimensions and for more.
_PLANE = (24,) * 4, (Run(400, 256, 192), Run(900, 256, 192, 0.7), Run(2500, 384, 256, 0.4))
_SPACE = (32,) * 4, (Run(1400, 256, 288), Run(1300, 384, 256, 0.5), Run(3500, 512, 384, 0.4))


@dataclass(frozen=True)
class _Batch:
    """The interior points and then the wall's, with their quadrature weights."""

    inputs: Inputs
    weights: Tensor
    normals: Tensor
    heights: Tensor


def descents(setting: Setting) -> Iterator[Attempt]:
    """One network after each run in turn, until one gains little."""
    widths, every = _PLANE if setting.domain.dimension <= 2 else _SPACE
    runs = every if setting.thorough else every[:-1]
    ansatz = setting.first_guess(setting.training.widths or widths, _LAYER)
    layers(ansatz.network.sizes, ansatz.network.parameters)[0][:, :-1] *= _FIRST_GAIN
    ansatz, before = started(setting, ansatz), math.inf
    for run in runs:
        steps = setting.steps_left(run.steps, last=run is runs[-1])
        if steps <= 0:
            return
        earlier, ansatz = _descend(setting, ansatz, run, steps)
        finite = math.isfinite(setting.histories[-1].test[-1])
        error = relaxed_error(setting, ansatz, earlier) if finite else math.inf
        attempt = setting.attempt(ansatz, error)
        stalled = not attempt.error < _GAIN * before
        yield replace(attempt, relaxed=True, stalled=stalled)
        if stalled:
            return
        before = attempt.error


def _descend(setting: Setting, ansatz: Ansatz, run: Run, steps: int) -> tuple[Ansatz, Ansatz]:
    """The network late in the run, and its last finite state."""
    sizes, parameters = ansatz.network.sizes, setting.tensor(ansatz.network.parameters)
    matrices = layers(sizes, parameters)
    optimisers = [Soap(matrix) for matrix in matrices]
    test = Collocation(setting, ansatz, _TEST_POINTS, _TEST_POINTS)
    batches = _batches(setting, ansatz, run)
    held_out = next(batches)
    earlier, finite, rows, rate = ansatz, parameters.clone(), [], _RATE * run.rate
    for step, batch in zip(range(1, steps + 1), batches):
        gradient, unbalanced = _gradient(setting, ansatz, parameters, batch)
        if gradient.isfinite().all():
            finite.copy_(parameters)
            done = step / (steps + 1)
            size = rate * min(done / _WARM_UP, 1, (1 - done) / _COOLING)
            for matrix, soap, part in zip(matrices, optimisers, layers(sizes, gradient)):
                matrix.sub_(soap.direction(part), alpha=size)
        else:  # The surface has left the ambient space's chart.
            parameters.copy_(finite)
            rate /= 2
        if step <= _EARLIER * steps < step + 1:
            earlier = with_parameters(ansatz, parameters)
        if step % _RECORDED_EVERY == 0 or step == steps:
            squares = (float(term.square().mean()) for term in test.terms(finite))
            elsewhere = _gradient(setting, ansatz, finite, held_out)[1]
            rows.append((step, float(unbalanced), float(elsewhere), *squares, 0.0))
    setting.histories.append(history_of(rows))
    return earlier, with_parameters(ansatz, finite)


def _batches(setting: Setting, ansatz: Ansatz, run: Run) -> Iterator[_Batch]:
    faces = len(setting.domain.faces)
    interior = setting.training.interior_points or run.interior
    boundary = faces * math.ceil((setting.training.boundary_points or run.boundary) / faces)
    while True:
        inside = setting.interior(interior * _DRAWN_AT_ONCE)
        rim = setting.boundary(boundary * _DRAWN_AT_ONCE)
        for index in range(_DRAWN_AT_ONCE):
            i, j = (slice(index * count, (index + 1) * count) for count in (interior, boundary))
            points = np.concatenate([inside.points[i], rim.points[j]])
            weights = np.concatenate([inside.weights[i] / interior, rim.weights[j] / boundary])
            rest = map(setting.tensor, (weights, rim.normals[j].T[..., None], rim.heights[j]))
            yield _Batch(ansatz.inputs(points).converted(setting.tensor), *rest)


@torch.enable_grad()
def _gradient(
    setting: Setting, ansatz: Ansatz, parameters: Tensor, batch: _Batch
) -> tuple[Tensor, Tensor]:
    """The energy's gradient, and the total force that is out of balance, in the setting's units."""
    variable = parameters.detach().requires_grad_()
    forward, heights = ansatz.heights(variable, batch.inputs.values, batch.inputs.tangents)
    with torch.no_grad():
        unit = setting.flux * setting.domain.volume / setting.length
        forces = _forces(setting, forward, heights, batch) * batch.weights / unit
        floor, ceiling = setting.ambient.chart
        forces[(heights <= floor) | (heights >= ceiling)] = math.nan
    return torch.autograd.grad(forward.value[:, 0] @ forces, variable)[0], forces.abs().sum()


def _forces(setting: Setting, forward: Forward, heights: Tensor, batch: _Batch) -> Tensor:
    """The residual at the interior points, and the pull of the wall less the flux at the wall's."""
    inputs, scale, weights = batch.inputs, setting.scale, setting.training.weights
    contact = setting.equation.contact(inputs.points, heights[:, None], scale * forward.gradient)
    forces = setting.equation.residual(contact, forward, inputs, scale)
    wall = slice(-len(batch.heights), None)
    normals = torch.zeros_like(contact.flux)
    normals[:, wall] = batch.normals
    flux, limit = (contact.flux * normals).sum(0)[wall, 0], contact.upright(normals)[wall, 0]
    stiffness = weights.boundary / weights.pde * setting.flux / (_GAP * scale)
    forces[wall] = (stiffness * (heights[wall] - batch.heights)).clamp(flux - limit, flux + limit)
    return forces
