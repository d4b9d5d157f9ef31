"""The jobs of `[rays]`: a fan traced in blocks, its mesh and its section."""

from pipeline.plan import Job, Plan
from pipeline.plans.meshes import plan_mesh
from pipeline.study.model import GeodesicStudy
from stages.problem.geodesics import Rays

_BLOCK = 16_384  # Rays in a job: under a second's work.


def plan_rays(plan: Plan, study: GeodesicStudy) -> Job:
    rays = study.rays
    assert rays is not None
    count = len(rays.labels)
    parts = [slice(first, first + _BLOCK) for first in range(0, count, _BLOCK)]
    blocks = [
        plan.artifact(
            f"baseline/rays-{index:03d}",
            "stages.baseline.rays.fan:trace_fan",
            metric=study.metric,
            rays=Rays(rays.labels[part], rays.starts[part], rays.velocities[part], rays.tau),
            tolerance=study.tolerance,
            whole_count=count,
        )
        for index, part in enumerate(parts)
    ]
    plan_mesh(
        plan,
        "rays",
        "stages.mesh.geodesics:rays_mesh",
        coordinates=study.metric.coordinates,
        placement=study.placement,
        blocks=blocks,
    )
    return plan.artifact(
        "metrics/rays",
        "stages.metrics.rays:rays_section",
        names=[x.name for x in study.metric.coordinates],
        blocks=blocks,
        tolerance=study.tolerance,
    )
