"""Telling a film from a saddle of the area, and finding the way down from one.

Least squares on the equation settles on any critical point. Where the ambient metric doesn't depend
on the height the energy is convex, and there is only one. Otherwise the second variation decides.
"""

from dataclasses import dataclass, replace

import numpy as np

from stages.pinn.surface.crowding import Crowd, joined
from stages.pinn.surface.inputs import Inputs
from stages.pinn.surface.results import Ansatz
from stages.pinn.surface.samples import graded_interior
from stages.pinn.surface.setting import Setting
from stages.pinn.surface.trial_space import TrialSpace, trial_space
from stages.pinn.surface.variation import assemble, lift_derivative, modes
from stages.problem.arrays import Array

_POINTS = 4096, 32768  # The second only if the first leaves the sign in doubt.
_DEVIATIONS = 3  # The eigenvalue must be this many standard errors of the quadrature from zero.
_WELLS, _SHIFTS = 4, 3  # Places at which bumps begin, and steps by which each moves into its well.
_NARROWEST = 2.0**-30  # No bump is narrower than this many half-widths of the domain.
_BUMP_REACH = 2  # In its widths. Nearly all of a bump's energy lies within this.
_FIRST_SLOPE = 0.5  # A push with this slope leaves the saddle behind, and is still gentle.
_PUSHED_POINTS = 1024


@dataclass(frozen=True)
class Stability:
    """`stable` is None if the sign is in doubt.

    Unless it is True, `pushed` holds points and heights of the graph after a push along the least
    mode, and `wells` the cells in which that mode may be gathered.
    """

    stable: bool | None
    pushed: tuple[Array, Array] | None = None
    wells: Crowd | None = None


def stability(setting: Setting, ansatz: Ansatz) -> Stability:
    if setting.convex:
        return Stability(True)
    space = _with_bumps(setting, ansatz, trial_space(setting, ansatz))
    wells = _cells_round(setting, space)
    clamped = slice(space.clamped)
    for count in _POINTS:
        crowd = joined(setting.crowd, wells)
        sample = graded_interior(setting.domain, count, setting.generator, crowd)
        stiffness, potential, _ = assemble(setting, ansatz, sample, space)
        eigenvalues, vectors = modes(stiffness[clamped, clamped], potential[clamped, clamped])
        if not np.isfinite(eigenvalues[0]):
            return Stability(None)
        mode = np.pad(vectors[:, 0], (0, space.size - space.clamped))
        values, energies, slopes = _along(setting, ansatz, space, mode, sample.points)
        noise = _DEVIATIONS * np.std(sample.weights * energies) / np.sqrt(count)
        if abs(eigenvalues[0]) > noise:
            break
    if eigenvalues[0] > noise:
        return Stability(True)
    points, rim = sample.points[:_PUSHED_POINTS], setting.boundary(_PUSHED_POINTS // 4)
    heights = ansatz(points) + _FIRST_SLOPE / slopes.max() * values[:_PUSHED_POINTS]
    pushed = np.vstack([points, rim.points]), np.append(heights, rim.heights)
    return Stability(False if eigenvalues[0] < -noise else None, pushed, wells)


def _with_bumps(setting: Setting, ansatz: Ansatz, space: TrialSpace) -> TrialSpace:
    """A mode gathers where q is negative, on any scale down to that at which q balances tension."""
    sample = setting.interior(_POINTS[0])
    contact = setting.contact(ansatz, sample.points)
    across = np.full_like(contact.flux, setting.domain.dimension**-0.5)
    tension = (contact.upright(across) ** 2 / contact.area)[:, 0]
    depths = np.nan_to_num(-lift_derivative(setting, ansatz, sample.points) / tension).clip(0)
    masses = depths * sample.weights
    if not 0 < masses.sum() < np.inf:
        return space
    drawn = setting.generator.choice(len(masses), _WELLS - 1, p=masses / masses.sum())
    bumps: list[tuple[Array, float]] = []
    for index in (depths.argmax(), *drawn):
        center, width = (
            sample.points[index],
            max(depths[index] ** -0.5, _NARROWEST * setting.length),
        )
        width = setting.length * 2 ** np.floor(np.log2(width / setting.length))
        while width < setting.length:
            for _ in range(_SHIFTS):
                near = masses * np.exp(-(((sample.points - center) / width) ** 2).sum(axis=1) / 2)
                center = near @ sample.points / near.sum() if near.any() else center
            if not any(w == width and np.linalg.norm(c - center) < width / 2 for c, w in bumps):
                bumps.append((center, width))
            width *= 2
    if not bumps:
        return space
    centers, widths = map(np.array, zip(*bumps))
    return replace(space, centers=centers, widths=widths)


def _cells_round(setting: Setting, space: TrialSpace) -> Crowd | None:
    if not len(space.widths):
        return None
    domain, reach = setting.domain, _BUMP_REACH * space.widths[:, None]
    lower, upper = (space.centers - reach).clip(domain.lower), space.centers + reach
    chances = np.full(len(reach), 1 / len(reach))
    return Crowd(domain, None, lower, np.minimum(upper, domain.upper), chances)


def _along(
    setting: Setting, ansatz: Ansatz, space: TrialSpace, mode: Array, points: Array
) -> tuple[Array, ...]:
    """At each point: the mode, the density of its second variation, and its slope on the graph."""

    def at(inputs: Inputs) -> Array:
        forward, contact = ansatz.contact(setting.array_equation, ansatz.network.parameters, inputs)
        values, gradients = (part @ mode[:, None] for part in space.evaluate(inputs, forward))
        return np.hstack([values, contact.form(gradients) / contact.area, contact.area])

    values, tensions, areas = ansatz.map(at, points, setting.domain.dimension).T
    energies = tensions + lift_derivative(setting, ansatz, points) * values**2
    return values, energies, np.sqrt(tensions / areas)
