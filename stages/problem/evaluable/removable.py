"""Removable singularities, removed.

sin(r)/r with r = √(x² + y²) is smooth, but in floating point it is 0/0 at the origin, and near it
the derivatives lose all their digits. Each such part of a formula becomes a Piecewise: its power
series in r² near the place, and the typed form elsewhere. A part whose series keeps a negative
power, or the first power of r, has a true pole, a cone's tip or a kink there, and is left alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import sympy
from sympy.core.relational import Relational

from stages.problem.evaluable.expansion import Expansion
from stages.problem.evaluable.patches import patched, rebuilt
from stages.problem.evaluable.places import Place, guard, places
from stages.problem.evaluable.series import OverBudget, Series, Taylor

# A short series shows whether a part is smooth, and a long one is written out. It must keep the
# terms down to SEAM¹⁸ = 4e-17 after the poles have cancelled.
_SHORT, _LONG, _FEWEST_TERMS = 8, 28, 18
_BUDGET = 200_000  # Products of terms, for one series: about a second.
_MOST_PLACES = 256
# The tail of a shell such as exp(−(r − R)²/w²) has a cone's tip at r = 0. A lower one is no kink.
_FAINTEST_TIP = 1e-12


@lru_cache(maxsize=1 << 10)
def without_removable(formula: sympy.Expr) -> sympy.Expr:
    return _rewritten(formula, _examinations(formula, ()))


@lru_cache(maxsize=1 << 6)
def metric_without_removable(matrix: sympy.ImmutableMatrix) -> sympy.ImmutableMatrix:
    """A place where the metric is singular all the same is left alone, as Schwarzschild's r = 0."""
    examinations = _examinations(sympy.Tuple(*matrix), matrix.tolist())
    return matrix.applyfunc(lambda entry: _rewritten(entry, examinations))


def _examinations(
    formulas: sympy.Basic, rows: Sequence[Sequence[sympy.Expr]]
) -> tuple["_Examination", ...]:
    """Of each place at which the rows of a metric are neither rough nor zero."""
    found = []
    for place in places(formulas)[:_MOST_PLACES]:
        with suppress(OverBudget):
            examination = _Examination(place)
            if not any(map(examination.is_singular, rows)):
                found.append(examination)
    return tuple(found)


@lru_cache(maxsize=1 << 12)
def _rewritten(node: sympy.Basic, examinations: tuple["_Examination", ...]) -> sympy.Basic:
    if not places(node):
        return node
    for examination in examinations if isinstance(node, sympy.Expr) else ():
        with suppress(OverBudget):
            part = examination.curable(node)
            cured = None if part is None else _cured(part, examination, examinations)
            if cured is not None and part == node:
                return cured
            if cured is not None:
                rest = node.func(*(x for x in node.args if x not in node.func.make_args(part)))
                return node.func(cured, _rewritten(rest, examinations))
    if isinstance(node, Relational):
        return node
    arguments = tuple(_rewritten(argument, examinations) for argument in node.args)
    return node if arguments == node.args else rebuilt(node, arguments)


def _cured(
    part: sympy.Expr, examination: "_Examination", examinations: tuple["_Examination", ...]
) -> sympy.Expr | None:
    expansion = Expansion(examination.place, Taylor(_LONG, _BUDGET))
    series = expansion.series(part)
    if series.order < _FEWEST_TERMS or not examination.is_smooth(series):
        return None
    if part in expansion.generators:
        return None
    elsewhere = tuple(e for e in examinations if examination.series(e.place.zero).valuation <= 0)
    inner = {x: without_removable(x) for x in expansion.generators if places(x)}
    return patched(expansion, series, inner, _rewritten(part, elsewhere))


def _has_tip(series: Series) -> bool:
    """Whether c₁ r counts. In an exponential tail, c₁²/c₂ is about the tail's own height."""
    first, second = (
        max((abs(c) for (k, _), c in series.terms.items() if k == power), default=0)
        for power in (1, 2)
    )
    return bool(first**2 > _FAINTEST_TIP * second)


class _Examination:
    """Which parts of a formula are rough at one place: they have a pole or a root of zero."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._expansion = Expansion(place, Taylor(_SHORT, _BUDGET))
        self.series = self._expansion.series
        self._rough: dict[sympy.Basic, bool] = {}

    def curable(self, node: sympy.Expr) -> sympy.Expr | None:
        """The node, or the part of its terms or factors, in which something rough cancels."""
        part = self._suspect(node)
        if part is None or not self.is_smooth(self.series(part)):
            return None
        return None if part in self._expansion.generators else part

    def is_singular(self, row: Sequence[sympy.Expr]) -> bool:
        return any(map(self._is_rough, row)) or all(self.series(g).valuation > 0 for g in row)

    def is_smooth(self, series: Series) -> bool:
        """r³ has the two continuous derivatives that curvature needs."""
        powers = {power for power, _ in series.terms}
        if self.place.radial and any(k % 2 for k in powers):
            is_square = bool(self.place.zero.is_nonnegative) and not places(self.place.zero)
            return is_square and min(powers) >= 0 and not _has_tip(series)
        return min(powers, default=0) >= 0

    def _is_rough(self, node: sympy.Expr) -> bool:
        if node not in self._rough:
            part = self._suspect(node)
            self._rough[node] = part is not None and not self.is_smooth(self.series(part))
        return self._rough[node]

    def _suspect(self, node: sympy.Expr) -> sympy.Expr | None:
        if isinstance(node, sympy.Piecewise) or not places(node):
            return None
        rough = [argument for argument in node.args if self._is_rough(argument)]
        if not rough:
            divisor = guard(node)
            return node if divisor is not None and self.series(divisor).valuation > 0 else None
        if node.is_Mul:
            return sympy.Mul(*self._factors(node, rough), evaluate=False)
        return sympy.Add(*rough, evaluate=False) if node.is_Add else node

    def _factors(self, node: sympy.Expr, rough: list[sympy.Expr]) -> list[sympy.Expr]:
        """The rough ones, those that vanish with them, and the 1/y of sin(x y)/(x y)."""
        local, generators = self._expansion.local, self._expansion.generators
        series = {factor: self.series(factor) for factor in node.args}
        chosen = [
            factor
            for factor, found in series.items()
            if factor in rough or all(k > 0 or local & dict(m).keys() for k, m in found.terms)
        ]
        used = {generators[g] for factor in chosen for g in series[factor].generators}
        return [factor for factor in node.args if factor in chosen or guard(factor) in used]
