"""The geodesics between two points, sought from many first guesses and across periods."""

from itertools import product

import numpy as np
import sympy
from numpy.linalg import norm
from scipy.integrate import quad
from scipy.spatial import KDTree

from stages.baseline.rays.results import Connections
from stages.baseline.rays.shooting import Shooting
from stages.baseline.rays.vectors import definite, speeds, squared_norms
from stages.numerics.compiled import compile_formulas
from stages.numerics.features import partition
from stages.problem.arrays import Array, Mask
from stages.problem.geodesics import Metric, TwoPoints

_SEARCH = 1e-10  # The tolerance while seeking; only the aims that are kept get the full one.
_SAME_AIM = 1e-5  # Relative. Near a conjugate point the search fixes an aim no better.
_TIE = 1e-11  # Relative: lengths that differ only by the solver's error.
_MOST_LISTED = 12

# From a short piece of the chord, Newton's method drags the end along the rest of it.
_CHORD_SHARES = 4.0 ** -np.arange(10)
_MOST_CHORDS = 27  # One period either way in three coordinates.
_CHORD_CHECKS, _CHORD_CELLS = 1025, 256  # Even samples, and halvings toward narrow features.
# Fans reach this far, in lengths of the best path known: one for a shorter path, one for others.
_REACHES = (1.05, 3.0)
_FAN_RAYS_2D, _FAN_RAYS, _FAN_SAMPLES, _FAN_TOLERANCE = 256, 4096, 48, 1e-6
_FAN_GUESSES = 128  # Of each of the two sorts.


def connect(metric: Metric, points: TwoPoints, tolerance: float) -> Connections:
    """In an indefinite metric, "shortest" means the least velocity in an orthonormal frame."""
    shooting = Shooting(metric, points)
    ends = _images(shooting)
    chords = np.linalg.solve(shooting.start_frame, (ends - points.start).T).T
    if not chords[0].any():
        return Connections(np.zeros_like(ends[:1]), ends[:1], np.zeros(1), 0.0)
    chord_length = _chord_length(metric, points.start, ends[0])
    guesses = np.concatenate([share * chords for share in _CHORD_SHARES])
    aims = shooting.solve(guesses, _SEARCH)[0]
    for reach in _REACHES:
        best = norm(aims, axis=1).min(initial=chord_length)
        if best == np.inf:
            best = max(norm(chords[0]), norm(shooting.misses(points.start)))
        guesses = _fan_guesses(shooting, reach * best)
        aims = np.concatenate([aims, shooting.solve(guesses, _SEARCH, reach * best)[0]])
    aims, ends = shooting.solve(aims[_distinct(aims, 2 * _MOST_LISTED)], tolerance)
    kept = _distinct(aims, _MOST_LISTED)
    aims, ends = aims[kept], ends[kept]
    # Among equals, the one that arrives at the coordinates given comes first.
    shortest = tied(norm(aims, axis=1))
    order = np.argsort(~shortest | (ends != points.end).any(axis=1), kind="stable")
    velocities = aims[order] @ shooting.start_frame.T
    lengths = speeds(metric, points.start, velocities)
    return Connections(velocities, ends[order], lengths, chord_length)


def tied(lengths: Array) -> Mask:
    """Which lengths equal the first."""
    return abs(lengths - lengths[:1]) <= _TIE * lengths[:1]


def _images(shooting: Shooting) -> Array:
    """The end and its neighbours across the periods, the nearest to the start first."""
    turns = product(*[(0, -1, 1) if period else (0,) for period in shooting.periods])
    fewest = sorted(turns, key=np.count_nonzero)[:_MOST_CHORDS]
    return shooting.nearest_end(shooting.points.start) + np.array(fewest) * shooting.periods


def _chord_length(metric: Metric, start: Array, end: Array) -> float:
    """An upper bound on the distance; infinite unless the chord stays where g is definite."""
    chord, share = end - start, sympy.Dummy(real=True)
    line = {x: a + b * share for x, a, b in zip(metric.coordinates, start.tolist(), chord.tolist())}
    formulas = [
        formula.xreplace(line) for formula in dict.fromkeys([*metric.matrix, *metric.domain])
    ]
    cells = partition([share], formulas, np.zeros(1), np.ones(1), budget=_CHORD_CELLS)
    if cells.unresolved.any():
        return np.inf
    knots = np.unique(cells.lower)
    shares = np.concatenate([np.linspace(0, 1, _CHORD_CHECKS), knots, cells.centers[:, 0]])
    points = start + shares[:, None] * chord
    inside = (compile_formulas(metric.coordinates, metric.domain)(points) > 0).all()
    norms = squared_norms(metric, points, chord)[0]
    if not (inside and np.isfinite(norms).all() and definite(metric, points).all()):
        return np.inf

    def speed(t: float) -> float:
        return float(np.sqrt(abs(squared_norms(metric, start + t * chord, chord)[0])))

    length, error, _, *trouble = quad(
        speed,
        0,
        1,
        epsabs=0,
        epsrel=1e-6,
        full_output=True,
        points=knots[1:],
        limit=len(knots) + _CHORD_CELLS,
    )
    return length + error if np.isfinite(length) and not trouble else np.inf


def _fan_guesses(shooting: Shooting, reach: float) -> Array:
    """Aims at which a fan of rays passes the end: the nearest passes, and each local best."""
    directions = _directions(shooting.metric.dimension)
    lengths = np.linspace(0, reach, _FAN_SAMPLES + 1)[1:]
    traces = shooting.shoot(directions, lengths, _FAN_TOLERANCE)
    with np.errstate(over="ignore"):
        misses = norm(shooting.misses(traces.points), axis=-1)
    misses[traces.taus < lengths] = np.inf
    padded = np.pad(misses, ((0, 0), (1, 1)), constant_values=np.inf)
    passes = np.isfinite(misses) & (misses <= np.minimum(padded[:, :-2], padded[:, 2:]))
    neighbours = KDTree(directions).query(directions, 2 * directions.shape[1] - 1)[1]
    basins = passes & (misses <= misses[neighbours].min(axis=1))
    guesses = []
    for chosen in (basins, passes & ~basins):
        ray, sample = np.nonzero(chosen)
        best = np.argsort(misses[chosen], kind="stable")[:_FAN_GUESSES]
        guesses.append(directions[ray[best]] * lengths[sample[best], None])
    return np.concatenate(guesses)


def _directions(dimension: int) -> Array:
    if dimension == 2:
        angles = 2 * np.pi * (np.arange(_FAN_RAYS_2D) + 0.5) / _FAN_RAYS_2D
        return np.column_stack([np.cos(angles), np.sin(angles)])
    normal = np.random.default_rng(0).normal(size=(_FAN_RAYS, dimension))
    return normal / norm(normal, axis=1, keepdims=True)


def _distinct(aims: Array, most: int) -> list[int]:
    """The indices of different aims, the shortest first."""
    kept: list[int] = []
    for index in np.argsort(norm(aims, axis=1), kind="stable"):
        gaps = norm(aims[kept] - aims[index], axis=1)
        if len(kept) < most and (gaps > _SAME_AIM * norm(aims[index])).all():
            kept.append(index)
    return kept
