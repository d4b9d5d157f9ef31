"""What became of each ray of a fan."""

from collections.abc import Sequence

import numpy as np

from stages.baseline.rays.results import KINDS, Fan, Status
from stages.metrics.results import Section, Table

STOPS = {
    "left_domain": "left the stated domain",
    "singular": "blew up, or met a place where the metric degenerates, diverges or jumps",
    "unresolved": "ran out of steps or of double precision, with no singularity in sight",
}
_MOST_ROWS = 10_000  # Of a larger fan the table has an even selection; the mesh has every ray.


def rays_section(names: Sequence[str], blocks: Sequence[Fan], tolerance: float) -> Section:
    labels, status, kinds, drift, error = (
        np.concatenate([getattr(fan, name) for fan in blocks])
        for name in ("labels", "status", "kinds", "drift", "error_estimate")
    )
    reached = np.concatenate([fan.taus[:, -1] for fan in blocks])
    ends = np.concatenate([fan.points[:, -1] for fan in blocks])
    counts = {code.label: int(np.sum(status == code)) for code in Status}
    shown = slice(None, None, -(-len(labels) // _MOST_ROWS))
    listed = {
        "s": labels[shown].tolist(),
        "status": [Status(code).label for code in status[shown]],
        "kind": [KINDS[kind] for kind in kinds[shown]],
        "tau": reached[shown].tolist(),
    }
    columns = (*listed, *(f"{name} end" for name in names), "drift", "error_estimate")
    numbers = np.column_stack([ends, drift, error])[shown].T.tolist()
    table = Table("rays", "Where each ray ends", columns, tuple(zip(*listed.values(), *numbers)))
    values = {
        "count": len(labels),
        "counts": counts,
        "drift": drift.max(),
        "error_estimate": error.max(),
        **listed,
        "end": ends[shown],
    }
    kind = " or ".join(KINDS[kind] for kind in np.unique(kinds))
    tally = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    headline = (
        ("rays", f"{len(labels)} {kind}: {tally}"),
        ("ray error", f"at most {error.max():.1e}; drift of g(v, v) {drift.max():.1e}"),
    )
    notes = [
        f"{counts[label]} of the {len(labels)} rays {what}, the first at "
        f"τ = {reached[status == Status[label.upper()]].min():.9g}."
        for label, what in STOPS.items()
        if counts[label]
    ]
    if error.max() > tolerance:
        notes.append(
            f"{np.sum(error > tolerance)} rays are short of the tolerance {tolerance:g}. The "
            f"worst, s = {labels[error.argmax()]:g}, is off by {error.max():.1e} of its range."
        )
    if len(listed["s"]) < len(labels):
        notes.append(f"One ray in {shown.step} is listed; rays.vtu has them all.")
    return Section("rays", values, headline, (table,), tuple(notes))
