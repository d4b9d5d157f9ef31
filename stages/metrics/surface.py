"""A minimal surface's area, probes and errors, by each method and as delivered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from stages.geometry.results import Jump
from stages.mesh.surface.results import Delivery
from stages.metrics.results import Section, Table
from stages.metrics.surface_errors import Distances, Heights, interior
from stages.problem.arrays import Array

if TYPE_CHECKING:
    from stages.baseline.surface.results import SplineSurface
    from stages.pinn.surface.results import TrainedSurface

_NAMES = {"baseline": "baseline", "pinn": "PINN"}
_NO_SURFACE = ("failed", "no_solution")
_NUMBERS = ("area", "area_error", "probes", "error", "interior_error", "error_estimate")
_ESTIMATES_MAY_MISS_BY = 3
_ROUNDING = 2e-14  # As a share of the heights: on a plane, both estimates may be zero.
_JUMPS_TOLD = 3
_SEEDS_COMPARED = 10


@dataclass(frozen=True)
class _Gauges:
    """Where solutions are read."""

    probes: Array
    whole: Distances
    inner: Distances


def unsolvable(reason: str, status: str = "no_solution") -> Section:
    values = {"status": status, "reason": reason} | dict.fromkeys(("method", *_NUMBERS[:3]))
    return Section("surface", values, (("surface", status),), notes=(reason,), delivered=False)


def surface_section(
    delivery: Delivery | None,
    baseline: "SplineSurface | None",
    networks: "Mapping[str, TrainedSurface | None]",
    probes: Array,
    jumps: Sequence[Jump],
) -> Section:
    """`networks` is by seed, with None for one whose job failed."""
    if delivery is None:
        return _undelivered([s for s in (baseline, *networks.values()) if s])
    exact, domain = delivery.exact_heights, delivery.problem.domain
    gauges = _Gauges(probes, Distances(domain), Distances(interior(domain)))
    methods: dict[str, dict[str, Any]] = {}
    if baseline:
        methods["baseline"] = _method(baseline, gauges, exact)
    if networks:
        methods["pinn"] = _pinn(delivery, networks, gauges, exact)
    chosen = methods[delivery.method]
    values = {
        "status": chosen["status"],
        "method": delivery.method,
        **{key: chosen[key] for key in ("area", "area_error", "error_estimate", "probes")},
        "jumps": [{"between": j.keys, "size": j.size, "place": j.place} for j in jumps],
        **methods,
    }
    tables = [_probe_table(delivery, probes, methods), _seed_table(methods), _level_table(baseline)]
    return Section(
        "surface",
        values,
        _headline(values, methods),
        tuple(table for table in tables if table.rows),
        (*_method_notes(delivery, methods, gauges.whole), *_jump_notes(delivery, jumps)),
    )


def _undelivered(solutions: Sequence[Any]) -> Section:
    for solution in solutions:
        if solution.status == "no_solution":
            return unsolvable(solution.reason)
    if any(solution.status != "failed" for solution in solutions):
        return unsolvable("The minimal surface leaves the stated domain of the metric.")
    reasons = dict.fromkeys(solution.reason for solution in solutions)
    return unsolvable(" ".join(["No method could give a surface.", *reasons]), "failed")


def _method(solution: Any, gauges: _Gauges, truth: Heights | None) -> dict[str, Any]:
    if solution is None:
        return {"status": "failed", "stop": None, "reason": "Its job failed."} | dict.fromkeys(
            _NUMBERS
        )
    entry = {key: getattr(solution, key) for key in ("status", "stop", "reason")}
    if solution.status in _NO_SURFACE:
        return entry | dict.fromkeys(_NUMBERS)
    return entry | {
        "area": solution.area,
        "area_error": solution.area_error,
        "probes": solution(gauges.probes).tolist() if len(gauges.probes) else [],
        "error": truth and gauges.whole(solution, truth),
        "interior_error": truth and gauges.inner(solution, truth),
        "error_estimate": solution.error_estimate,
    }


def _pinn(
    delivery: Delivery,
    networks: "Mapping[str, TrainedSurface | None]",
    gauges: _Gauges,
    exact: Heights | None,
) -> dict[str, Any]:
    truth = exact or (delivery.baseline if delivery.comparable else None)
    seeds = [
        {"seed": int(seed)} | _method(network, gauges, truth) | _training(network)
        for seed, network in networks.items()
    ]
    best_seed = delivery.network and delivery.network.seed
    best = next((entry for entry in seeds if entry["seed"] == best_seed), seeds[0])
    usable = [n for n in networks.values() if n and n.status not in _NO_SURFACE]
    pairs = combinations(usable[:_SEEDS_COMPARED], 2)
    spread = max((gauges.whole(*pair) for pair in pairs), default=None)
    summary = {key: value for key, value in best.items() if key != "seed"}
    return summary | {"best_seed": best_seed, "seed_disagreement": spread, "seeds": seeds}


def _training(network: "TrainedSurface | None") -> dict[str, Any]:
    """The losses are unweighted, and those of the last step."""
    if network is None or not len(network.history.steps):
        return dict.fromkeys(("steps", "pde_loss", "boundary_loss"))
    history = network.history
    return {
        "steps": network.steps,
        "pde_loss": history.pde[-1],
        "boundary_loss": history.boundary[-1],
    }


def _headline(
    values: dict[str, Any], methods: dict[str, dict[str, Any]]
) -> tuple[tuple[str, str], ...]:
    rows = [
        ("surface", f"{values['status']}; u comes from the {_NAMES[values['method']]}"),
        ("area", f"{values['area']:.12g} ± {values['area_error']:.1e}"),
    ]
    for method, entry in methods.items():
        errors = (("estimated", entry["error_estimate"]), ("measured", entry["error"]))
        told = [f"{kind} RMS error {error:.1e}" for kind, error in errors if error is not None]
        rows.append((_NAMES[method], "; ".join([entry["status"], *told])))
    return tuple(rows)


def _method_notes(
    delivery: Delivery, methods: dict[str, dict[str, Any]], distance: Distances
) -> Iterator[str]:
    for method, entry in methods.items():
        if entry["status"] != "ok":
            yield f"The {_NAMES[method]}'s status is {entry['status']}. {entry['reason']}"
    baseline, network = delivery.baseline, delivery.network
    if network and not delivery.comparable:
        spread = methods["pinn"]["seed_disagreement"]
        yield (
            "The paper's recipe gives the PINN data on the edges alone, which determines no "
            "surface, so it isn't scored against the baseline."
            + (f" Its seeds differ by {spread:.1e} RMS." if spread is not None else "")
        )
    elif network and baseline:
        gap = distance(network, baseline)
        allowed = sum(entry["error_estimate"] for entry in methods.values())
        rounding = _ROUNDING * np.abs(baseline.coefficients).max()
        if gap > _ESTIMATES_MAY_MISS_BY * allowed + rounding:
            yield f"The methods differ by {gap:.1e} RMS, more than their estimates allow."
    elif network and delivery.exact is None:
        yield "The PINN's error is null: there is no baseline or exact solution to measure it by."


def _jump_notes(delivery: Delivery, jumps: Sequence[Jump]) -> Iterator[str]:
    for jump in jumps[:_JUMPS_TOLD]:
        place = ", ".join(
            f"{x} = {v:.6g}" for x, v in zip(delivery.problem.coordinates, jump.place)
        )
        first, second = jump.keys
        yield f'The data jumps by {jump.size:.3g} at {place}, where "{first}" meets "{second}".'
    if len(jumps) > _JUMPS_TOLD:
        yield f"metrics.json lists {len(jumps) - _JUMPS_TOLD} more jumps."


def _probe_table(delivery: Delivery, probes: Array, methods: dict[str, dict[str, Any]]) -> Table:
    heights = {"u": methods[delivery.method]["probes"]}
    heights |= {f"u_{m}": entry["probes"] for m, entry in methods.items() if entry["probes"]}
    columns = (*(x.name for x in delivery.problem.coordinates), *heights)
    rows = tuple((*point, *u) for point, *u in zip(probes.tolist(), *heights.values()))
    return Table("probes", "u at the probes", columns, rows)


def _seed_table(methods: dict[str, dict[str, Any]]) -> Table:
    columns = (
        "seed",
        "status",
        "stop",
        "steps",
        "area",
        "error",
        "interior_error",
        "error_estimate",
        "pde_loss",
        "boundary_loss",
    )
    seeds = methods.get("pinn", {}).get("seeds", ())
    rows = tuple(tuple(entry[column] for column in columns) for entry in seeds)
    return Table("surface_seeds", "The PINN, for each seed", columns, rows)


def _level_table(baseline: "SplineSurface | None") -> Table:
    columns = ("unknowns", "area", "change", "newton_steps")
    levels = baseline.levels if baseline else ()
    rows = tuple(tuple(getattr(level, column) for column in columns) for level in levels)
    return Table("surface_refinement", "The baseline, as its grid is refined", columns, rows)
