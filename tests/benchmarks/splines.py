"""One minimal surface to a given RMS error, by Metriscope's baseline and by scikit-fem.

Each `prepare_*` does what is not timed, and returns a function that solves from nothing and gives a
function that measures the true error. Both sides are told beforehand the coarsest setting that is
enough. The boxes are lopsided, so that the baseline finds no symmetry to use.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy

from stages.baseline.surface.solve import solve_surface
from stages.numerics.compiled import compile_formulas
from stages.numerics.quadrature import domain_quadrature
from stages.problem.density import induced_density
from stages.problem.domains import Box
from stages.problem.surfaces import Boundary, SurfaceProblem

x, y, z, height = sympy.symbols("x y z u", real=True)
Solve = Callable[[], Callable[[], float]]


@dataclass(frozen=True)
class Case:
    problem: SurfaceProblem
    error: float

    @property
    def exact(self) -> Callable:
        return compile_formulas(self.problem.coordinates, self.problem.boundary.default)


def _case(coordinates: tuple, lower: float, upper: float, exact: sympy.Expr, error: float) -> Case:
    d = len(coordinates)
    density = induced_density(coordinates, height, sympy.ImmutableMatrix.eye(d + 1))
    box = Box(np.full(d, lower), np.full(d, upper))
    return Case(SurfaceProblem(box, Boundary((), exact), density, sympy.S.Zero), error)


CASES = {
    "2d": _case((x, y), -1.3, 1.4, sympy.log(sympy.cos(y) / sympy.cos(x)), 1e-5),
    "3d": _case(
        (x, y, z), -0.9, 1.0, sympy.log(sympy.cos((y + z) / sympy.sqrt(2)) / sympy.cos(x)), 1e-4
    ),
}


def prepare_ours(case: Case) -> Solve:
    tolerances = (case.error / 2**halvings for halvings in range(-3, 10))
    tolerance = next(t for t in tolerances if _by_splines(case, t)() <= case.error)
    return lambda: _by_splines(case, tolerance)


def prepare_skfem(case: Case) -> Solve:
    counts = (round(4 * 1.1**step) for step in range(60))
    cells = next(n for n in counts if _by_elements(case, n)() <= case.error)
    return lambda: _by_elements(case, cells)


def _by_splines(case: Case, tolerance: float) -> Callable[[], float]:
    surface = solve_surface(case.problem, tolerance)

    def error() -> float:
        points, weights = domain_quadrature(case.problem.domain, 200_000)
        return np.sqrt(np.average((surface(points) - case.exact(points)) ** 2, weights=weights))

    return error


def _by_elements(case: Case, cells: int) -> Callable[[], float]:
    """Newton's method as in scikit-fem's example 10, with what a careful user would add.

    That is quadratic elements, knots graded toward the walls, a harmonic first guess, undamped
    steps, the lowest adequate quadrature and, in 3D, its preconditioned conjugate gradients.
    """
    import skfem
    from skfem.helpers import dot, grad

    @skfem.BilinearForm
    def jacobian(u, v, w):
        return (dot(grad(u), grad(v)) - dot(w.flux, grad(u)) * dot(w.flux, grad(v))) / w.density

    @skfem.LinearForm
    def residual(v, w):
        return dot(w.flux, grad(v))

    @skfem.BilinearForm
    def laplace(u, v, _):
        return dot(grad(u), grad(v))

    box, d = case.problem.domain, case.problem.dimension
    even = np.linspace(0, 1, cells + 1)
    shares = (even + np.sin(np.pi * even / 2) ** 2) / 2
    mesh_type, element = (
        (skfem.MeshQuad, skfem.ElementQuad2()) if d == 2 else (skfem.MeshHex, skfem.ElementHex2())
    )
    mesh = mesh_type.init_tensor(*(a + (b - a) * shares for a, b in zip(box.lower, box.upper)))
    basis = skfem.Basis(mesh, element, intorder=4)
    walls = basis.get_dofs().all()

    def solve(matrix, load, values):
        solver = None if d == 2 else skfem.solver_iter_pcg(rtol=1e-4)
        return skfem.solve(*skfem.condense(matrix, load, x=values, D=walls), solver=solver)

    heights = basis.zeros()
    heights[walls] = case.exact(basis.doflocs[:, walls].T)
    heights = solve(laplace.assemble(basis), basis.zeros(), heights)
    for _ in range(30):
        slope = basis.interpolate(heights).grad
        density = np.sqrt(1 + dot(slope, slope))
        fields = {"flux": slope / density, "density": density}
        matrix, load = jacobian.assemble(basis, **fields), residual.assemble(basis, **fields)
        step = solve(matrix, -load, basis.zeros())
        heights += step
        if np.sqrt(np.mean(step**2)) < 30 * case.error:  # What remains is far smaller.
            break

    def error() -> float:
        fine = skfem.Basis(mesh, element, intorder=6)
        points = np.moveaxis(np.asarray(fine.global_coordinates()), 0, -1)
        misfit = np.asarray(fine.interpolate(heights)) - case.exact(points)
        return np.sqrt(np.average(misfit**2, weights=fine.dx))

    return error
