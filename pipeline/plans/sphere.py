"""The jobs of a geodesic sphere, and of the surface drawn behind the curves of a 2D study."""

from typing import Any

from sympy import Symbol
from sympy.core.function import AppliedUndef

from pipeline.plan import IfPresent, Job, Plan
from pipeline.plans.meshes import plan_frames, plan_mesh, plan_series
from pipeline.study.model import GeodesicStudy
from stages.problem.errors import InputError
from stages.problem.geodesics import vertex_count

SOLVERS, MESHES = "stages.baseline.sphere", "stages.mesh.sphere"
# The coarsest quadrature over directions grows threefold with each dimension.
HIGHEST_DIMENSION = 8
BLOCK_SIZE = 65_536
# A polar grid's spikes are thinned along with its growth; more than these would hide one another.
POLAR_SPIKES, FITTED_SPIKES, FITTED_CIRCLE_SPIKES = 2500, 500, 64
CURVES = ("baseline/geodesic", "baseline/rays-", "baseline/sphere-layers")


def plan_sphere(plan: Plan, study: GeodesicStudy) -> Job:
    metric, sphere, placement = study.metric, study.sphere, study.placement
    if metric.dimension > HIGHEST_DIMENSION:
        raise InputError("sphere", f"is limited to {HIGHEST_DIMENSION} dimensions")
    problem = {"metric": metric, "sphere": sphere, "tolerance": study.tolerance}
    measures = plan.artifact(
        "baseline/sphere-measures",
        f"{SOLVERS}.measures:measure",
        heavy=metric.dimension > 4,
        **problem,
    )
    # The front can be drawn even if it couldn't be measured.
    grid, blocks = _plan_front(plan, study, measures.optional, **problem)
    _plan_inside(plan, study, grid, **problem, measures=measures)
    return plan.artifact(
        "metrics/sphere",
        "stages.metrics.sphere:sphere_section",
        metric=metric,
        placement=placement,
        sphere=sphere,
        measures=measures,
        grid=grid,
        blocks=blocks,
    )


def plan_manifold(plan: Plan, study: GeodesicStudy) -> None:
    """Call it after the curves are planned: the surface is drawn around them."""
    metric = study.metric
    unknown = (part.atoms(Symbol, AppliedUndef) for part in (metric.matrix, *metric.domain))
    valued = set().union(*unknown) <= set(metric.coordinates)
    curves = [job.optional for name, job in plan.jobs.items() if name.startswith(CURVES)]
    if metric.dimension == 2 and valued:
        plan_mesh(
            plan,
            "manifold",
            f"{MESHES}.manifold:manifold_mesh",
            metric=metric,
            placement=study.placement,
            curvature=_plan_curvature(plan, study),
            curves=curves,
        )


def _plan_front(
    plan: Plan, study: GeodesicStudy, measures: IfPresent, **rays: Any
) -> tuple[Job, list[Job]]:
    """The display grid, and the blocks of its rays."""
    counts, fronts = study.directions, f"{SOLVERS}.fronts"
    if counts is None:
        grid = plan.artifact(
            "baseline/sphere-grid",
            f"{SOLVERS}.grids:fitted_grid",
            metric=study.metric,
            sphere=study.sphere,
            placement=study.placement,
        )
        blocks = [plan.artifact("baseline/sphere-front", f"{fronts}:trace_grid", **rays, grid=grid)]
    else:
        grid = plan.artifact(
            "baseline/sphere-grid",
            f"{SOLVERS}.grids:polar_grid",
            counts=counts,
            dimension=study.metric.dimension,
        )
        blocks = [
            plan.artifact(
                f"baseline/sphere-front-{start // BLOCK_SIZE:03d}",
                f"{fronts}:trace_block",
                **rays,
                measures=measures,
                counts=counts,
                start=start,
                stop=start + BLOCK_SIZE,
            )
            for start in range(0, vertex_count(counts), BLOCK_SIZE)
        ]
    layers = plan.artifact(
        "baseline/sphere-layers", f"{fronts}:trace_layers", **rays, grid=counts or grid
    )

    view = {**_view(study), "sphere": study.sphere}
    for name, reference in (("sphere", False), ("reference_sphere", True)):
        function = f"{MESHES}.fronts:sphere_mesh"
        plan_mesh(plan, name, function, **view, grid=grid, blocks=blocks, reference=reference)
    fitted = FITTED_CIRCLE_SPIKES if study.metric.dimension == 2 else FITTED_SPIKES
    most = POLAR_SPIKES if counts else fitted
    plan_mesh(plan, "spikes", f"{MESHES}.fronts:spikes_mesh", **view, layers=layers, most=most)
    plan_series(plan, "growth", f"{MESHES}.fronts:growth_frames", **view, layers=layers)
    return grid, blocks


def _plan_inside(plan: Plan, study: GeodesicStudy, grid: Job, **rays: Any) -> None:
    """The conjugate locus, and the ball."""
    locus = plan.artifact("baseline/sphere-locus", f"{SOLVERS}.fronts:trace_locus", **rays)
    plan_mesh(plan, "conjugate_locus", f"{MESHES}.fronts:locus_mesh", **_view(study), locus=locus)
    if study.metric.dimension <= 3:
        fitted = None if study.directions else grid
        ball = plan.artifact(
            "baseline/sphere-ball", f"{SOLVERS}.fronts:trace_ball", **rays, grid=fitted
        )
        plan_mesh(
            plan,
            "ball",
            f"{MESHES}.ball:ball_mesh",
            **_view(study),
            sphere=study.sphere,
            layers=ball,
            curvature=_plan_curvature(plan, study),
        )
    elif study.metric.dimension == 4:
        slices = study.slices
        inputs = {
            "coordinates": study.metric.coordinates,
            "sphere": study.sphere,
            "samples": plan.artifact(
                "baseline/sphere-ball", f"{SOLVERS}.distance:sample_distance", **rays
            ),
            "curvature": _plan_curvature(plan, study),
            "slices": slices,
        }
        count = 1 if slices.along is None else len(slices.values or range(slices.count))
        each = [{**inputs, "index": index} for index in range(count)]
        plan_frames(plan, "slices", f"{MESHES}.ball:slice_frame", each)


def _plan_curvature(plan: Plan, study: GeodesicStudy) -> Job:
    return plan.jobs.get("geometry/scalar") or plan.artifact(
        "geometry/scalar",
        "stages.geometry.scalar:scalar_curvature_forms",
        metric=study.metric,
        typed=study.typed_metric,
    )


def _view(study: GeodesicStudy) -> dict[str, Any]:
    return {"coordinates": study.metric.coordinates, "placement": study.placement}
