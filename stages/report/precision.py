"""Results as text, with as many digits as their errors support.

A number's error is found beside it, by name: `area_error` for `area`, `std` for `value`.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stages.metrics.results import QUARTILES, Table
from stages.numerics.digits import error_text, rounded, with_error

UNDEFINED = "—"
MOST_ITEMS = 20
# Inputs and closed forms get this many digits, and what was located by a search or a mesh fewer.
DIGITS, ROUGH_DIGITS = 12, 7

_ERROR_NAMES = {"probes": "probe_errors", "end": "end_errors", "value": "std"}
_ROUGH = re.compile(r"(valid|conjugate)_radius|mesh_coordinate_\w+|\w+_at")
# These are read for their size alone. An error is rounded up, so that it still covers the truth.
_ERRORS = re.compile(r"(\w+_)?(errors?|error_estimate|std)")
_SIZES = re.compile(
    r"(\w+_)?(rmse|mae|loss|drift|change|disagreement|noise)"
    rf"|misfit( in .*)?|{'|'.join(QUARTILES)}"
)
# A curve's `error_estimate` is a share of these.
_ALONG_A_CURVE = re.compile(r"(.* )?(end|velocity)|end_velocity|length|tau")


def shown(value: Any, name: str = "", error: Any = None, plus_minus: bool = False) -> str:
    """Any value of metrics.json. `error` is a number, a list like `value`, or None if unknown."""
    value, error = plain(value), plain(error)
    if isinstance(value, list | tuple):
        errors = error if isinstance(error, list | tuple) else [error] * MOST_ITEMS
        items = (shown(v, name, e, plus_minus) for v, e in zip(value[:MOST_ITEMS], errors))
        rest = f", … {len(value)} in all" if len(value) > MOST_ITEMS else ""
        return f"({', '.join(items)}{rest})"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return UNDEFINED if value is None else str(value)
    if not math.isfinite(value):
        return UNDEFINED
    if isinstance(error, float) and error > 0:
        return (with_error if plus_minus else rounded)(value, error)
    if _ERRORS.fullmatch(name):
        return error_text(value)
    if _SIZES.fullmatch(name):
        return f"{value:.1e}" if value else "0"
    return f"{value:.{ROUGH_DIGITS if _ROUGH.fullmatch(name) else DIGITS}g}"


def shown_at(values: Mapping[str, Any], path: str, plus_minus: bool = False) -> str:
    """The value at a path such as "geodesic.end.0"."""
    item: Any = values
    name, error = "", None
    for key in path.split("."):
        item, error = plain(item), plain(error)
        if isinstance(item, Mapping):
            name = name if name == "noise" else key  # The noise is listed by the user's columns.
            item, error = item.get(key), _error_beside(item, key)
        elif isinstance(item, list | tuple) and key.isdecimal() and int(key) < len(item):
            error = error[int(key)] if isinstance(error, list | tuple) else error
            item = item[int(key)]
        else:
            return UNDEFINED
    return shown(item, name, error, plus_minus)


def shown_values(values: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, str]]:
    """Each value in nested dicts with its dotted path. A list of dicts is left to the tables."""
    for key, item in values.items():
        if isinstance(item, Mapping):
            yield from shown_values(item, f"{path}{key}.")
        elif not (isinstance(item, list | tuple) and any(isinstance(i, Mapping) for i in item)):
            name = "noise" if path.endswith("noise.") else key
            yield path + key, shown(item, name, _error_beside(values, key))


def shown_rows(table: Table, values: Mapping[str, Any], count: int) -> Iterator[list[str]]:
    """The first rows of a table. `values` are its section's, for errors that have no column."""
    for index, cells in enumerate(table.rows[:count]):
        row = dict(zip(table.columns, cells))
        if table.name == "sweep":
            yield list(_member_cells(table, cells, values, index))
        elif table.name == "fit_losses":
            yield [shown(cell, "loss") for cell in cells]
        else:
            errors = (_error_in_row(table.name, row, name, values) for name in table.columns)
            yield [shown(*entry) for entry in zip(cells, table.columns, errors)]


def plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _error_beside(values: Mapping[str, Any], key: str) -> Any:
    measure, _, percent = key.partition("_difference")
    error = values.get(_ERROR_NAMES.get(key, f"{measure}_error"))
    if error is not None:
        return 100 * error / values[f"euclidean_{measure}"] if percent else error
    share = values.get("error_estimate")
    if share is None or values.get(key) is None or not _ALONG_A_CURVE.fullmatch(key):
        return None
    return _share_of(values[key], share)


def _share_of(value: Any, share: float) -> float | None:
    """The error of a curve's number; None for one with so few digits that it was given."""
    size = float(np.nanmax(np.abs(np.array(value, dtype=float)), initial=0.0))
    given = np.ndim(value) == 0 and float(f"{size:.{ROUGH_DIGITS}g}") == size
    return None if given else share * size


def _error_in_row(
    table: str, row: Mapping[str, Any], column: str, values: Mapping[str, Any]
) -> Any:
    if table == "geodesics":
        return _error_beside({**row, "error_estimate": values.get("error_estimate")}, column)
    if table == "geodesic_ends" and row["method"] == "baseline":
        errors = (None, values["tau_error"], *values["end_errors"])
        return dict(zip(row, errors))[column]
    if table in ("geodesic_ends", "geodesic_curve") and column != "tau":
        if column.endswith(" baseline"):
            point = [cell for name, cell in row.items() if name.endswith(" baseline")]
            return _share_of(point, values["error_estimate"])
        return values.get("pinn", {}).get("rmse")
    if table == "rays" and column.endswith(" end") and math.isfinite(row["end_error"]):
        return row["end_error"]
    return _error_beside(row, column)


def _member_cells(
    table: Table, cells: tuple[Any, ...], values: Mapping[str, Any], index: int
) -> Iterator[str]:
    """A sweep's row: its settings, results named by their paths, and the member's status."""
    count, metrics = len(values["settings"]), values["members"][index]["metrics"]
    yield from map(shown, cells[:count])
    for column in table.columns[count:-1]:
        yield shown_at(metrics, column.replace("[", ".").replace("]", ""), plus_minus=True)
    yield shown(cells[-1])
