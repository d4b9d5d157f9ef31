"""The jobs of the report stage: states, pictures, figures and pages."""

import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pipeline.names import readable
from pipeline.plan import IfPresent, Job, Plan
from pipeline.plans.meshes import drawables
from pipeline.study.model import Description, GeodesicStudy, SurfaceStudy

LIBRARIES = ("metriscope", "numpy", "scipy", "sympy", "llvmlite", "torch", "vtk", "pyvista", "dask")


def plan_report(
    plan: Plan, description: Description, study: GeodesicStudy | SurfaceStudy | None = None
) -> None:
    """A sweep has no one `study`. Inputs are optional, so that a report shows whatever there is."""
    meshes = drawables(plan)
    outlines = {name: mesh.outline.optional for name, mesh in meshes.items()}
    views = plan.artifact("report/views", "stages.report.views:choose_views", outlines=outlines)
    files = [job.optional for mesh in meshes.values() for job in mesh.files]
    models = plan.artifact(
        "report/models", "stages.report.models:browser_models", views=views, files=files
    )
    pictures = plan.files(
        "report/pictures", "stages.report.pictures:picture_files", views=views, files=files
    )
    plan.files(
        "report/states",
        "stages.report.states:state_files",
        root="states",
        views=views,
        results=readable(plan.folders.results.as_posix()),
        from_states=_relative(plan.folders.results, plan.folders.states),
    )
    formulas = plan.jobs.get("geometry/formulas")
    plan.files(
        "report/page",
        "stages.report.page:report_file",
        name=description.name,
        title=description.title,
        settings=description.settings,
        reported=description.reported,
        versions=_versions(),
        statement=_plan_statement(plan, study).optional if study else None,
        formulas=formulas.optional if formulas else None,
        sections={job.name: job.optional for job in plan.sections},
        views=views.optional,
        images=[pictures.optional, *_plan_figures(plan)],
        models=models.optional,
        states=_relative(plan.folders.states, plan.folders.results),
    )


def plan_index(plan: Plan, studies: dict[str, dict[str, Any]]) -> None:
    """`studies` holds each one's metrics. The plan's results folder is the one that they lie in."""
    paths = {name: plan.folders.results / name / "figures" / "thumbnail.png" for name in studies}
    thumbnails = {
        readable(name): path.read_bytes() for name, path in paths.items() if path.is_file()
    }
    studies = {readable(name): metrics for name, metrics in studies.items()}
    plan.files(
        "report/index", "stages.report.page:index_file", studies=studies, thumbnails=thumbnails
    )


def _plan_figures(plan: Plan) -> list[IfPresent]:
    sections = [job.optional for job in plan.sections]
    jobs = [plan.files("report/figures", "stages.report.figures:table_figures", sections=sections)]
    if networks := [j.optional for name, j in plan.jobs.items() if name.startswith("pinn/seed-")]:
        jobs.append(
            plan.files("report/losses", "stages.report.losses:loss_figures", networks=networks)
        )
    return [job.optional for job in jobs]


def _plan_statement(plan: Plan, study: GeodesicStudy | SurfaceStudy) -> Job:
    if isinstance(study, SurfaceStudy):
        function = "stages.report.statement:surface_statement"
        return plan.artifact("report/statement", function, problem=study.problem, exact=study.exact)
    return plan.artifact(
        "report/statement",
        "stages.report.statement:geodesic_statement",
        metric=study.symbolic_metric,
        parameters=study.parameters,
        geodesic=study.geodesic,
        sphere=study.sphere,
    )


def _relative(folder: Path, start: Path) -> str:
    return readable(Path(os.path.relpath(folder, start)).as_posix())


@cache
def _versions() -> tuple[tuple[str, str], ...]:
    """A checkout needn't be installed, and then has no version of its own."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in LIBRARIES)
    installed = ((name, library.version) for name, library in found if library)
    return (*installed, ("Python", platform.python_version()))
