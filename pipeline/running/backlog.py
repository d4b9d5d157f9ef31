"""How much work is due, judged by the jobs that have run."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.plan import Job

_HEAVY_SECONDS = 10.0  # The least that a heavy job is taken to need.
# Processes take some 5 s to start, import and stop. Two threads that take turns at Python lose up
# to a quarter of their jobs' summed time against them.
_WORTH_PROCESSES = 20.0

Kind = tuple[str, bool]
"""A job's function, and whether it is heavy."""


class Backlog:
    """A job is expected to take as long as the quickest of its kind so far."""

    def __init__(self) -> None:
        self._due: Counter[Kind] = Counter()
        self._seconds: dict[Kind, float] = {}

    @contextmanager
    def holding(self, job: Job) -> Iterator[None]:
        self._due[job.function, job.heavy] += 1
        try:
            yield
        finally:
            self._due[job.function, job.heavy] -= 1

    def learn(self, job: Job, seconds: float) -> None:
        kind = job.function, job.heavy
        self._seconds[kind] = min(seconds, self._seconds.get(kind, seconds))

    @property
    def repays_processes(self) -> bool:
        """A job alone gains nothing from them, however long it is."""
        each = {kind: self._expected(kind) for kind in +self._due}
        total = sum(self._due[kind] * seconds for kind, seconds in each.items())
        return min(total, 2 * (total - max(each.values(), default=0.0))) >= _WORTH_PROCESSES

    def _expected(self, kind: Kind) -> float:
        _, heavy = kind
        return max(self._seconds.get(kind, 0.0), _HEAVY_SECONDS if heavy else 0.0)
