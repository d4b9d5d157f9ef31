"""How work runs. In Python, start from `pipeline.run` and `pipeline.load`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.api import run
    from pipeline.result import Result, load
    from stages.problem.errors import InputError

__all__ = ["InputError", "Result", "load", "run"]

# Imported on first use, so that `--help` and the workers don't pay for them.
_HOMES = {
    "run": "pipeline.api",
    "load": "pipeline.result",
    "Result": "pipeline.result",
    "InputError": "stages.problem.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
