"""The jobs of a sweep: a study for each member, and the table and series that gather them."""

import asyncio
from typing import Any

from pipeline.plan import Plan
from pipeline.plans.meshes import plan_frames
from pipeline.plans.study import plan_study, plan_tables
from pipeline.running.evaluation import NoValue
from pipeline.study.reading import Study
from pipeline.study.sweeps import Member, as_text, read_sweep
from stages.problem.errors import InputError

# The first of these that the members have is the one animated.
_MAIN_MESHES = ("surface", "faces", "sphere", "rays", "geodesic", "manifold")


async def plan_sweep(plan: Plan, study: Study) -> None:
    members = read_sweep(study)
    plans = [plan.member(member.label) for member in members]
    refusals = await asyncio.gather(*(_plan_member(p, m, study) for p, m in zip(plans, members)))
    if all(isinstance(refusal, InputError) for refusal in refusals):
        raise InputError("sweep", f"no member can run; {members[0].label}: {refusals[0]}")
    for own, refusal in zip(plans, refusals):
        if isinstance(refusal, InputError):
            plan.members.remove(own)
        elif refusal and refusal.outcome.postponed:
            raise refusal
    gathered = [
        {
            "folder": own.prefix.rstrip("/"),
            "values": tuple(_cell(change.value) for change in member.changes),
            "sections": [] if refusal else [job.optional for job in own.sections],
            "refusal": refusal and str(refusal),
        }
        for own, member, refusal in zip(plans, members, refusals)
    ]
    settings = [change.key for change in members[0].changes]
    plan.sections.append(
        plan.artifact(
            "metrics/sweep",
            "stages.metrics.sweep:sweep_section",
            settings=settings,
            members=gathered,
        )
    )
    plan_tables(plan)
    _plan_series(
        plan, [(m, own) for m, own, refusal in zip(members, plans, refusals) if not refusal]
    )


async def _plan_member(plan: Plan, member: Member, study: Study) -> InputError | NoValue | None:
    try:
        await plan_study(plan, member.of(study))
    except (InputError, NoValue) as refusal:
        return refusal
    return None


def _cell(value: Any) -> Any:
    return value if type(value) in (int, float) else as_text(value)


def _plan_series(plan: Plan, members: list[tuple[Member, Plan]]) -> None:
    """Time is the setting's value where that is one number, and otherwise the member's place."""
    present = (f"mesh/{name}" for name in _MAIN_MESHES)
    if not (mesh := next((m for m in present if any(m in own.jobs for _, own in members)), None)):
        return
    changes = [member.changes for member, _ in members]
    numeric = all(len(c) == 1 and not isinstance(_cell(c[0].value), str) for c in changes)
    label = changes[0][0].key.removeprefix("parameters.") if numeric else "member"
    each: list[dict[str, Any]] = [
        {
            "mesh": own.jobs[mesh].optional,
            "label": label,
            "value": float(member.changes[0].value if numeric else place),
        }
        for place, (member, own) in enumerate(members)
        if mesh in own.jobs
    ]
    plan_frames(
        plan, "sweep", "stages.mesh.sweep:member_frame", sorted(each, key=lambda e: e["value"])
    )
