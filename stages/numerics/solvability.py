"""Proofs that no graph attains a problem's data, which need no solver and work in any dimension.

Each test is a necessary condition, so None does not promise a solution.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sympy
from scipy.optimize import minimize

from stages.numerics.compiled import compile_formulas
from stages.numerics.features import Partition
from stages.numerics.quadrature import domain_quadrature
from stages.numerics.regions import (
    Region,
    RoundedBox,
    cell_partition,
    describe,
    perimeter,
    point_text,
    region_quadrature,
    unsampled_load,
)
from stages.numerics.sampling import face_points, interior_points
from stages.problem.arrays import Array
from stages.problem.domains import INNER, OUTER, Ball, Box, Domain, Face
from stages.problem.surfaces import SurfaceProblem

Function = Callable[[Array], np.ndarray]
Family = Callable[[Array], Region]
"""Regions inside the domain, by unconstrained parameters of order one."""

_SCAN_POINTS = 2**14
_SEARCH_POINTS = 2**9
# The search may have fitted the errors of its small rule, so its find is measured again by these.
_CHECK_POINTS = (2**13, 2**14, 2**15, 2**16)
_SEARCH_STEPS = 25
_HALVINGS = 2048  # The feature finder's budget: enough to put some cells on every feature.
# Searches start around this many points where the source is large, at these shares of the domain.
_STARTS = 12
_SIZES = 0.5 ** np.arange(1, 13)
# A condition must fail by more than this share: at equality there may be a graph, a hemisphere say.
_MARGIN = 1e-7


def obstruction(problem: SurfaceProblem) -> str | None:
    """Why no graph attains the data, as a sentence; None if no test shows that."""
    if problem.density.ambient.has(problem.density.height):
        return None  # A surface could rise to where the metric is kinder, so neither test holds.
    with np.errstate(all="ignore"):
        return _overloaded_region(problem) or _rings_too_far_apart(problem)


def _overloaded_region(problem: SurfaceProblem) -> str | None:
    """Giusti's condition: flux is below 1, so |∫ f| over a region is below its perimeter."""
    if problem.source.is_zero:
        return None
    domain, density, d = problem.domain, problem.density, problem.dimension
    formula = problem.source * density.volume
    load = compile_formulas(problem.coordinates, formula)
    cells = cell_partition(domain, (), problem.coordinates, [formula], _HALVINGS)
    form = compile_formulas(problem.coordinates, density.form[:d, :d])
    # No wall has a larger area in the metric, for each unit of its area in the coordinates.
    entries = list(dict.fromkeys(density.form[:d, :d]))
    widest, _ = _supremum(lambda x: np.linalg.eigvalsh(form(x))[:, -1], problem, entries)
    stretch = np.sqrt(widest)

    def ratio(region: Region, budget: int = _SEARCH_POINTS) -> float:
        points, weights = region_quadrature(region, budget)
        value = abs(weights @ load(points)) / (stretch * perimeter(region))
        return float(value) if np.isfinite(value) else 0.0

    def improved(family: Family, start: Array) -> Region:
        options = {"maxiter": _SEARCH_STEPS, "eps": 1e-6}
        found = minimize(lambda p: -ratio(family(p)), start, method="L-BFGS-B", options=options)
        return family(found.x)

    for starts in _starts(domain, load, cells):
        region = improved(*max(starts, key=lambda start: ratio(start[0](start[1]))))
        if ratio(region) <= 1:
            continue
        checks = [ratio(region, budget) for budget in _CHECK_POINTS]
        doubt = unsampled_load(region, cells, _CHECK_POINTS[-1]) / (stretch * perimeter(region))
        if checks[-1] - 2 * np.ptp(checks) - doubt > 1 + _MARGIN:
            return (
                f"No surface carries this source: over {describe(region)}, its integral is "
                f"{checks[-1]:.4g} times the perimeter, and a graph bears less than the perimeter."
            )
    return None


def _starts(
    domain: Domain, load: Function, cells: Partition
) -> Iterator[list[tuple[Family, Array]]]:
    """Groups of first guesses, of each of which the best is improved: the whole, then the peaks."""
    d = domain.dimension
    family = partial(_rounded_box, domain) if isinstance(domain, Box) else partial(_ball, domain)
    still = np.zeros(2 * d + 1 if isinstance(domain, Box) else d + 1)
    if isinstance(domain, Box):
        yield [(partial(family, (domain.lower + domain.upper) / 2, 1.0), still)]
    else:
        pairs = [(inner, outer) for outer in np.linspace(0.1, 1, 10) for inner in (0, 0.5, 0.8)]
        yield [(partial(_shell, domain), np.array(pair)) for pair in pairs]
    points = interior_points(domain, _SCAN_POINTS, 0)
    for signed in (load, lambda x: -load(x)):
        mass = np.cumsum(np.nan_to_num(signed(points), posinf=0).clip(min=0))
        if mass[-1] > 0:
            typical = points[np.searchsorted(mass, mass[-1] * (np.arange(_STARTS) + 0.5) / _STARTS)]
            centers = [points[np.nan_to_num(signed(points)).argmax()], *typical]
            yield [(partial(family, center, size), still) for center in centers for size in _SIZES]
    # A load f that is w wide is f w times its perimeter or so, however narrow it is.
    sides = (cells.upper - cells.lower) / (domain.upper - domain.lower)
    strengths = np.nan_to_num(np.abs(load(cells.centers))) * sides.min(axis=1)
    if len(sides) > 1:
        yield [
            (partial(family, cells.centers[index], size * factor), still)
            for index in np.argsort(strengths)[-_STARTS:]
            for size in ([sides[index]] if isinstance(domain, Box) else []) + [sides[index].min()]
            for factor in (1 / 2, 1, 2)
        ]


