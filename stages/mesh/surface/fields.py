"""The point arrays of every mesh of a surface."""

from collections.abc import Callable, Sequence

import numpy as np

from stages.mesh.grids import grid_points
from stages.mesh.surface.results import Delivery
from stages.numerics.compiled import compile_formulas
from stages.problem.arrays import Array
from stages.problem.domains import contains


def fields_at(delivery: Delivery, points: Array) -> dict[str, Array]:
    """At points (m, d) of the domain."""
    return _fields(delivery, points, delivery.baseline(points) if delivery.baseline else None)


def fields_on_grid(delivery: Delivery, axes: Sequence[Array]) -> dict[str, Array]:
    """At the points of the tensor grid of `axes`, in C order, with NaN outside the domain."""
    points = grid_points(axes)
    inside = contains(delivery.problem.domain, points)
    baseline = delivery.baseline.on_grid(axes).ravel()[inside] if delivery.baseline else None
    fields = {}
    for name, values in _fields(delivery, points[inside], baseline).items():
        fields[name] = np.full(inside.shape, np.nan)
        fields[name][inside] = values
    return fields


def extension(delivery: Delivery) -> Callable[[Array], Array] | None:
    """The boundary formula g as a function inside too, if the data is one formula."""
    g = delivery.problem.boundary.everywhere
    if g is None:
        return None
    evaluate = compile_formulas(delivery.problem.coordinates, g)
    return lambda points: np.nan_to_num(evaluate(points), nan=np.nan, posinf=np.nan, neginf=np.nan)


def _fields(delivery: Delivery, points: Array, baseline: Array | None) -> dict[str, Array]:
    problem, network = delivery.problem, delivery.network
    fields = {} if baseline is None else {"u_baseline": baseline}
    if network:
        fields["u_pinn"] = network(points)
        fields["residual"] = network.residual(problem, points)
        truth = None if delivery.why_unmeasured(network) else baseline
        if exact := delivery.exact_heights:
            truth = exact(points)
        if truth is not None:
            fields["pinn_error"] = np.abs(fields["u_pinn"] - truth)
    u = delivery.corrected(points, fields[f"u_{delivery.method}"])
    if g := extension(delivery):
        fields["signed_deviation"] = u - g(points)
        fields["displacement"] = np.abs(fields["signed_deviation"])
    return {"u": u, **fields}
