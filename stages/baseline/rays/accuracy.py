"""Rays with their errors, from replicas that are traced beside them.

A replica starts a few units in the last place away, and takes shorter steps. So some
replica differs from its ray by as much as the rounding of the data, the rounding on the way and the
steps' errors have moved the ray, however these grow. Where they have grown until only three digits
of the velocity are left, the ray is cut short as unresolved.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from stages.baseline.rays.limits import limit_states
from stages.baseline.rays.results import Status, Traces
from stages.baseline.rays.tracer import STEP_BUDGET, survey_states, trace
from stages.baseline.rays.vectors import squared_norms
from stages.numerics.stopping import EPSILON
from stages.problem.arrays import Array, Indices, Mask
from stages.problem.geodesics import Metric

_PACES = (0.6, 0.8)  # The replicas' steps over the ray's: a sixtieth to a sixth of its error.
_ULPS = 4  # The most by which a replica's initial values are moved.
_SAFETY = 8  # Over the number of pairs: a few replicas may all happen to err as their ray does.
_CHECKS = 8  # The values of τ at which they are compared.
# Up to this relative difference errors grow linearly, so the replicas still measure them.
_LOST = 1e-3
# A lost ray is tried again up to this share of the τ at which it was found to be lost.
RETREAT, _MOST_RETREATS = 15 / 16, 40
_BLURS = 64  # A replica may also be early or late by this many roundings of the start.
# A ray may start on a jump, or run along a kink. A replica that was moved off it stops within this
# share of τ, or takes this many times the ray's steps.
_AT_ONCE, _MOST_STEPS = 1e-6, 16


@dataclass(frozen=True)
class Checked:
    """m rays: their `traces`, at even steps of τ up to each one's stop, and their errors.

    `ends` and `end_velocities` (m, n) are the limits at the stop. A coordinate that has no limit
    keeps its last value and has an infinite error in `end_errors`; such a velocity is NaN.
    `error_estimate` (m,) is the RMS error along each ray, as a share of its widest range.
    """

    traces: Traces
    ends: Array
    end_velocities: Array
    end_errors: Array
    tau_errors: Array
    error_estimate: Array


@dataclass(frozen=True)
class Checker:
    """A ray has `intervals` + 1 samples and twice `pairs` replicas. `tolerance` is for a step."""

    metric: Metric
    tolerance: float
    intervals: int
    pairs: int
    budget: int = STEP_BUDGET

    def follow(self, starts: Array, velocities: Array, tau: float) -> Checked:
        """The rays from `starts` with `velocities`, both (m, n), as far as each can be trusted."""
        checked, lost_at = self._compare(starts, velocities, np.full(len(starts), tau))
        rows = np.arange(len(starts))
        for retreats_left in reversed(range(_MOST_RETREATS)):
            rows, lost_at = rows[lost_at > 0], lost_at[lost_at > 0]
            if not len(rows):
                break
            goals = RETREAT * lost_at * bool(retreats_left)
            shorter, lost_at = self._compare(starts[rows], velocities[rows], goals)
            shorter.traces.status[shorter.traces.status == Status.OK] = Status.UNRESOLVED
            _overwrite(checked, rows, shorter)
        return checked

    def _compare(self, starts: Array, velocities: Array, goals: Array) -> tuple[Checked, Array]:
        """The rays up to their `goals`, and the τ at which each is found lost, or 0."""
        rays = self._sample(starts, velocities, goals)
        stopped, safety = _blocked(rays.status), _SAFETY / self.pairs
        columns = np.linspace(0, self.intervals, _CHECKS + 1).round().astype(int)
        taus, points, motions = (
            part[:, columns] for part in (rays.taus, rays.points, rays.velocities)
        )
        seen = survey_states(self.metric, points, motions)
        weights, slack = np.stack(seen.weights, axis=-1), _LOST * taus + _BLURS * seen.blur[:, :1]
        targets = taus.copy()  # A replica may go on past its ray's stop, until it is surely lost.
        targets[stopped, -1] = np.fmin(goals, rays.reached + 2 * slack[:, -1])[stopped]
        copies = self._replicas(starts, velocities, targets, rays)
        delays, shifts, turns = (
            abs(a - b).max(axis=0) for a, b in zip(copies, (taus, points, motions))
        )

        turned = np.sum(weights * turns**2, axis=-1) > _LOST**2
        turned[stopped, -1], shifts[stopped, -1] = False, 0  # There they may diverge.
        lost = turned | (delays > slack)
        lost_at = np.where(lost.any(axis=1), taus[np.arange(len(taus)), lost.argmax(axis=1)], 0)

        ends, end_velocities = rays.ends.copy(), rays.velocities[:, -1].copy()
        end_errors, tau_errors = safety * shifts[:, -1], safety * delays[:, -1]
        if len(rows := np.flatnonzero(stopped & (lost_at == 0))):
            times, places, rates = (
                np.concatenate([own[None, rows, -2:], copy[:, rows, -2:]])
                for own, copy in zip((taus, points, motions), copies)
            )
            limits = limit_states(self.metric, times, places, rates, self.tolerance, self.budget)
            ends[rows], end_velocities[rows] = limits.points[0], limits.velocities[0]
            apart = abs(limits.points - limits.points[0]).max(axis=0)
            end_errors[rows] = limits.errors[0] + safety * apart
            tau_errors[rows] += limits.remaining[0]
        weights[stopped, -1], points[stopped, -1] = weights[stopped, -2], points[stopped, -2]
        # Digits that cancel in the metric's formula may be lost alike by every replica.
        cancelled = 2 * seen.cancellation[:, :-1].mean(axis=1)
        end_errors += cancelled[:, None] * np.ptp(points, axis=1)
        end_errors = _in_every_direction(end_errors, weights) + EPSILON * abs(ends)
        extent = np.ptp(points, axis=1).max(axis=1)
        estimate = np.sqrt(np.mean(shifts**2, axis=(1, 2))) / np.where(extent > 0, extent, 1)
        checked = Checked(rays, ends, end_velocities, end_errors, tau_errors, estimate + cancelled)
        return checked, lost_at

    def _sample(self, starts: Array, velocities: Array, goals: Array) -> Traces:
        """A ray that stops is traced a second time, to spread its samples over what it reaches."""

        def run(rows: Any, taus: Array) -> Traces:
            rays = starts[rows], velocities[rows]
            return trace(self.metric, *rays, taus, self.tolerance, budget=self.budget)

        shares = np.linspace(0, 1, self.intervals + 1)
        rays = run(slice(None), np.outer(goals, shares))
        if len(rows := np.flatnonzero(rays.status)):
            taus, blocked = np.outer(rays.reached[rows], shares), _blocked(rays.status[rows])
            taus[blocked, -1] = goals[rows[blocked]]
            again = run(rows, taus)
            again.status[~blocked] = Status.UNRESOLVED
            _overwrite(rays, rows, again)
        return rays

    def _replicas(self, starts: Array, velocities: Array, taus: Array, rays: Traces) -> list[Array]:
        """Their τ, points and velocities at `taus` (m, k), with a first axis for the replica."""
        (m, n), count = starts.shape, 2 * self.pairs
        generator = np.random.default_rng(0)
        moves = generator.uniform(1, _ULPS, (self.pairs, 2, n))
        moves *= generator.choice([-EPSILON, EPSILON], moves.shape)
        replica, ray = np.divmod(np.arange(count * m), m)
        moves, paces = (
            np.concatenate([moves, -moves])[replica],
            np.linspace(*_PACES, count)[replica],
        )
        budget = _MOST_STEPS * int(rays.steps.max())

        def run(rows: Any, factors: Array) -> Traces:
            own = ray[rows]
            initial = starts[own] * factors[:, 0], velocities[own] * factors[:, 1]
            limits = rays.taus[own, 1], budget, paces[rows]
            return trace(self.metric, *initial, taus[own], self.tolerance, None, *limits)

        traces = run(slice(None), 1 + moves)
        derailed = (traces.reached < _AT_ONCE * rays.reached[ray]) | (traces.steps > budget)
        if len(rows := np.flatnonzero(derailed)):
            _overwrite(traces, rows, run(rows, np.ones((1, 2, n))))
        parts = traces.taus, traces.points, traces.velocities
        return [part.reshape(count, m, *part.shape[1:]) for part in parts]


@np.errstate(all="ignore")
def _in_every_direction(errors: Array, weights: Array) -> Array:
    """Each coordinate's error (m, n), raised to the longest of them as the metric measures it.

    The replicas share the rounding of the formula's constants. That moves a ray about as far as
    other rounding does, but perhaps in another direction. `weights` (m, k, n) are the metric's
    along the ray. Those that ask least are used, as a space may stretch one way without bound.
    """
    units = np.sqrt(weights)
    lengths = np.where(np.isfinite(errors), errors, 0)[:, None] * units
    floors = np.fmin.reduce(lengths.max(axis=2, keepdims=True) / units, axis=1)
    return np.where(np.isfinite(floors), np.maximum(errors, floors), errors)


def _blocked(status: Indices) -> Mask:
    """Whether the metric or its domain, and not the tracer, has stopped each ray."""
    return np.isin(status, (Status.LEFT_DOMAIN, Status.SINGULAR))


def _overwrite(whole: Any, rows: Indices, part: Any) -> None:
    """Put the rays of `part` in these rows of `whole`; both are dataclasses of arrays."""
    if not is_dataclass(whole):
        whole[rows] = part
        return
    for field in fields(whole):
        _overwrite(getattr(whole, field.name), rows, getattr(part, field.name))


def norm_drift(metric: Metric, points: Array, velocities: Array) -> Array:
    """The greatest change of g(v, v) along curves (…, k, n), as a share of its terms' sizes.

    That stays meaningful for a light ray, whose g(v, v) is zero.
    """
    norms, sizes = squared_norms(metric, points, velocities)
    sizes = np.maximum(sizes, sizes[..., :1])
    return np.nanmax(abs(norms - norms[..., :1]) / np.where(sizes > 0, sizes, 1.0), axis=-1)
