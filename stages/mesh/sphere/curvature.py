"""The one formula that the meshes need of the geometry stage."""

import sympy

from stages.geometry.results import Curvature
from stages.problem.substitution import substitute


def scalar_curvature(
    curvature: Curvature | None, parameters: tuple[tuple[sympy.Symbol, sympy.Expr], ...]
) -> sympy.Expr:
    """With the parameters' values; NaN if the curvature couldn't be found."""
    return sympy.nan if curvature is None else substitute(curvature.scalar, dict(parameters))
