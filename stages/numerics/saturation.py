"""Formulas whose derivatives stay finite far from a narrow layer.

A thousand widths from its layer, 1/cosh(u)² or 1/(1 + eᵘ) is 0, as it should be. But its derivative
is then ∞ × 0. So such a quotient is written as exactly 0 once its denominator is enormous.
"""

import sympy

_EXPONENTIALS = (sympy.exp, sympy.cosh, sympy.sinh)
_ENORMOUS = sympy.Float(1e150)  # Its square, which the quotient rule takes, is still finite.


def saturated(formula: sympy.Expr) -> sympy.Expr:
    """A quotient is left alone if the same exponential stands elsewhere, and may outweigh it."""
    quotients = [
        power
        for power in formula.atoms(sympy.Pow)
        if power.exp.is_negative and power.base.has(*_EXPONENTIALS)
    ]
    elsewhere = _arguments(formula.xreplace({power: sympy.Dummy() for power in quotients}))

    def guarded(power: sympy.Pow) -> sympy.Expr:
        base = saturated(power.base)
        enormous = sympy.Gt(sympy.Abs(base, evaluate=False), _ENORMOUS, evaluate=False)
        return sympy.Piecewise((0, enormous), (base**power.exp, True), evaluate=False)

    safe = (power for power in quotients if not _arguments(power) & elsewhere)
    return formula.xreplace({power: guarded(power) for power in safe})


def _arguments(formula: sympy.Expr) -> set[sympy.Expr]:
    """Those of its exponentials, without their constant factors."""
    arguments = (call.args[0].as_content_primitive()[1] for call in formula.atoms(*_EXPONENTIALS))
    return {sign * argument for argument in arguments for sign in (1, -1)}
