"""Loads, data and layers of the metric that are far narrower than the first grid's cells."""

import numpy as np
import pytest
import sympy
from sympy import And, Piecewise, exp, log, pi, sqrt

from stages.baseline.surface.solve import solve_surface
from stages.numerics.solvability import obstruction
from tests.stages.baseline.films import ball, bump, cube, film, held_by_a_source, u, x, y, z


def line_load(strength):
    strip = And(abs(x - 0.3137) < 0.0002, y > 0.2, y < 0.8)
    return film(cube(2), 0, Piecewise((strength, strip), (0, True)))


def assert_right(surface, points, heights, slack=0.0, status="ok"):
    points = np.array(points, dtype=float)
    assert surface.status == status
    assert np.all(np.abs(surface(points) - heights) <= 3 * surface.error_estimates(points) + slack)


def test_a_light_line_load_gives_the_fourier_series():
    k = np.pi * np.arange(1, 200_000)
    along = 2 * (np.cos(0.2 * k) - np.cos(0.8 * k)) / k * np.sin(k / 2)
    # The strip's average of the Green function of −u″ + k²u, at its own middle.
    images = np.exp(-2 * k * 0.3137) + np.exp(-2 * k * 0.6863) - 2 * np.exp(-2 * k)
    across = (-np.expm1(-2e-4 * k) - 2e-4 * k * images / -np.expm1(-2 * k)) / k**2
    surface = solve_surface(line_load(0.01), 1e-7)
    assert_right(surface, [[0.3137, 0.5]], 0.01 * along @ across, slack=1e-14)
    assert surface.error_estimates([[0.3137, 0.5]]) < 1e-10


@pytest.mark.parametrize(("strength", "height"), [(1000, 0.057), (2500, 0.153)])
def test_heavy_line_loads_are_borne(strength, height):
    assert obstruction(line_load(strength)) is None
    assert_right(solve_surface(line_load(strength), 1e-5), [[0.3137, 0.5]], height, slack=5e-4)


def test_a_line_load_that_no_graph_bears_has_no_solution():
    assert solve_surface(line_load(6500), 1e-7).status == "no_solution"


def test_a_point_load():
    far_field = 5e-5 * log(2 / sqrt((x - 0.31) ** 2 + (y - 0.17) ** 2))
    surface = solve_surface(film(cube(2, -1, 1), far_field, 1e4 * bump((0.31, 0.17), 1e-4)), 1e-5)
    points, heights = np.array([[0.31, 0.17], [0.41, 0.17]]), [5.12453e-4, 1.49787e-4]
    assert_right(surface, points, heights, slack=5e-10)
    assert surface(points) == pytest.approx(heights, rel=1e-4)


def test_a_load_that_breaks_the_symmetry_between_the_samples_is_not_mirrored():
    solution = 1e-4 * bump((0.81, 0.5), 1e-4)
    surface = solve_surface(held_by_a_source(cube(2), solution), 1e-4)
    assert not surface.chart.mirrored[0]
    assert surface(np.array([[0.81, 0.5], [0.19, 0.5]])) == pytest.approx([1e-4, 0], abs=1e-7)


@pytest.mark.parametrize(
    ("domain", "place", "width", "tolerance"),
    [
        (cube(2), (0, 0.47), 1e-5, 1e-7),
        (ball(2, 1), (0.6, -0.8), 1e-5, 1e-7),
        (cube(3), (0.31, 1, 0.6), 4e-3, 1e-4),
        (ball(3, 1), (0.36, 0.48, 0.8), 1e-2, 1e-4),
    ],
)
def test_narrow_boundary_data_is_attained(domain, place, width, tolerance):
    surface = solve_surface(film(domain, x / 10 + width * bump(place, width)), tolerance)
    assert surface.status == "ok"
    assert surface(np.array([place])) == pytest.approx(place[0] / 10 + width, abs=width / 20)


@pytest.mark.slow
def test_a_narrow_peak_in_a_wire_is_followed():
    wire = {((1, 0), (2, 1)): 1e-3 * bump((0.3137,), 2e-4)}
    surface = solve_surface(film(cube(3), 0, pieces=wire, on="edges"), 1e-2)
    assert surface(np.array([[0.3137, 0, 1]])) == pytest.approx(1e-3, rel=0.05)


@pytest.mark.slow
def test_a_feature_that_no_grid_resolves_is_reported_with_its_error():
    place = (0, 0.47, 0.6, 0.4)
    surface = solve_surface(film(cube(4), z + 0.5 * bump(place, 1e-3)), 1e-4)
    assert_right(surface, [place], 1.1, status="tolerance_not_met")
    assert "narrow feature" in surface.reason
    assert surface.max_error_estimate > 0.25


def test_a_thin_slab_of_the_metric_is_crossed_as_flat_space_in_other_coordinates():
    index = 1 + 2 * exp(-(((x - 0.3137) / 1e-4) ** 2))
    plane = x + 1e-4 * sqrt(pi) * sympy.erf((x - 0.3137) / 1e-4)
    surface = solve_surface(film(cube(2), plane, ambient=sympy.diag(index**2, 1, 1)), 1e-7)
    assert_right(surface, [[0.5, 0.5]], 0.5 + 1e-4 * np.sqrt(np.pi))
    assert surface.area == pytest.approx(np.sqrt(2) * (1 + 2e-4 * np.sqrt(np.pi)), abs=1e-7)


def test_a_layer_that_is_thin_in_the_height():
    index = 1 + 2 * exp(-(((u - 0.3137) / 1e-4) ** 2))
    surface = solve_surface(film(cube(1), x, ambient=sympy.diag(1, index**2)), 1e-7)
    assert_right(surface, [[0.5]], 0.5 - 1e-4 * np.sqrt(np.pi))