def _rounded_box(box: Box, center: Array, size: float | Array, parameters: Array) -> Region:
    shift, growth, (rounding,) = np.split(parameters, [box.dimension, 2 * box.dimension])
    reach = size * (box.upper - box.lower)
    center = np.clip(center + reach * shift, box.lower, box.upper)
    lower = np.maximum(center - reach * np.exp(growth), box.lower)
    upper = np.minimum(center + reach * np.exp(growth), box.upper)
    half = (upper - lower) / 2
    radius = half.min() * (1 + np.tanh(rounding)) / 2
    return RoundedBox(lower + half, half - radius, radius)


def _ball(ball: Ball, center: Array, size: float, parameters: Array) -> Region:
    radius = size * ball.radius * np.exp(parameters[-1])
    radius = min(radius, (ball.radius - ball.inner_radius) / (2 if ball.inner_radius else 1))
    nearest = ball.inner_radius + radius if ball.inner_radius else 0.0
    moved = center + size * ball.radius * parameters[:-1]
    return Ball(_at_radii(ball, moved, nearest, ball.radius - radius), radius)


def _shell(ball: Ball, parameters: Array) -> Region:
    inner, outer = np.clip(parameters, 0, 1)
    thickness = outer * (ball.radius - ball.inner_radius)
    return Ball(ball.center, ball.inner_radius + thickness, ball.inner_radius + inner * thickness)


def _rings_too_far_apart(problem: SurfaceProblem) -> str | None:
    """Finn's bound: no graph falls further than the round one that starts vertically."""
    ball, d = problem.domain, problem.dimension
    if not (isinstance(ball, Ball) and ball.inner_radius):
        return None
    if problem.density.ambient != sympy.ImmutableMatrix.eye(d + 1):
        return None
    heights = [problem.boundary.formula_on((face,)) for face in (INNER, OUTER)]
    formulas = sympy.Matrix([*heights, problem.source])
    for sign, side in ((1, "above"), (-1, "below")):
        inner, outer, source = (compile_formulas(problem.coordinates, f) for f in sign * formulas)
        highest, place = _supremum(inner, problem, heights[:1], INNER)
        height = highest - _supremum(outer, problem, heights[1:], OUTER)[0]
        fall = _longest_fall(ball, _supremum(source, problem, [problem.source])[0])
        if height > fall + _MARGIN * abs(fall):
            return (
                f"No graph attains the boundary data: at {point_text(place)} the inner boundary is "
                f"{height:.6g} {side} all of the outer one; the most is {fall:.6g} {side}."
            )
    return None


def _longest_fall(ball: Ball, source: float) -> float:
    """Of the round surface with this constant source; NaN if it isn't a graph over the shell."""
    d, inner = ball.dimension, ball.inner_radius
    logarithms = Box(np.zeros(1), np.log([ball.radius / inner]))
    nodes, weights = domain_quadrature(logarithms, 256)
    r = inner * np.exp(nodes[:, 0])
    flux = (inner ** (d - 1) + source * (r**d - inner**d) / d) / r ** (d - 1)
    return float(weights @ (r * flux / np.sqrt(1 - flux**2)))


def _supremum(
    function: Function,
    problem: SurfaceProblem,
    formulas: list[sympy.Expr],
    face: Face | None = None,
) -> tuple[float, Array]:
    """The largest value in the domain, or on a face of a ball, and its place.

    The function has the features of the `formulas`.
    """
    domain = problem.domain

    def confined(points: Array) -> Array:
        if isinstance(domain, Box):
            return np.clip(points, domain.lower, domain.upper)
        return _at_radii(domain, points, domain.wall(face or INNER), domain.wall(face or OUTER))

    cells = cell_partition(
        domain, (face,) if face else (), problem.coordinates, formulas, _HALVINGS
    )
    if face is None:
        points = interior_points(domain, _SCAN_POINTS, 0)
    else:
        points = face_points(domain, face, _SCAN_POINTS, 0)
    reaches = np.vstack(
        [np.broadcast_to(domain.upper - domain.lower, points.shape), cells.upper - cells.lower]
    )
    points = np.vstack([points, confined(cells.centers)])
    values = np.nan_to_num(function(points), nan=-np.inf)
    start, reach, scale = (
        points[values.argmax()],
        reaches[values.argmax()],
        abs(values.max()) or 1.0,
    )

    def place(shift: Array) -> Array:
        return confined(start + shift * reach / 100)

    found = minimize(
        lambda shift: -np.arcsinh(function(place(shift)[None])[0] / scale),
        np.zeros(domain.dimension),
        method="L-BFGS-B",
        options={"gtol": 1e-10, "ftol": 1e-14, "maxiter": 4 * _SEARCH_STEPS},
    )
    polished = function(place(found.x)[None])[0]
    return (float(polished), place(found.x)) if polished > values.max() else (values.max(), start)


def _at_radii(ball: Ball, points: Array, nearest: float, farthest: float) -> Array:
    """The closest points (…, d) whose distances from the centre are within the bounds."""
    offsets = points - ball.center
    distances = np.linalg.norm(offsets, axis=-1, keepdims=True)
    directions = np.where(distances, offsets / distances, np.eye(ball.dimension)[0])
    return ball.center + directions * distances.clip(nearest, farthest)
