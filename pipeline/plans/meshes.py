"""The jobs that make a mesh or a series, write its files, and outline it for the views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.plan import Job, Plan

FILES = "stages.mesh.files"
OUTLINES = "stages.mesh.outlines"
ALSO_LEGACY = ("sphere", "surface")


@dataclass(frozen=True)
class Drawable:
    """The jobs that give a mesh's outline, and the file of it that a view shows first."""

    outline: Job
    files: Job


def plan_mesh(plan: Plan, name: str, function: str, /, **inputs: Any) -> Job:
    """`function` returns a Mesh, a Volume, or None if there is nothing to draw."""
    mesh = plan.artifact(f"mesh/{name}", function, **inputs)
    legacy = name in ALSO_LEGACY
    plan.files(f"mesh/{name}-files", f"{FILES}:mesh_files", stem=name, mesh=mesh, legacy=legacy)
    plan.artifact(f"mesh/{name}-outline", f"{OUTLINES}:mesh_outline", stem=name, mesh=mesh)
    return mesh


def plan_series(plan: Plan, name: str, function: str, /, **inputs: Any) -> Job:
    """`function` returns all the Frames at once."""
    frames = plan.artifact(f"mesh/{name}", function, **inputs)
    plan.files(f"mesh/{name}-files", f"{FILES}:frame_files", stem=name, frames=frames)
    _plan_collection(plan, name, "series_outline", frames=frames)
    return frames


def plan_frames(
    plan: Plan, name: str, function: str, each: Sequence[Mapping[str, Any]]
) -> tuple[Job, ...]:
    """`function` returns one Frame or None from each set of inputs, so no job holds them all.

    A frame that fails is left out of the series. Views open at the middle one.
    """
    frames, outlines = [], []
    for index, inputs in enumerate(each):
        job = f"mesh/{name}-{index:03d}"
        frame = plan.artifact(job, function, **inputs)
        files = f"mesh/{name}-files" if index == len(each) // 2 else f"{job}-files"
        plan.files(files, f"{FILES}:frame_files", stem=name, frames=(frame,), first=index)
        outline = plan.artifact(
            f"{job}-bounds", f"{OUTLINES}:frame_outline", stem=name, index=index, frame=frame
        )
        frames.append(frame)
        outlines.append(outline.optional)
    if frames:
        _plan_collection(plan, name, "join", outlines=outlines)
    return tuple(frames)


def drawables(plan: Plan) -> dict[str, Drawable]:
    """Every mesh and series planned so far, by name."""
    names = (
        job.removeprefix("mesh/").removesuffix("-outline")
        for job in plan.jobs
        if job.startswith("mesh/") and job.endswith("-outline")
    )
    return {
        name: Drawable(plan.jobs[f"mesh/{name}-outline"], plan.jobs[f"mesh/{name}-files"])
        for name in names
    }


def _plan_collection(plan: Plan, name: str, outliner: str, **inputs: Any) -> None:
    outline = plan.artifact(f"mesh/{name}-outline", f"{OUTLINES}:{outliner}", stem=name, **inputs)
    plan.files(f"mesh/{name}-collection", f"{FILES}:collection_file", outline=outline)
