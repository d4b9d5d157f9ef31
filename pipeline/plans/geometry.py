"""The geometry stage's jobs. Only the verdicts and the checks see the parameters' values."""

from dataclasses import replace

import numpy as np
import sympy

from pipeline.plan import Job, Plan
from pipeline.study.metrics import read_embedding, read_metric
from pipeline.study.model import GeodesicStudy
from pipeline.study.reading import Study
from stages.problem.arrays import Array
from stages.problem.density import AreaDensity
from stages.problem.evaluable.problems import evaluable_metric
from stages.problem.geodesics import Metric, TwoPoints
from stages.problem.surfaces import SurfaceProblem


def plan_metric(plan: Plan, metric: Metric) -> Job:
    return plan.artifact("geometry/metric", "stages.geometry.metric:tidy_metric", metric=metric)


def _given_points(study: GeodesicStudy) -> dict[str, Array]:
    points = {}
    if study.geodesic:
        points["geodesic.start"] = study.geodesic.start[None]
    if isinstance(study.geodesic, TwoPoints):
        points["geodesic.end"] = study.geodesic.end[None]
    if study.rays:
        points["rays.start"] = study.rays.starts
    if study.sphere:
        points["sphere.center"] = study.sphere.center[None]
    return points


def check_geodesic_study(plan: Plan, study: GeodesicStudy) -> Job:
    return plan.artifact(
        "geometry/checks",
        "stages.geometry.checks.geodesics:check_points",
        metric=study.metric,
        points=_given_points(study),
        center=study.sphere.center if study.sphere else None,
    )


async def with_periods(
    plan: Plan, study: Study, posed: GeodesicStudy, name: str = "geometry/periods"
) -> tuple[GeodesicStudy, tuple[str, ...]]:
    """The study with its stated periods checked or its embedding's found, and notes on them."""
    points = [group[[0, -1]] for group in _given_points(posed).values()]
    periods, notes = await _plan_periods(plan, study, posed.metric, points, name)
    return replace(posed, metric=replace(posed.metric, periods=periods)), notes


async def ambient_periods(
    plan: Plan, study: Study, problem: SurfaceProblem
) -> tuple[dict[sympy.Symbol, float | None], tuple[str, ...]]:
    """Those of the metric around a surface, by coordinate, and notes on them."""
    metric = evaluable_metric(study.scope.valued("metric", read_metric(study)))
    middle = dict(zip(problem.coordinates, (problem.domain.lower + problem.domain.upper) / 2))
    point = np.array([middle.get(x, 0.0) for x in metric.coordinates])
    periods, notes = await _plan_periods(plan, study, metric, [point], "geometry/periods")
    return dict(zip(metric.coordinates, periods)), notes


async def _plan_periods(
    plan: Plan, study: Study, metric: Metric, points: list[Array], name: str
) -> tuple[tuple[float | None, ...], tuple[str, ...]]:
    """`metric` has its parameters' values, and `points` are near where the study takes place."""
    table = study.settings.metric
    assert table is not None
    searched = table.periods is None and table.embedding
    if table.symbols or table.functions or not (table.periods or searched):
        return metric.periods, ()
    embedding = study.scope.valued("metric.embedding", read_embedding(study, metric.coordinates))
    found = await plan.artifact(
        name,
        f"stages.geometry.checks.periods:{'found_periods' if searched else 'checked_periods'}",
        metric=metric,
        embedding=embedding,
        points=np.vstack(points or [np.zeros(metric.dimension)]),
    )
    return found.periods, found.notes


def plan_geometry(plan: Plan, study: GeodesicStudy, notes: tuple[str, ...]) -> Job:
    """The job whose value is the section. `notes` say how the study was read."""
    curvature = plan.artifact(
        "geometry/curvature", "stages.geometry.curvature:curvature", metric=study.symbolic_metric
    )
    _plan_documents(plan, "curvature_formulas", curvature=curvature)
    verdicts = plan.artifact(
        "geometry/verdicts", "stages.geometry.verdicts:verdicts", metric=study.typed_metric
    )
    start = study.geodesic.start if study.geodesic else None
    summary = plan.artifact(
        "geometry/summary",
        "stages.geometry.summary:summary",
        curvature=curvature,
        metric=study.metric,
        point=study.sphere.center if study.sphere else start,
    )
    return plan.artifact(
        "metrics/geometry",
        "stages.metrics.geometry:geometry_section",
        verdicts=verdicts,
        summary=summary,
        notes=notes,
    )


async def plan_operator(
    plan: Plan,
    coordinates: tuple[sympy.Symbol, ...],
    height: sympy.Symbol,
    ambient: sympy.ImmutableMatrix,
) -> AreaDensity:
    operator = plan.artifact(
        "geometry/operator",
        "stages.geometry.euler_lagrange:area_operator",
        coordinates=coordinates,
        height=height,
        ambient=ambient,
    )
    _plan_documents(plan, "operator_formulas", operator=operator)
    return (await operator).density


def check_surface_study(
    plan: Plan,
    problem: SurfaceProblem,
    exact: sympy.Expr | None,
    margins: tuple[sympy.Expr, ...] = (),
    name: str = "geometry/checks",
) -> Job:
    """The job whose value is the jumps in the data. `margins` is the ambient metric's domain."""
    return plan.artifact(
        name,
        "stages.geometry.checks.surfaces:check_surface",
        problem=problem,
        exact=exact,
        margins=margins,
    )


def _plan_documents(plan: Plan, writer: str, **result: Job) -> None:
    function = f"stages.geometry.writing.formulas:{writer}"
    groups = plan.artifact("geometry/formulas", function, heavy=False, **result)
    plan.files("geometry/files", "stages.geometry.writing.documents:geometry_files", groups=groups)
