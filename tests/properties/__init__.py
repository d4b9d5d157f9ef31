"""Generated problems with known answers: `ok` must mean right.

Each public module here is a family. Its `trial(random, folder)` makes up one problem from the
generator `random`, runs it as a user would with its results in `folder`, and returns a `Trial`.
"""

import pkgutil
from dataclasses import dataclass
from importlib import import_module

import numpy as np

ESTIMATES_ALLOWED = 3


@dataclass(frozen=True)
class Trial:
    """`answers` holds (name, value, right value, estimated error) for each number that is checked.

    `slack` is the absolute error of the right values themselves, rounding included.
    """

    study: dict
    status: str
    answers: list
    slack: float = 0.0

    @property
    def wrong(self):
        if self.status != "ok":
            return []
        assert self.answers
        return [
            (name, value, right, estimate)
            for name, value, right, estimate in self.answers
            if not np.all(np.abs(np.subtract(value, right)) <= self._allowed(estimate))
        ]

    def _allowed(self, estimate):
        return ESTIMATES_ALLOWED * np.asarray(estimate) + self.slack


def families():
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name for name in names if not name.startswith(("_", "test_")))


def run_trial(family, seed, folder):
    return import_module(f"{__name__}.{family}").trial(np.random.default_rng(seed), folder)
