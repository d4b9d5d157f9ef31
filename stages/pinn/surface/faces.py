"""The normals of a domain's faces, and the formulas for their data."""

import numpy as np
import sympy

from stages.problem.arrays import Array
from stages.problem.domains import INNER, Box, Domain, Face
from stages.problem.surfaces import SurfaceProblem


def outward_normals(domain: Domain, face: Face, points: Array) -> Array:
    """The unit normals (m, d) at points of the face."""
    if isinstance(domain, Box):
        normals = np.zeros_like(points)
        normals[:, face[0]] = 2 * face[1] - 1
        return normals
    return (points - domain.center) / domain.wall(face) * (-1 if face == INNER else 1)


def face_formula(problem: SurfaceProblem, face: Face) -> sympy.Expr | None:
    """The data on the face; None if the face is itself a surface that spans a wire frame."""
    return problem.boundary.formula_on((face,)) if problem.data_codimension == 1 else None
