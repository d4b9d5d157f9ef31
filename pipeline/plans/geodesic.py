"""The jobs of `[geodesic]`: the baseline, a PINN for each seed, the mesh and the section."""

from pipeline.plan import Job, Plan
from pipeline.plans.meshes import plan_mesh
from pipeline.study.model import GeodesicStudy


def plan_geodesic(plan: Plan, study: GeodesicStudy) -> Job:
    geodesic = plan.artifact(
        "baseline/geodesic",
        "stages.baseline.rays.geodesic:solve_geodesic",
        metric=study.metric,
        problem=study.geodesic,
        tolerance=study.tolerance,
    )
    networks = [
        plan.artifact(
            f"pinn/seed-{seed}",
            "stages.pinn.geodesic.train:train_geodesic",
            heavy=study.training.optimizers != ("lm",),  # The others take thousands of steps.
            metric=study.metric,
            problem=study.geodesic,
            training=study.training,
            seed=seed,
        ).optional
        for seed in study.seeds
    ]
    plan_mesh(
        plan,
        "geodesic",
        "stages.mesh.geodesics:geodesic_mesh",
        coordinates=study.metric.coordinates,
        placement=study.placement,
        geodesic=geodesic,
        networks=networks,
    )
    return plan.artifact(
        "metrics/geodesic",
        "stages.metrics.geodesic:geodesic_section",
        names=[x.name for x in study.metric.coordinates],
        geodesic=geodesic,
        tolerance=study.tolerance,
        seeds=study.seeds,
        networks=networks,
        pinn_tolerance=study.training.tolerance,
    )
