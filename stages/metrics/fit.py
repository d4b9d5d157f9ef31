"""The fitted unknowns with their standard deviations, and what is left of the observations."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stages.metrics.results import Section, Table
from stages.pinn.fit.results import FitStatus, Fitted
from stages.pinn.results import History
from stages.problem.fitting import Observations

_WARNINGS: dict[FitStatus, str] = {
    "poor_fit": (
        "The misfit is systematic, not noise: the model doesn't describe the observations, or the "
        "first guesses led to a wrong minimum. The values may be off by more than their std."
    ),
    "not_converged": (
        "The fit stopped before it settled, so the values may be off by more than their std. "
        "Try other first guesses, or narrower bounds."
    ),
}


def fit_section(
    fitted: Fitted, observations: Observations, inputs: tuple[str, ...], outputs: tuple[str, ...]
) -> Section:
    """`inputs` and `outputs` name the observations' columns."""
    estimates = [
        (name, None if name in fitted.undetermined else value, fitted.std.get(name))
        for name, value in fitted.values.items()
    ]
    misfit = float(np.sqrt(np.mean(fitted.misfit**2)))
    values = {
        "status": fitted.status,
        "parameters": _parameters(estimates, fitted.undetermined),
        "observations": len(fitted.misfit),
        "misfit": misfit,
        "noise": dict(zip(outputs, fitted.noise)),
        "seed": fitted.seed,
        "steps": fitted.steps,
    }
    summary = f"{fitted.status}; RMS misfit {misfit:.2g} over {len(fitted.misfit)} observations"
    headline = (("fit", summary), *((name, _told(*numbers)) for name, *numbers in estimates))
    columns = (*inputs, *outputs, *(f"misfit in {name}" for name in outputs))
    rows = np.column_stack([observations.inputs, observations.values, fitted.misfit]).tolist()
    tables = (
        Table("fit", "Fitted values", ("unknown", "value", "std"), tuple(estimates)),
        Table("observations", "Observations, less the fit", columns, tuple(map(tuple, rows))),
        _loss_table(fitted.history),
    )
    return Section("fit", values, headline, tables, tuple(_notes(fitted)))


def _loss_table(history: History) -> Table:
    """The total is left out: its weights change from one round of the fit to the next."""
    columns = (history.steps, history.data, history.pde, history.boundary)
    rows = tuple(zip(*(column.tolist() for column in columns)))
    return Table("fit_losses", "The fit's losses", ("step", "data", "pde", "boundary"), rows)


def _parameters(
    estimates: list[tuple[str, float | None, float | None]], reasons: dict[str, str]
) -> dict[str, dict[str, Any]]:
    """Components such as "start.r" are gathered into lists under their vector's name."""
    parameters: dict[str, dict[str, Any]] = {}
    for name, value, std in estimates:
        entry = {"value": value, "std": std, "reason": reasons.get(name)}
        vector, _, component = name.partition(".")
        if not component:
            parameters[name] = entry
            continue
        for key, item in entry.items():
            parameters.setdefault(vector, {}).setdefault(key, []).append(item)
    return parameters


def _told(value: float | None, std: float | None) -> str:
    if value is None:
        return "undetermined"
    return f"{value:.10g}" + ("" if std is None else f" ± {std:.2g}")


def _notes(fitted: Fitted) -> Iterator[str]:
    if fitted.status in _WARNINGS:
        yield _WARNINGS[fitted.status]
    for name, reason in fitted.undetermined.items():
        yield (
            f"{name} is undetermined: {reason}. The rest of the study uses "
            f"{fitted.values[name]:.6g}, which fits as well as other values."
        )
    for name in fitted.at_bounds:
        yield f"{name} stopped at its bound; a value beyond it would fit better."
    if np.isnan(fitted.noise).any():
        yield "There is no std: no observation is left over to measure the noise by."
