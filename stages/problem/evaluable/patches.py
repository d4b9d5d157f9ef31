"""A series written out as a formula, and joined to the typed form at a seam."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from stages.problem.evaluable.expansion import Expansion
from stages.problem.evaluable.local import DIGITS, written
from stages.problem.evaluable.seams import below
from stages.problem.evaluable.series import Monomial, Series, mp

# The seam is at this share of the series' reach, so each term is that much less than the last. A
# round number would put it on a round point of the chart, where no curvature could be given.
SEAM = mp.mpf("0.12345")
_UNSEEN = mp.mpf("1e-20")  # A term that is this share of another changes no derivative of a double.
_NESTING = 7  # A power of x² is then at most the 14th of x.
_ROUNDING = mp.mpf("1e-12")  # How far below zero a radicand may be, as a share of it at the seam.


def patched(
    expansion: Expansion, series: Series, inner: Mapping[sympy.Expr, sympy.Expr], typed: sympy.Expr
) -> sympy.Expr | None:
    """The series near its place and `typed` elsewhere. `inner` replaces some of its generators.

    None if the seam would depend on a Piecewise, which no condition may hold.
    """
    place = expansion.place
    varying = [limit for limit in expansion.limits if limit.generators]
    deciding = (expansion.generators[g] for limit in varying for g in limit.generators)
    if any(formula.has(sympy.Piecewise) for formula in (place.zero, *deciding)):
        return None
    fixed = [
        (1 / abs(c)) ** (mp.one / k)
        for limit in expansion.limits
        for (k, monomial), c in limit.terms.items()
        if not monomial
    ]
    radius = SEAM * min(fixed, default=1 / SEAM)
    # In units of a power of two near the seam, no power overflows and the scaling is exact.
    unit = mp.mpf(2) ** int(mp.log(radius, 2))
    zero = place.zero * sympy.Integer(2) ** (-place.degree * int(mp.log(unit, 2)))
    square = zero if place.radial else zero**2

    def polynomial(terms: Series, parity: int | None = None) -> sympy.Expr:
        coefficients = {
            sympy.Rational(k, place.degree): terms.coefficient(k).times(unit**k)
            for k in sorted({k for k, _ in terms.terms if parity in (None, k % 2)})
        }
        formulas = {k: expansion.formula(c, DIGITS) for k, c in coefficients.items()}
        return _nested({k: c.xreplace(inner) for k, c in formulas.items()}, zero)

    kept = series if varying or not fixed else _without_unseen(series, radius)
    near = polynomial(kept, 0 if place.radial else None)
    if place.radial and (odd := polynomial(kept, 1)) != 0:
        # The second derivatives of r³ tend to zero, but are 0/0 at the place itself.
        near += sympy.Piecewise((0, below(square, written(_UNSEEN**2))), (odd, True))
    conditions = [below(square, written((radius / unit) ** 2))] if fixed else []
    conditions += [below(_size(expansion, limit, square, unit), 1) for limit in varying]
    if place.radial and not place.zero.is_nonnegative:
        conditions.append(square > written(-_ROUNDING))
    return sympy.Piecewise((near, sympy.And(*conditions)), (typed, True))


def rebuilt(node: sympy.Basic, arguments: Sequence[sympy.Basic]) -> sympy.Basic:
    """The same operation on other arguments. SymPy would be slow to find nothing to decide."""
    if isinstance(node, sympy.Min | sympy.Max | sympy.Heaviside):
        return node.func(*arguments, evaluate=False)
    return node.func(*arguments)


def _size(expansion: Expansion, limit: Series, square: sympy.Expr, unit: Any) -> sympy.Expr:
    """Σ (uₖ tᵏ / SEAMᵏ)² over the terms of u that depend on other things than t."""
    varying = Series({at: c for at, c in limit.terms.items() if at[1]})
    sizes = {k: varying.coefficient(k).times((unit / SEAM) ** k) for k, _ in varying.terms}
    return _nested({k: expansion.formula(c, DIGITS) ** 2 for k, c in sizes.items()}, square)


def _nested(coefficients: Mapping[Any, sympy.Expr], x: sympy.Expr) -> sympy.Expr:
    """Σ cₖ xᵏ, with no power so high that it would be taken for a narrow feature."""
    low = sympy.Add(*(c * x**k for k, c in coefficients.items() if k < _NESTING))
    high = {k - _NESTING: c for k, c in coefficients.items() if k >= _NESTING}
    return low + x**_NESTING * _nested(high, x) if high else low


def _without_unseen(series: Series, radius: Any) -> Series:
    sizes = {(k, m): abs(c) * radius**k for (k, m), c in series.terms.items()}
    largest: dict[Monomial, Any] = {}
    for (_, monomial), size in sizes.items():
        largest[monomial] = max(largest.get(monomial, 0), size)
    return Series({at: c for at, c in series.terms.items() if sizes[at] > _UNSEEN * largest[at[1]]})
