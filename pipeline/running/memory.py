"""The memory that training needs, worked out before it starts.

Only layers and counts of points that a study sets can make it large. Sizes below are counts of
doubles. tests/pipeline/test_memory.py measures real peaks against them.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from pipeline.plan import Job
from stages.pinn.network import parameter_count
from stages.problem.domains import Box
from stages.problem.errors import InputError
from stages.problem.fitting import GeodesicFit, SurfaceFit
from stages.problem.surfaces import SurfaceProblem
from stages.problem.training import Training

_ALWAYS_THERE = 10**9  # Bytes. Less than this fits anywhere, and so needs no look at the machine.
_USABLE_SHARE = 0.8  # The rest is for the system, the libraries and the other jobs.
_SIZE_SETTINGS = ("widths", "interior_points", "boundary_points")

_COPIES_OF_WEIGHTS = 16  # Gradients, Adam's or SOAP's moments, the best state, the artifact.
_LBFGS_HISTORY = 100  # torch's default. Each entry is two vectors.
# Levenberg–Marquardt holds the Jacobian, its damped copy and that copy's QR factors; and four
# square matrices of its shorter side.
_JACOBIANS, _SQUARES = 3, 4
# What differentiation keeps for each point and hidden unit: where the equation is imposed, and more
# for each dimension; where only the value is; and where a geodesic's features are tabulated.
_AT_A_RESIDUAL, _A_DIMENSION, _AT_A_VALUE, _AT_A_FEATURE = 20, 2, 4, 20

# The largest that the solvers choose for themselves, in stages/pinn/.
_CURVE_WIDTHS, _CURVE_POINTS = (64,), 56
_SURFACE_WIDTHS, _WIDENED_UNITS = (26, 26, 26), 2000
_JACOBIAN_ENTRIES, _FEWEST_POINTS, _FIT_ROWS = 8_000_000, 384, 256
_POINTS_AN_EDGE, _MOST_EDGE_POINTS = 200, 40_000


def training_bytes(job: Job) -> int:
    """The most that the job should need at once; 0 if it trains nothing."""
    return _need(job, job.inputs["training"]) if "training" in job.inputs else 0


def require_memory(job: Job, memory: Callable[[], float]) -> None:
    """Refuse a job that can't fit in `memory`, naming the setting that costs the most."""
    need = training_bytes(job)
    if need <= _ALWAYS_THERE or need <= (usable := _USABLE_SHARE * memory()):
        return
    training = job.inputs["training"]
    key = min(_SIZE_SETTINGS, key=lambda name: _need(job, replace(training, **{name: None})))
    advice = "use narrower or fewer layers" if key == "widths" else "use fewer points"
    if (by_adam := _need(job, replace(training, optimizers=("adam",)))) <= usable:
        advice += f', or pinn.optimizer = "adam", which needs {_in_gigabytes(by_adam)}'
    raise InputError(
        f"pinn.{key}",
        f"training by {' and '.join(training.optimizers)} would need about {_in_gigabytes(need)} "
        f"of memory, and only {_in_gigabytes(usable)} can be used: {advice}",
    )


class MemoryGate:
    """Lets large jobs run side by side only as far as they fit together."""

    def __init__(self, memory: Callable[[], float]) -> None:
        self._memory = memory
        self._taken = 0
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, need: int) -> AsyncIterator[None]:
        need = need if need > _ALWAYS_THERE else 0
        while need and self._taken and self._taken + need > _USABLE_SHARE * self._memory():
            self._freed.clear()
            await self._freed.wait()
        self._taken += need
        try:
            yield
        finally:
            self._taken -= need
            self._freed.set()


def _need(job: Job, training: Training) -> int:
    posed = job.inputs.get("fit") or job.inputs["problem"]
    if isinstance(posed, SurfaceFit):
        return 8 * _for_surface(training, posed.problem, _FIT_ROWS)
    if isinstance(posed, SurfaceProblem):
        return 8 * _for_surface(training, posed, 0)
    if isinstance(posed, GeodesicFit):  # Its curves are always trained window by window.
        windowed = replace(training, optimizers=("lm",), plain=False)
        return 8 * _for_curve(windowed, posed.metric.dimension)
    return 8 * _for_curve(training, job.inputs["metric"].dimension)


def _for_surface(training: Training, problem: SurfaceProblem, observations: int) -> int:
    d, widths = problem.dimension, training.widths or _SURFACE_WIDTHS
    weights = parameter_count((2 * d, *widths, 1))
    columns = weights if training.widths else max(weights, _WIDENED_UNITS)
    chosen = min(2 * columns, max(_JACOBIAN_ENTRIES // columns, _FEWEST_POINTS))
    edges = d * 2 ** (d - 1) if isinstance(problem.domain, Box) else len(problem.domain.faces)
    on_edges = min(_POINTS_AN_EDGE * edges, _MOST_EDGE_POINTS)
    interior = training.interior_points or chosen
    values = (training.boundary_points or (on_edges if training.plain else chosen)) + observations
    passes = sum(widths) * ((_AT_A_RESIDUAL + _A_DIMENSION * d) * interior + _AT_A_VALUE * values)
    inputs = 2 * d * (d * interior + values)
    return inputs + passes + _optimisers(training, weights, interior + values, columns)


def _for_curve(training: Training, n: int) -> int:
    """A last "lm" trains only output layers on fixed features; the rest train every weight."""
    widths, points = training.widths or _CURVE_WIDTHS, training.interior_points or _CURVE_POINTS
    weights, units = parameter_count((1, *widths, n)), points * sum(widths)
    windowed = training.optimizers[-1] == "lm" and not training.plain
    on_whole = training.optimizers[:-1] if windowed else training.optimizers
    needs = []
    if windowed:
        features = min(widths[-1] + 1, _CURVE_POINTS)
        output_layer = _least_squares(n * points, n * features)
        needs.append(_COPIES_OF_WEIGHTS * weights + _AT_A_FEATURE * units + output_layer)
    if on_whole:
        optimisers = _optimisers(
            replace(training, optimizers=on_whole), weights, n * points, weights
        )
        needs.append((_AT_A_RESIDUAL + _A_DIMENSION) * units + optimisers)
    return max(needs)


def _optimisers(training: Training, weights: int, rows: int, columns: int) -> int:
    """They run in turn, so the largest counts. `rows` and `columns` are the Jacobian's."""
    history = min(training.steps or _LBFGS_HISTORY, _LBFGS_HISTORY)
    own = {"lm": _least_squares(rows, columns), "lbfgs": 2 * history * weights, "adam": 0}
    return _COPIES_OF_WEIGHTS * weights + max(own[name] for name in training.optimizers)


def _least_squares(rows: int, columns: int) -> int:
    return _JACOBIANS * rows * columns + _SQUARES * min(rows, columns) ** 2


def _in_gigabytes(count: float) -> str:
    return f"{count / 1e9:,.0f} GB" if count >= 1e10 else f"{count / 1e9:.1f} GB"
