"""Rows of Markdown tables."""

import math
from collections.abc import Iterable

from tests.benchmarks.timing import Timing

Row = dict[str, str]


def print_rows(rows: Iterable[Row]) -> None:
    """A new table starts wherever the columns change."""
    columns: list[str] = []
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)


def comparison(work: str, name: str, peer: Timing, ours: Timing, required: str, goal: str) -> Row:
    bound = "more than " if peer.capped else ""
    return {
        "Work": work,
        "Peer": name,
        "Runs, peer / ours": f"{peer.runs} / {ours.runs}",
        "Error, peer / ours": f"{error(peer)} / {error(ours)}",
        "Peer, s (+ set-up)": bound + seconds(peer),
        "Ours, s (+ set-up)": seconds(ours),
        "Cold, s": f"{bound}{figure(peer.cold)} / {figure(ours.cold)}",
        "Cold ratio": bound + ratio(peer.cold, ours.cold),
        "Ratio": f"**{bound}{ratio(peer.warm, ours.warm)}**",
        "Required": required,
        "Goal": goal,
    }


def seconds(timing: Timing) -> str:
    return f"{figure(timing.warm)} (+ {timing.setup:.2f})"


def error(timing: Timing) -> str:
    return "–" if math.isnan(timing.error) else f"{timing.error:.1e}"


def ratio(numerator: float, denominator: float) -> str:
    return f"{figure(numerator / denominator)}×"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
