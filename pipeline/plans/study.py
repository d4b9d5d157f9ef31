"""The jobs of a whole study. Its checks are awaited first, so that bad input solves nothing."""

from dataclasses import replace

from pipeline.plan import Plan
from pipeline.plans.fit import plan_fit, plan_fit_outputs
from pipeline.plans.geodesic import plan_geodesic
from pipeline.plans.geometry import (
    ambient_periods,
    check_geodesic_study,
    check_surface_study,
    plan_geometry,
    plan_metric,
    plan_operator,
    with_periods,
)
from pipeline.plans.rays import plan_rays
from pipeline.plans.sphere import plan_manifold, plan_sphere
from pipeline.plans.surface import plan_surface
from pipeline.study.constants import euler_notes
from pipeline.study.fitting import fitted, geodesic_fit, surface_fit
from pipeline.study.geodesics import geodesic_study
from pipeline.study.metrics import read_ambient, read_metric, settled_periods
from pipeline.study.model import FitStudy, GeodesicStudy, SurfaceStudy
from pipeline.study.reading import Study
from pipeline.study.surfaces import refuse_seams, surface_study
from stages.problem.evaluable.problems import evaluable_metric, evaluable_surface
from stages.problem.evaluable.removable import without_removable
from stages.problem.fitting import GeodesicFit


async def plan_study(plan: Plan, study: Study) -> GeodesicStudy | SurfaceStudy:
    """Declare every job up to the metrics stage."""
    planner = _plan_surface_study if study.settings.surface else _plan_geodesic_study
    posed = await planner(plan, study)
    plan_tables(plan)
    return posed


def plan_tables(plan: Plan) -> None:
    sections = [job.optional for job in plan.sections]
    plan.files("metrics/tables", "stages.metrics.tables:table_files", sections=sections)


async def _plan_geodesic_study(plan: Plan, study: Study) -> GeodesicStudy:
    metric = await plan_metric(plan, read_metric(study))
    posed = geodesic_study(study, metric)
    await check_geodesic_study(plan, posed)
    posed, notes = await with_periods(plan, study, posed)
    if study.settings.fit:
        fit = geodesic_fit(study, replace(metric, periods=settled_periods(study, posed.metric)))
        study = await _plan_fitted(plan, study, fit)
        posed = geodesic_study(study, metric)
        posed, notes = await with_periods(plan, study, posed, "geometry/fitted-periods")
        plan.sections.append(plan_fit_outputs(plan, fit, posed))
    plan.sections.insert(0, plan_geometry(plan, posed, (*euler_notes(study), *notes)))
    if posed.geodesic:
        plan.sections.append(plan_geodesic(plan, posed))
    if posed.rays:
        plan.sections.append(plan_rays(plan, posed))
    if posed.sphere:
        plan.sections.append(plan_sphere(plan, posed))
    plan_manifold(plan, posed)
    return posed


async def _plan_surface_study(plan: Plan, study: Study) -> SurfaceStudy:
    density = await plan_operator(plan, *read_ambient(study))
    typed, notes = surface_study(study, density), euler_notes(study)
    if study.settings.metric:
        periods, more = await ambient_periods(plan, study, typed.problem)
        refuse_seams(periods, typed.problem.coordinates, typed.problem.domain)
        notes += more
    posed = _evaluable(typed)
    # Until the unknowns are fitted, `exact` has no equation to satisfy.
    exact = None if study.settings.fit else posed.exact
    jumps = check_surface_study(plan, posed.problem, exact, posed.margins)
    await jumps
    if study.settings.fit:
        fit = surface_fit(study, density)
        typed = surface_study(await _plan_fitted(plan, study, fit), density)
        posed = _evaluable(typed)
        jumps = check_surface_study(plan, posed.problem, None, posed.margins, "geometry/fitted")
        plan.sections.append(plan_fit_outputs(plan, fit, posed))
    plan.sections.append(await plan_surface(plan, posed, jumps))
    if notes:
        section = "stages.metrics.geometry:notes_section"
        plan.sections.append(plan.artifact("metrics/geometry", section, notes=notes))
    return typed


def _evaluable(study: SurfaceStudy) -> SurfaceStudy:
    exact = None if study.exact is None else without_removable(study.exact)
    return replace(study, problem=evaluable_surface(study.problem), exact=exact)


async def _plan_fitted(plan: Plan, study: Study, fit: FitStudy) -> Study:
    problem = fit.fit
    if isinstance(problem, GeodesicFit):
        problem = replace(problem, metric=evaluable_metric(problem.metric))
    else:
        problem = replace(problem, problem=evaluable_surface(problem.problem))
    return fitted(study, await plan_fit(plan, replace(fit, fit=problem)))
