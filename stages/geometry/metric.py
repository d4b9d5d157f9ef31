"""A metric's components, shortened where that costs no accuracy.

The components of an induced metric are sums such as r² sin² φ + r² cos² φ. Solvers evaluate the
result, so a shorter form is taken only if it subtracts nothing that the original didn't.
"""

import dataclasses
from contextlib import suppress

import sympy

from stages.geometry.algebra.exact import BUDGET, Exact
from stages.geometry.algebra.polynomials import OverBudget
from stages.geometry.derivatives import distinct_nodes, kinks, tree_sizes
from stages.problem.geodesics import Metric

_BUDGET = BUDGET // 10  # Every solver waits for this job.


def tidy_metric(metric: Metric) -> Metric:
    smooth = [g for g in dict.fromkeys(metric.matrix) if not kinks([g], metric.coordinates, ())]
    exact, shorter = Exact(smooth, _BUDGET), {}
    with suppress(OverBudget, ZeroDivisionError):
        for entry in smooth:
            if _is_better(tidy := exact.formula(exact.rate(entry)), entry):
                shorter[entry] = tidy
    return dataclasses.replace(metric, matrix=metric.matrix.applyfunc(lambda g: shorter.get(g, g)))


def _is_better(tidy: sympy.Expr, original: sympy.Expr) -> bool:
    sizes = tree_sizes([tidy, original])
    known = {sign * node.primitive()[1] for node in _sums(original) for sign in (1, -1)}
    return sizes[tidy] < sizes[original] and all(
        node.primitive()[1] in known or all(term.is_nonnegative for term in node.args)
        for node in _sums(tidy)
    )


def _sums(formula: sympy.Expr) -> list[sympy.Add]:
    return [node for node in distinct_nodes([formula]) if node.is_Add]
