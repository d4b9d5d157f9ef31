"""The jobs of a minimal surface."""

import dataclasses

import numpy as np

from pipeline.plan import Job, Plan
from pipeline.plans.meshes import plan_frames, plan_mesh
from pipeline.study.model import SurfaceStudy
from stages.baseline.surface.support import is_supported
from stages.problem.domains import Ball
from stages.problem.errors import InputError
from stages.problem.slices import Slices

GRAPHS = "stages.mesh.surface.graphs"
VOLUMES = "stages.mesh.surface.volumes"


async def plan_surface(plan: Plan, study: SurfaceStudy, jumps: Job) -> Job:
    problem = study.problem
    classical = is_supported(problem.domain)
    if not classical and not study.seeds:
        raise InputError(
            "pinn.enabled",
            f"the PINN is the only solver for this domain in {problem.dimension} dimensions",
        )
    reason = await plan.artifact(
        "geometry/obstruction", "stages.numerics.solvability:obstruction", problem=problem
    )
    if reason:
        return plan.artifact("metrics/surface", "stages.metrics.surface:unsolvable", reason=reason)
    baseline = _plan_baseline(plan, study).optional if classical else None
    networks = {str(seed): _plan_network(plan, study, seed).optional for seed in study.seeds}
    delivery = plan.artifact(
        "mesh/delivery",
        "stages.mesh.surface.delivery:deliver",
        problem=problem,
        margins=study.margins,
        exact=study.exact,
        baseline=baseline,
        networks=list(networks.values()),
        comparable=not study.training.plain or problem.dimension <= 2,
    )
    _plan_meshes(plan, study, delivery)
    return plan.artifact(
        "metrics/surface",
        "stages.metrics.surface:surface_section",
        delivery=delivery,
        baseline=baseline,
        networks=networks,
        probes=study.probes,
        jumps=jumps,
        tolerances={"baseline": study.tolerance, "pinn": study.training.tolerance},
    )


def _plan_baseline(plan: Plan, study: SurfaceStudy) -> Job:
    return plan.artifact(
        "baseline/surface",
        "stages.baseline.surface.solve:solve_surface",
        heavy=study.problem.dimension > 2,
        problem=study.problem,
        tolerance=study.tolerance,
    )


def _plan_network(plan: Plan, study: SurfaceStudy, seed: int) -> Job:
    return plan.artifact(
        f"pinn/seed-{seed}",
        "stages.pinn.surface.train:train_surface",
        heavy=study.problem.dimension > 2 or "adam" in study.training.optimizers,
        problem=study.problem,
        training=study.training,
        seed=seed,
    )


def _plan_meshes(plan: Plan, study: SurfaceStudy, delivery: Job) -> None:
    domain, slices = study.problem.domain, study.slices
    # Each job sees only the settings that it uses, so that changing the others leaves it cached.
    graphs = dataclasses.replace(slices, count=Slices.count, values=None)
    volumes = dataclasses.replace(graphs, planes=None)
    main = "surface" if domain.dimension <= 2 else "faces"
    for name, function in (
        (main, "surface_graph"),
        ("extension", "extension_graph"),
        ("wire", "wire"),
    ):
        plan_mesh(plan, name, f"{GRAPHS}:{function}", delivery=delivery, slices=graphs)
    if domain.dimension == 3 and isinstance(domain, Ball):
        plan_mesh(plan, "solid", f"{VOLUMES}:solid", delivery=delivery, slices=volumes)
    if slices.along is not None:
        ends = domain.lower[slices.along], domain.upper[slices.along]
        values = slices.values or _even_steps(*ends, slices.count, inside=isinstance(domain, Ball))
        each = [{"delivery": delivery, "slices": volumes, "value": value} for value in values]
        plan_frames(plan, "slices", f"{VOLUMES}:slice_volume", each)
    elif domain.dimension >= 3:
        plan_mesh(plan, "volume", f"{VOLUMES}:volume", delivery=delivery, slices=volumes)


def _even_steps(low: float, high: float, count: int, inside: bool) -> list[float]:
    """A ball's two end slices would be empty, and a single slice belongs in the middle."""
    if inside or count == 1:
        return np.linspace(low, high, count + 2)[1:-1].tolist()
    return np.linspace(low, high, count).tolist()
