"""Newton's method on the initial velocity, for many guesses at once.

Velocities are written in an orthonormal frame at the start, and misses in one at the end, so that
no coordinate's unit matters.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from stages.baseline.rays.results import Status, Traces
from stages.baseline.rays.tracer import trace
from stages.baseline.rays.vectors import frame
from stages.numerics.stopping import EPSILON
from stages.problem.arrays import Array, Mask
from stages.problem.geodesics import Metric, TwoPoints

_STEP_BUDGET = 5000  # A guess that needs more winds about too much to be the shortest.
_ITERATIONS = 200  # Most guesses take ten; in hyperbolic space a far end takes many more.
_FIRST_TRUST, _GREATEST_TRUST = 0.25, 0.5  # As shares of the velocity.
_LEAST_SHARE = 1e-4  # If even this much of Newton's step fails, the guess is stuck at a near miss.
_STRAY = 1.5
# Beside a pole of the chart an aim stalls short of the tolerance. The miss is then reported.
_ACCEPTED = 1e-7
_ROUNDING = 4 * EPSILON
_WORST_BLUR = 1e-4  # However touchy the aim, a greater miss shows nothing.


class _Shots(NamedTuple):
    aims: Array
    ends: Array
    jacobians: Array  # Of the miss, with respect to the aim.
    errors: Array  # The size of the miss; infinite if the ray stopped.


@dataclass(frozen=True)
class Shooting:
    metric: Metric
    points: TwoPoints

    @cached_property
    def start_frame(self) -> Array:
        return frame(self.metric, self.points.start)

    @cached_property
    def end_coframe(self) -> Array:
        return np.linalg.inv(frame(self.metric, self.points.end)).astype(float)

    @cached_property
    def periods(self) -> Array:
        """0 where there is none."""
        return np.array([period or 0.0 for period in self.metric.periods])

    def nearest_end(self, points: Array) -> Array:
        """The end, moved by whole periods to lie nearest to each point."""
        turns = (points - self.points.end) / np.where(self.periods > 0, self.periods, np.inf)
        return self.points.end + np.round(turns) * self.periods

    def misses(self, points: Array) -> Array:
        return (points - self.nearest_end(points)) @ self.end_coframe.T

    def shoot(self, aims: Array, taus: Array, tolerance: float, varied: bool = False) -> Traces:
        """With `varied`, the Jacobi fields are the derivatives with respect to the aim."""
        axes = self.start_frame.T
        variations = np.hstack([np.zeros_like(axes), axes]) if varied else None
        start, velocities = self.points.start, aims @ axes
        longest = taus[-1] / 16  # A ray's whole length is no measure of what it passes.
        return trace(
            self.metric, start, velocities, taus, tolerance, variations, longest, _STEP_BUDGET
        )

    def solve(self, aims: Array, tolerance: float, reach: float = np.inf) -> tuple[Array, Array]:
        """The aims (m, n) that Newton's method brings to the end, and the ends that they reach.

        An aim that strays well beyond `reach` is given up.
        """
        shots = self._shots(aims.copy(), tolerance)
        trust = np.full(len(aims), _FIRST_TRUST)
        active = np.isfinite(shots.errors)
        for _ in range(_ITERATIONS):
            (index,) = np.nonzero(active & ~self._hits(shots, tolerance))
            if not len(index):
                break
            size = norm(shots.aims[index], axis=1)
            misses = self.misses(shots.ends[index])
            steps, share = _newton(shots.jacobians[index], misses, trust[index] * size)
            tried = self._shots(_turn_and_stretch(shots.aims[index], steps), tolerance)
            better = tried.errors < shots.errors[index]
            for kept, new in zip(shots, tried):
                kept[index[better]] = new[better]
            grown = np.minimum(2 * trust[index], _GREATEST_TRUST)
            trust[index] = np.where(better, grown, norm(steps, axis=1) / size / 4)
            active[index] = better | (share > _LEAST_SHARE) & (trust[index] > EPSILON)
            active[index] &= size < _STRAY * reach
        hits = self._hits(shots, _ACCEPTED)
        return shots.aims[hits], self.nearest_end(shots.ends[hits])

    def _shots(self, aims: Array, tolerance: float) -> _Shots:
        traces = self.shoot(aims, np.ones(1), tolerance, varied=True)
        with np.errstate(all="ignore"):  # A wild guess may end near the largest float.
            errors = norm(self.misses(traces.ends), axis=1)
            jacobians = self.end_coframe @ traces.fields[:, 0].mT
            sound = (traces.status == Status.OK) & np.isfinite(norm(jacobians, axis=(1, 2)))
        jacobians[~sound] = 0
        return _Shots(aims, traces.ends, jacobians, np.where(sound, errors, np.inf))

    def _hits(self, shots: _Shots, tolerance: float) -> Mask:
        """Rounding the aim, or the end's coordinates, makes a miss that nothing can mend."""
        size = norm(shots.aims, axis=1)
        place = norm(abs(self.end_coframe) @ abs(self.points.end))
        blur = _ROUNDING * (size * norm(shots.jacobians, axis=(1, 2)) + place)
        return shots.errors <= tolerance * size + np.minimum(blur, _WORST_BLUR * size)


def _newton(jacobians: Array, misses: Array, limits: Array) -> tuple[Array, Array]:
    """Newton's steps, cut to `limits` along each singular direction, and the share that is left.

    Near a conjugate point one direction asks for a huge step; the others still get theirs.
    """
    left, gains, right = np.linalg.svd(jacobians)
    whole = -np.einsum("mik,mi->mk", left, misses) / np.maximum(gains, EPSILON)
    cut = np.clip(whole, -limits[:, None], limits[:, None])
    return np.einsum("mk,mki->mi", cut, right), norm(cut, axis=1) / norm(whole, axis=1)


def _turn_and_stretch(aims: Array, steps: Array) -> Array:
    """aims + steps to first order, but with the length changed only by the step's radial part.

    Near an antipode the good aims lie on a sphere, which a straight step would leave at once.
    """
    moved = aims + steps
    length = abs(np.sum(moved * aims, axis=1)) / norm(aims, axis=1)
    return moved * (length / norm(moved, axis=1))[:, None]
