"""Whether a metric is flat, Ricci-flat or Einstein.

An identity is disproved by one point at which interval arithmetic excludes zero. One that survives
every point is proved by exact algebra if that can see it, and otherwise stands by sampling.
"""

from collections.abc import Iterable

import sympy

from stages.geometry.algebra.exact import Exact
from stages.geometry.algebra.polynomials import OverBudget
from stages.geometry.derivatives import kinks
from stages.geometry.intervals import may_be_zero
from stages.geometry.probing import sampled_tensors
from stages.geometry.results import Verdicts
from stages.geometry.tensors import Tensors
from stages.problem.geodesics import Metric

# Each implies those after it: the tensor that vanishes, and what the metric is then called.
_CLAIMS = {"riemann_lowered": "flat", "ricci": "Ricci-flat", "traceless_ricci": "Einstein"}


def verdicts(metric: Metric) -> Verdicts:
    """The metric has its parameters' values in it. Symbols with no value are taken as generic."""
    standing, scalar = _standing(sampled_tensors(metric))
    if not standing:
        return Verdicts(False, False, False, None, "proof")
    constant = _proved_constant(metric, standing[0])
    by = "sampling" if constant is None else "proof"
    if switches := kinks(metric.matrix, metric.coordinates, metric.domain):
        places = " or ".join(f"{switch} = 0" for switch in switches)
        reason = (
            f"The metric may not be smooth where {places}. It is {_CLAIMS[standing[0]]} at the "
            "points tried, but curvature can be concentrated on a kink or lie beyond it."
        )
        flat, ricci_flat, einstein = (None if name in standing else False for name in _CLAIMS)
        return Verdicts(flat, ricci_flat, einstein, None, by, reason)
    if "ricci" in standing:
        constant = sympy.S.Zero
    elif constant is None and metric.matrix.free_symbols <= set(metric.coordinates):
        constant = sympy.Float(scalar / metric.dimension)
    flat, ricci_flat, einstein = (name in standing for name in _CLAIMS)
    return Verdicts(flat, ricci_flat, einstein, constant, by)


def _standing(samples: Iterable[Tensors]) -> tuple[list[str], float]:
    """The claims that no sample refutes, and the scalar curvature at the first."""
    standing, scalars = list(_CLAIMS), []
    for tensors in samples:
        scalars.append(tensors.scalar.get((), 0))
        while standing and not all(map(may_be_zero, getattr(tensors, standing[0]).values())):
            standing.pop(0)
        if not standing or not may_be_zero(scalars[-1] - scalars[0]):
            return [], 0.0
    return standing, 0.0 if may_be_zero(scalars[0]) else float(scalars[0].mid)


def _proved_constant(metric: Metric, vanishing: str) -> sympy.Expr | None:
    """The λ of Ric = λg, if exact algebra shows that the tensor vanishes and that λ is constant."""
    exact = Exact(metric.matrix)
    tensors = Tensors(metric, exact)
    try:
        if getattr(tensors, vanishing):
            return None
        if not (scalar := tensors.scalar.get(())):
            return sympy.S.Zero
        if any(exact.derivative(scalar, x) for x in metric.coordinates):
            return None
        return exact.formula(scalar) / metric.dimension
    except (OverBudget, ZeroDivisionError):
        return None
