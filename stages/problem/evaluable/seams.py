"""The mark on a condition at which two forms of one smooth function meet."""

import sympy


class Seam(sympy.Function):
    """Its own argument, whose zero is no kink and no jump, although a Piecewise changes there."""

    is_extended_real = True

    @classmethod
    def eval(cls, argument: sympy.Expr) -> sympy.Expr | None:
        return argument if argument.is_number else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One


def below(smaller: sympy.Expr, larger: sympy.Expr | int) -> sympy.Basic:
    """The condition smaller < larger, marked as a seam."""
    return sympy.Lt(Seam(smaller - larger), 0, evaluate=False)
