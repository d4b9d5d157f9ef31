"""metrics.json: the sections' values and the timings, which no job's result may hold."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pipeline.layout import STAGES
from pipeline.storage.artifacts import FORMAT_VERSION
from stages.metrics.results import Section

METRICS_FILE = "metrics.json"


def metrics_file(
    sections: Iterable[Section], seconds: Mapping[str, float], failures: Mapping[str, str]
) -> bytes:
    """`seconds` and `failures` are by the names of jobs."""
    document: dict[str, Any] = {"format_version": FORMAT_VERSION}
    notes = {}
    for section in sections:
        document[section.name] = values = _strict(section.values)
        for seed in (values.get("pinn") or {}).get("seeds") or ():
            seed["seconds"] = seconds.get(f"pinn/seed-{seed['seed']}")
        if section.notes:
            notes[section.name] = section.notes
    document |= {"notes": notes, "failures": failures, "seconds": _by_stage(seconds)}
    return json.dumps(document, indent=2, allow_nan=False).encode() + b"\n"


def without_timings(item: Any) -> Any:
    if isinstance(item, dict):
        return {key: without_timings(part) for key, part in item.items() if key != "seconds"}
    return [without_timings(part) for part in item] if isinstance(item, list) else item


def _by_stage(seconds: Mapping[str, float]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for name, time in sorted(seconds.items()):
        stage = name.split("/")[-2]
        totals[stage] = totals.get(stage, 0.0) + time
    return {stage: totals[stage] for stage in STAGES if stage in totals}


def _strict(item: Any) -> Any:
    if isinstance(item, np.ndarray | np.generic):
        item = item.tolist()
    if isinstance(item, dict):
        return {key: _strict(part) for key, part in item.items()}
    if isinstance(item, list | tuple):
        return [_strict(part) for part in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
