"""The second variation of a network's energy, by the Rayleigh–Ritz method.

For a variation v of the height it is ∫ ∇v · A_pp ∇v + q v², where q is the derivative of the
equation's residual R when the whole graph is lifted. Two things follow from it. Newton's step,
whose load is ∫ R v, is the smooth part of the network's error: it weighs a residual by how far the
surface gives way to it. And a negative eigenvalue marks a saddle.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.samples import InteriorSample, WallSample
from stages.pinn.surface.setting import Setting
from stages.pinn.surface.trial_space import TrialSpace, trial_space
from stages.problem.arrays import Array

_POINTS, _CHUNK = 4096, 512
_LIFT = 1e-6  # The step of q's central difference, in half-widths of the domain.
_WALL_SPRING = 2e-3  # A wall holds the graph as a strip of it this many half-widths wide would.
_DEPENDENT = 1e-11  # Combinations with less than this share of the largest energy are rounding.


def newton_step(setting: Setting, ansatz: Ansatz) -> Callable[[Array], Array]:
    """The network's error (m,) at points (m, d), as far as smooth trial functions show it."""
    sample, space = setting.interior(_POINTS), trial_space(setting, ansatz)
    stiffness, potential, load = assemble(setting, ansatz, sample, space)
    rim = setting.rim
    gaps, at_wall = ansatz(rim.points) - rim.heights, space.values(rim.points)
    springs = rim.weights * _wall_springs(setting, ansatz, rim, gaps) / len(gaps)
    stiffness += at_wall.T @ (springs[:, None] * at_wall)
    load += at_wall.T @ (springs * gaps)
    eigenvalues, vectors = modes(stiffness, potential)
    coefficients = vectors @ (vectors.T @ load / np.abs(eigenvalues))
    return lambda points: space.values(points) @ coefficients


def lift_derivative(setting: Setting, ansatz: Ansatz, points: Array) -> Array:
    """q (m,), which is zero unless the ambient metric depends on the height."""
    if setting.convex:
        return np.zeros(len(points))
    step = _LIFT * setting.length
    above, below = (
        replace(ansatz, offset=ansatz.offset + lift).residuals(setting.array_equation, points)
        for lift in (step, -step)
    )
    return (above - below) / (2 * step)


def assemble(
    setting: Setting, ansatz: Ansatz, sample: InteriorSample, space: TrialSpace
) -> tuple[Array, Array, Array]:
    """∫ ∇v · A_pp ∇w, ∫ q v w and ∫ R v, for the trial functions v and w."""
    equation, own = setting.array_equation, ansatz.network.parameters
    stiffness, potential = np.zeros((2, space.size, space.size))
    load = np.zeros(space.size)
    lifted = lift_derivative(setting, ansatz, sample.points)
    for start in range(0, len(sample.points), _CHUNK):
        rows = slice(start, start + _CHUNK)
        inputs, weights = ansatz.inputs(sample.points[rows]), sample.weights[rows] / len(lifted)
        forward, contact = ansatz.contact(equation, own, inputs)
        values, gradients = space.evaluate(inputs, forward)
        fluxes = contact.raised(gradients) - contact.flux * (contact.flux * gradients).sum(0)
        fluxes *= weights[:, None] / contact.area
        stiffness += gradients.reshape(-1, space.size).T @ fluxes.reshape(-1, space.size)
        if lifted.any():
            potential += values.T @ ((weights * lifted[rows])[:, None] * values)
        load += values.T @ (weights * equation.residual(contact, forward, inputs, ansatz.scale))
    return stiffness, potential, load


def _wall_springs(setting: Setting, ansatz: Ansatz, rim: WallSample, gaps: Array) -> Array:
    """The wall's pull for each unit of gap. It can at most turn the graph vertical."""
    contact, normals = setting.contact(ansatz, rim.points), rim.normals.T[..., None]
    strip = (contact.form(normals) / contact.area)[:, 0] / (_WALL_SPRING * setting.length)
    flux = (contact.flux * normals).sum(0)[:, 0]
    most = contact.upright(normals)[:, 0] + np.sign(gaps) * flux
    return np.fmin(strip, most / np.abs(gaps)).clip(0)


def modes(stiffness: Array, potential: Array) -> tuple[Array, Array]:
    """The eigenvalues of (stiffness + potential) ÷ stiffness, and vectors of unit stiffness."""
    if not np.isfinite(stiffness + potential).all():
        return np.full(1, np.nan), np.full((len(stiffness), 1), np.nan)
    units = np.where(stiffness.diagonal() > 0, stiffness.diagonal(), np.inf) ** -0.5
    energies, vectors = np.linalg.eigh(units[:, None] * stiffness * units)
    kept = energies > _DEPENDENT * energies[-1]
    basis = units[:, None] * vectors[:, kept] / np.sqrt(energies[kept])
    eigenvalues, vectors = np.linalg.eigh(basis.T @ potential @ basis)
    return 1 + eigenvalues, basis @ vectors
