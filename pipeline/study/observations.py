"""Columns of numbers from a CSV file, as spreadsheets save it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.study.text import read_text
from stages.problem.arrays import Array
from stages.problem.errors import InputError

LARGEST_FILE_BYTES = 256 * 2**20
LAST_HEADER_ROW = 100

KEY = "fit.observations"
_DELIMITERS = ",;\t"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ALIASES = {"τ": "tau"}


@dataclass(frozen=True)
class _Cell:
    row: int
    column: str
    text: str


def read_columns(path: Path, names: Sequence[Sequence[str]]) -> tuple[Array, list[int]]:
    """A column for each of `names`, which lists what its header may say; and the row numbers."""
    # A title or a remark in a spreadsheet's own encoding does the numbers no harm.
    text = read_text(path, LARGEST_FILE_BYTES, KEY, errors="replace")
    try:
        delimiter, header_row, header, columns = _find_header(text, names)
        rows = [(n, row) for n, row in islice(_rows(text, delimiter), header_row, None) if any(row)]
        if not rows:
            raise ValueError("there are no rows below the header")
        _check_quotes(rows, delimiter, len(names))
        cells = [cell for n, row in rows for cell in _cells(n, row, header, columns)]
        numbers = [_number(cell) for cell in cells]
        _check_decimal_marks(cells, delimiter)
    except (ValueError, csv.Error) as error:
        raise InputError(KEY, f"{path.name}: {error}") from error
    return np.reshape(numbers, (len(rows), len(names))), [n for n, _ in rows]


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return enumerate(([cell.strip() for cell in row] for row in reader), 1)


def _find_header(
    text: str, names: Sequence[Sequence[str]]
) -> tuple[str, int, list[str], list[int]]:
    """The delimiter and the row that give every wanted column, and where those columns are."""
    fewest_missing = [spellings[0] for spellings in names]
    exact = {spelling for spellings in names for spelling in spellings}
    for delimiter in _DELIMITERS:
        for number, row in islice(_rows(text, delimiter), LAST_HEADER_ROW):
            header = [cell.lstrip("# ") for cell in row]
            found = [_matching(header, spellings, exact) for spellings in names]
            missing = [spellings[0] for spellings, at in zip(names, found) if not at]
            if not missing:
                places = [at[0] for at in found]
                for spellings, at in zip(names, found):
                    if len(at) > 1 or places.count(at[0]) > 1:
                        raise ValueError(
                            f'row {number}: can\'t tell which column is "{spellings[0]}"'
                        )
                return delimiter, number, header, places
            fewest_missing = min(fewest_missing, missing, key=len)
    wanted = ", ".join(spellings[0] for spellings in names)
    hint = "; save the file as UTF-8" if "\N{REPLACEMENT CHARACTER}" in text else ""
    raise ValueError(
        f"no header row has the columns {wanted}; missing: {', '.join(fewest_missing)}{hint}"
    )


def _matching(header: list[str], spellings: Sequence[str], exact: set[str]) -> list[int]:
    """The columns with this name; else in another letter case, unless another name has them."""
    if same := [i for i, cell in enumerate(header) if cell in spellings]:
        return same
    loose = {_folded(spelling) for spelling in spellings}
    return [i for i, cell in enumerate(header) if cell not in exact and _folded(cell) in loose]


def _folded(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).casefold()
    return _ALIASES.get(plain, plain)


def _check_quotes(rows: list[tuple[int, list[str]]], delimiter: str, columns: int) -> None:
    """A quotation mark that is left open would make the rows below it part of one cell."""
    for number, row in rows:
        for line in (line for cell in row for line in cell.split("\n")[1:]):
            if sum(bool(_NUMBER.search(part)) for part in line.split(delimiter)) >= columns:
                raise ValueError(f"row {number}: an open quotation mark hides the rows below it")


def _cells(number: int, row: list[str], header: list[str], columns: list[int]) -> Iterator[_Cell]:
    if any(row[len(header) :]):
        raise ValueError(
            f"row {number} has more cells than the header; "
            "is a comma both decimal mark and separator?"
        )
    for column in columns:
        yield _Cell(number, header[column], row[column] if column < len(row) else "")


def _number(cell: _Cell) -> float:
    text = cell.text.replace("−", "-")
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
        raise _unreadable(
            cell, f'"{cell.text[:40]}" is not a number' if text else "the cell is empty"
        )
    return value


def _check_decimal_marks(cells: list[_Cell], delimiter: str) -> None:
    """Refuse a file in which a comma or a point may separate thousands."""
    commas, points = ([cell for cell in cells if mark in cell.text] for mark in ",.")
    if commas and points:
        odd = min(commas, points, key=len)[0]
        raise _unreadable(odd, f'"{odd.text}" has another decimal mark than the other cells')
    unusual = points if delimiter == ";" else commas
    if unusual and all(_MAY_BE_THOUSANDS.fullmatch(cell.text) for cell in unusual):
        first = unusual[0]
        raise _unreadable(
            first,
            f'"{first.text}" may be a decimal or thousands; '
            "save the file with decimal points, and commas between its cells",
        )


def _unreadable(cell: _Cell, cause: str) -> ValueError:
    return ValueError(f'row {cell.row}, column "{cell.column}": {cause}')
