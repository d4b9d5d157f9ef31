"""The jobs of a fit: it runs first, and the rest of the study is planned on its values."""

from typing import Any

from pipeline.plan import Job, Plan
from pipeline.plans.meshes import plan_mesh
from pipeline.study.model import FitStudy, GeodesicStudy, SurfaceStudy
from stages.problem.fitting import GeodesicFit

FIT = "pinn/fit"


async def plan_fit(plan: Plan, study: FitStudy) -> dict[str, float]:
    """The unknowns' values, by name. One network learns them, with the first of the seeds."""
    kind = "geodesic" if isinstance(study.fit, GeodesicFit) else "surface"
    function = f"stages.pinn.fit.{kind}:fit_{kind}"
    job = plan.artifact(FIT, function, fit=study.fit, training=study.training, seed=study.seeds[0])
    return (await job).values


def plan_fit_outputs(plan: Plan, study: FitStudy, posed: GeodesicStudy | SurfaceStudy) -> Job:
    """The observations' mesh, and the job whose value is the Section."""
    view: dict[str, Any]
    shared: dict[str, Any] = {"fitted": plan.jobs[FIT], "observations": study.fit.observations}
    if isinstance(posed, GeodesicStudy):
        coordinates = posed.metric.coordinates
        inputs, outputs = ("tau",), tuple(x.name for x in coordinates)
        function, view = "track_mesh", {"placement": posed.placement}
    else:
        coordinates = posed.problem.coordinates
        inputs, outputs = tuple(x.name for x in coordinates), (posed.problem.density.height.name,)
        function, view = "heights_mesh", {"axes": posed.slices.axes, "height": outputs[0]}
    function = f"stages.mesh.observations:{function}"
    plan_mesh(plan, "observations", function, coordinates=coordinates, **shared, **view)
    section = "stages.metrics.fit:fit_section"
    return plan.artifact("metrics/fit", section, inputs=inputs, outputs=outputs, **shared)
