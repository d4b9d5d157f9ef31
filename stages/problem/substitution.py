"""Giving parameters their values."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import sympy

Values = Mapping[sympy.Symbol, sympy.Expr]
T = TypeVar("T")


def substitute(problem: T, values: Values) -> T:
    """A copy of `problem` with the values put into every formula that it holds, at any depth."""
    item: Any = problem
    if isinstance(item, sympy.Basic):
        item = item.xreplace(values)
    elif isinstance(item, tuple):
        item = tuple(substitute(part, values) for part in item)
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        names = (field.name for field in dataclasses.fields(item))
        item = type(item)(**{name: substitute(getattr(item, name), values) for name in names})
    return item
