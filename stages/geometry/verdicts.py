"""Whether a metric is flat, Ricci-flat or Einstein.

An identity is disproved by one point at which interval arithmetic excludes zero. One that survives
every point is proved by exact algebra if that can see it, and otherwise stands by sampling,
provided that the points have looked inside every thin layer of the metric.
"""

from itertools import islice

import sympy

from stages.geometry.algebra.exact import Exact
from stages.geometry.algebra.polynomials import OverBudget
from stages.geometry.intervals import may_be_zero
from stages.geometry.kinks import kinks
from stages.geometry.probing import layer_tensors, sampled_tensors
from stages.geometry.results import Verdicts
from stages.geometry.tensors import Tensors
from stages.problem.geodesics import Metric

# Each implies those after it: the tensor that vanishes, and what the metric is then called.
_CLAIMS = {"riemann_lowered": "flat", "ricci": "Ricci-flat", "traceless_ricci": "Einstein"}
_POINTS_BEFORE_PROOF = 2  # Enough to refute nearly every false claim.


def verdicts(metric: Metric) -> Verdicts:
    """The metric has its parameters' values in it. Symbols with no value are taken as generic."""
    unseen = sampled_tensors(metric, "ricci")
    seen = list(islice(unseen, _POINTS_BEFORE_PROOF))
    if not seen:
        reason = "No point of the domain was found where the metric's curvature is defined."
        return Verdicts(None, None, None, None, None, reason)
    claims, switches = _standing(seen), kinks(metric.matrix, metric.coordinates, metric.domain)
    if not (claims and switches) and (proved := _proved(metric, claims)):
        return proved
    in_layers, all_visible = layer_tensors(metric, "ricci")
    standing = _standing([*seen, *unseen, *in_layers])
    if standing and switches:
        places = " or ".join(f"{switch} = 0" for switch in switches).replace("**", "^")
        doubt = f"it may not be smooth where {places}, and curvature can lie on a kink or beyond it"
        return _undecided(standing, doubt)
    if standing != claims and (proved := _proved(metric, standing)):
        return proved
    if not all_visible:
        doubt = "no point was found at which all its thin layers show within the working precision"
        return _undecided(standing, doubt)
    return _sampled(metric, standing, seen[0])


def _standing(samples: list[Tensors]) -> list[str]:
    """The claims that no sample refutes. In all of them the scalar curvature is constant."""
    first, *others = (tensors.scalar.get((), 0) for tensors in samples)
    if not all(may_be_zero(scalar - first) for scalar in others):
        return []
    return [
        name
        for name in _CLAIMS
        if all(may_be_zero(v) for tensors in samples for v in getattr(tensors, name).values())
    ]


def _proved(metric: Metric, standing: list[str]) -> Verdicts | None:
    constant = _proved_constant(metric, standing[0]) if standing else None
    if standing and constant is None:
        return None
    flat, ricci_flat, einstein = (name in standing for name in _CLAIMS)
    return Verdicts(flat, ricci_flat, einstein, constant, "proof")


def _sampled(metric: Metric, standing: list[str], sample: Tensors) -> Verdicts:
    flat, ricci_flat, einstein = (name in standing for name in _CLAIMS)
    if ricci_flat:
        return Verdicts(flat, ricci_flat, einstein, sympy.S.Zero, "sampling")
    if not metric.matrix.free_symbols <= set(metric.coordinates):
        reason = "The Einstein constant wasn't found: sampling can't give a formula in the symbols."
        return Verdicts(flat, ricci_flat, einstein, None, "sampling", reason)
    constant = sympy.Float(float(sample.scalar[()].mid) / metric.dimension)
    return Verdicts(flat, ricci_flat, einstein, constant, "sampling")


def _undecided(standing: list[str], doubt: str) -> Verdicts:
    """The claims that were refuted are false, and the others are null."""
    reason = f"The metric is {_CLAIMS[standing[0]]} at the points tried, but {doubt}."
    flat, ricci_flat, einstein = (None if name in standing else False for name in _CLAIMS)
    return Verdicts(flat, ricci_flat, einstein, None, None if flat is None else "proof", reason)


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
