import shutil
import subprocess

import numpy as np
import pytest
import sympy

from stages.geometry.curvature import curvature
from stages.geometry.euler_lagrange import area_operator
from stages.geometry.writing.documents import geometry_files
from stages.geometry.writing.formulas import curvature_formulas, operator_formulas
from stages.numerics.compiled import compile_formulas
from stages.problem.formula.reader import read_formula

x, y, z = sympy.symbols("x y z", real=True)


def test_the_text_lists_each_component_once(metric):
    groups = curvature_formulas(curvature(metric("θ φ", "dθ² + sin²θ dφ²")))
    text = {group.title: group.text for group in groups}
    assert text["Christoffel symbols"] == ("Γ^θ_φφ = -sin(θ)*cos(θ)", "Γ^φ_θφ = cot(θ)")
    assert text["Riemann tensor"] == ("R^θ_φθφ = sin(θ)^2", "R^φ_θθφ = -1")
    assert text["Geodesic equations"][1] == "φ'' = -2*θ'*φ'*cot(θ)"
    assert "+2" in geometry_files(groups)["geometry.txt"].decode()


def test_abbreviated_text_reads_back_as_the_same_scalar(stubborn):
    found, point = curvature(stubborn), [0.3, -0.7, 0.5]
    text = {group.title: group.text for group in curvature_formulas(found)}
    values = dict(zip("xyz", map(sympy.Float, point)))
    for line in (*text["Abbreviations"], *text["Scalar curvature"]):
        name, formula = line.replace("[", "").replace("]", "").split(" = ")
        symbols = {known: sympy.Symbol(known, real=True) for known in values if known in formula}
        numbers = {symbol: values[known] for known, symbol in symbols.items()}
        values[name] = read_formula(formula, symbols).xreplace(numbers)
    expected = compile_formulas(found.coordinates, found.scalar)(np.array(point))
    assert float(values["R"]) == pytest.approx(expected, rel=1e-12)


def test_the_euclidean_operator_is_the_minimal_surface_equation():
    operator = area_operator((x, y), z, sympy.ImmutableMatrix(sympy.eye(3)))
    (p, q), h = operator.density.slopes, operator.hessian
    classical = (1 + q**2) * h[0, 0] - 2 * p * q * h[0, 1] + (1 + p**2) * h[1, 1]
    assert sympy.simplify(operator.left_side * operator.density.expression**3 + classical) == 0


def test_the_operator_is_the_euler_lagrange_expression_of_the_induced_area():
    ambient = sympy.ImmutableMatrix([[1 + z**2, x / 4, 0], [x / 4, 2, y * z], [0, y * z, 3 + x]])
    operator, u = area_operator((x, y), z, ambient), sympy.Function("u")(x, y)
    tangents = sympy.Matrix([x, y, u]).jacobian([x, y])
    area = sympy.sqrt((tangents.T * ambient.subs(z, u) * tangents).det(method="laplace"))
    expected = area.diff(u) - sum(area.diff(u.diff(c)).diff(c) for c in (x, y))
    trial, point = sympy.sin(x) * y + x**2, {x: 0.3, y: 0.6}
    jet = {z: trial} | {p: trial.diff(c) for p, c in zip(operator.density.slopes, (x, y))}
    jet |= dict(zip(operator.hessian, sympy.hessian(trial, (x, y))))
    fluxes = (flux.xreplace(jet).diff(c) for flux, c in zip(operator.fluxes, (x, y)))
    value = float(expected.subs(u, trial).doit().xreplace(point))
    for ours in (operator.left_side.xreplace(jet), operator.force.xreplace(jet) - sum(fluxes)):
        assert float(ours.xreplace(point)) == pytest.approx(value, rel=1e-12)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_whatever_the_names(metric, tmp_path):
    awkward = metric(
        "lambda x_1_ ж",
        "f(lambda, ж)² dlambda² + |ρ₀ x_1_| g_a(ж)² dx_1_² + max(Alpha, ж, Ωé2) dж² + ς dж dx_1_",
        "ρ₀ Alpha Ωé2 ς",
        ["f(lambda, ж)", "g_a(ж)"],
    )
    *plane, height = awkward.coordinates
    ambient = sympy.ImmutableMatrix(sympy.eye(3) / height**2)
    groups = (
        *curvature_formulas(curvature(awkward)),
        *operator_formulas(area_operator(tuple(plane), height, ambient)),
    )
    (tmp_path / "geometry.tex").write_bytes(geometry_files(groups)["geometry.tex"])
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "geometry.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stdout.decode(errors="replace")[-1000:]
