"""The jobs that make a mesh or a series, write its files, and outline it for the views."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.plan import Job, Plan

FILES = "stages.mesh.files"
OUTLINES = "stages.mesh.outlines"
ALSO_LEGACY = ("sphere", "surface")
SPARE_FRAMES = 2


@dataclass(frozen=True)
class Drawable:
    """The jobs that give a mesh's outline, and the files of it that a view may show first."""

    outline: Job
    files: tuple[Job, ...]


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
        plan.files(f"{job}-files", f"{FILES}:frame_files", stem=name, frames=(frame,), first=index)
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
        name: Drawable(plan.jobs[f"mesh/{name}-outline"], _first_seen(plan, name)) for name in names
    }


def _first_seen(plan: Plan, name: str) -> tuple[Job, ...]:
    """A series opens at its middle frame or, if that one failed, at one beside it."""
    pattern = re.compile(rf"mesh/{name}(-\d+)?-files")
    files = tuple(job for job in plan.jobs.values() if pattern.fullmatch(job.name))
    middle = len(files) // 2
    return files[max(middle - SPARE_FRAMES, 0) : middle + SPARE_FRAMES + 1]


def _plan_collection(plan: Plan, name: str, outliner: str, **inputs: Any) -> None:
    outline = plan.artifact(f"mesh/{name}-outline", f"{OUTLINES}:{outliner}", stem=name, **inputs)
    plan.files(f"mesh/{name}-collection", f"{FILES}:collection_file", outline=outline)
