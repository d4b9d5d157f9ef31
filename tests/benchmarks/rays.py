"""Endpoints of many geodesics, by Metriscope and by its peers.

Each `prepare_*` takes a metric and returns a function from initial velocities (m, n) to the points
(m, n) reached from the origin at τ = 1. Compiling happens in `prepare_*` or in the first call. The
peers get the same equations, as expressions with their common parts shared, and one core.
"""

import operator
from collections.abc import Callable

import numpy as np
import sympy

from stages.baseline.rays.tracer import trace
from stages.numerics.compiled import interpreter
from stages.numerics.connection import acceleration_program
from stages.problem.geodesics import Metric

COUNT = 100_000
TOLERANCE = 1e-12

x, y, z = sympy.symbols("x y z", real=True)
_XY, _YZ = sympy.exp(-(z**2)) / 2, x / (4 + x**2)
_MATRICES = {
    "sol": sympy.diag(sympy.exp(2 * z), sympy.exp(-2 * z), 1),
    "full": [
        [2 + sympy.sin(x * y), _XY, 0],
        [_XY, 2 + sympy.cos(y * z), _YZ],
        [0, _YZ, 2 + sympy.tanh(x * z)],
    ],
}
METRICS = {
    name: Metric((x, y, z), sympy.ImmutableMatrix(matrix), (), (None,) * 3)
    for name, matrix in _MATRICES.items()
}

_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
}


def directions(count: int = COUNT) -> np.ndarray:
    normal = np.random.default_rng(0).normal(size=(count, 3))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def reference_ends(metric: Metric, velocities: np.ndarray) -> np.ndarray:
    """Good to rounding: heyoka's Taylor method at its default tolerance, machine precision."""
    return prepare_heyoka(metric, tolerance=0.0)(velocities)


def prepare_ours(metric: Metric, tolerance: float = TOLERANCE) -> Callable:
    return lambda velocities: trace(metric, np.zeros(3), velocities, 1.0, tolerance).ends


def prepare_scipy(metric: Metric, tolerance: float = TOLERANCE) -> Callable:
    """One call of `solve_ivp` for each ray, on a function of Python floats."""
    from scipy.integrate import solve_ivp

    state = (x, y, z, *sympy.symbols("u v w", real=True))
    slope = sympy.lambdify([state], _slope(metric, sympy)(state), "math", cse=True)

    def end(velocity: np.ndarray) -> np.ndarray:
        start = np.concatenate([np.zeros(3), velocity])
        solution = solve_ivp(
            lambda _, y: slope(y.tolist()), (0, 1), start, "DOP853", rtol=tolerance, atol=tolerance
        )
        return solution.y[:3, -1]

    return lambda velocities: np.array([end(velocity) for velocity in velocities])


def prepare_diffrax(metric: Metric, tolerance: float = TOLERANCE, batch: int = 100) -> Callable:
    """Dopri8 under `jit` and `vmap`, in batches that stay in the cache."""
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)
    slope = _slope(metric, jax.numpy)

    def end(velocity: jax.Array) -> jax.Array:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(lambda _, state, __: jax.numpy.stack(slope(state))),
            diffrax.Dopri8(),
            t0=0.0,
            t1=1.0,
            dt0=None,
            y0=jax.numpy.concatenate([jax.numpy.zeros(3), velocity]),
            stepsize_controller=diffrax.PIDController(rtol=tolerance, atol=tolerance),
            adjoint=diffrax.ForwardMode(),
        )
        return solution.ys[0, :3]

    ends = jax.jit(lambda velocities: jax.lax.map(end, velocities, batch_size=batch))
    return lambda velocities: np.asarray(ends(velocities))


def prepare_heyoka(metric: Metric, tolerance: float = TOLERANCE, registers: int = 2) -> Callable:
    """Batch mode. One register's width is fastest on the full metric, and two on Sol."""
    import heyoka

    state, width = heyoka.make_vars(*"xyzuvw"), registers * heyoka.recommended_simd_size()
    system = list(zip(state, _slope(metric, heyoka)(state)))
    solver = heyoka.taylor_adaptive_batch(system, np.zeros((6, width)), tol=tolerance)

    def ends(velocities: np.ndarray) -> np.ndarray:
        starts = np.pad(velocities, ((0, -len(velocities) % width), (3, 0)))
        batches = starts.reshape(-1, width, 6).swapaxes(1, 2).copy()
        current = solver.state
        for batch in batches:
            solver.set_time(0.0)
            current[:] = batch
            solver.propagate_until(1.0)
            batch[:] = current
        return batches.swapaxes(1, 2).reshape(-1, 6)[: len(velocities), :3]

    return ends


def _slope(metric: Metric, library: object) -> Callable:
    """(x, v) to (v, ẍ), in the library's own types."""
    accelerate = interpreter(
        acceleration_program(metric),
        lambda name: _OPERATORS.get(name) or getattr(library, name),
        float,
    )
    return lambda state: [*state[3:], *accelerate(*state)]
