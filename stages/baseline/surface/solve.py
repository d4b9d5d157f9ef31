"""The classical minimal surface solver: splines, Newton's method and adaptive refinement."""

import math
from dataclasses import replace

import numpy as np

from stages.baseline.surface.refinement import Refinement, Request
from stages.baseline.surface.results import SplineSurface
from stages.baseline.surface.support import is_supported
from stages.baseline.surface.verdict import refine
from stages.numerics.walls import Walls, span
from stages.problem.errors import InputError
from stages.problem.surfaces import SurfaceProblem

# In visits of one Gauss point by one iteration of the linear solver: some tens of seconds.
_WORK = 1e9
# The squares and cubes of a wire frame leave most of the tolerance to what they bound.
_TOLERANCE_SHARES = {2: 0.1, 3: 0.5}


def solve_surface(problem: SurfaceProblem, tolerance: float) -> SplineSurface:
    """The surface, to an RMS error of `tolerance` times its range if the budget allows."""
    if not is_supported(problem.domain):
        cause = f"the baseline has no grid for this domain in {problem.dimension} dimensions"
        raise InputError("surface", cause)
    wire_frame = problem.boundary.on == "edges" and problem.dimension > 2
    parts: list[SplineSurface] = []

    def solve(cell: SurfaceProblem, walls: Walls) -> SplineSurface:
        d, missing = cell.dimension, problem.dimension - cell.dimension
        peers = math.comb(problem.dimension, missing) * 2**missing
        faces = [part for part in parts if len(part.knots) == d - 1]
        below = [face.error_estimate or 0.0 for face in faces]
        request = Request(
            tolerance=tolerance * (_TOLERANCE_SHARES[d] if missing else 1),
            work=_WORK / peers / 2**missing,
            wire_frame=wire_frame,
            inherited=float(np.sqrt(np.mean(np.square(below)))) / 2 if below else 0.0,
            largest_inherited=max((face.max_error_estimate or 0.0 for face in faces), default=0.0),
        )
        with np.errstate(all="ignore"):  # Trial steps may leave the metric's domain.
            parts.append(refine(Refinement(cell, walls, request)))
        return parts[-1]

    whole = span(problem, solve)
    lost = next((part for part in parts[:-1] if part.area is None), None)
    if lost is None:
        doubt = next((part for part in parts if part.may_not_exist), whole)
        if whole.area is None or doubt is whole:
            return whole
        reason = f"A face of the wire frame is in doubt. {doubt.reason}"
        return replace(whole, status=doubt.status, reason=reason, may_not_exist=True)
    reason = f"A face of the wire frame could not be spanned. {lost.reason}"
    return replace(
        whole,
        status=lost.status,
        stop=lost.stop,
        reason=reason,
        error_estimate=None,
        area=None,
        area_error=None,
        max_error_estimate=None,
        cell_errors=None,
        stable=None,
    )
