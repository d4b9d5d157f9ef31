"""The job graph. Declaring a job runs nothing."""

from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from pipeline.layout import Folders, Root


@dataclass(frozen=True, eq=False)
class Job:
    """A call of `function`, named "module:function". Awaiting a job gives its value."""

    plan: "Plan"
    name: str
    function: str
    inputs: dict[str, Any]
    root: Root | None  # Where its files go; None if its value is stored as an artifact.
    heavy: bool

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]

    @property
    def label(self) -> str:
        return self.plan.prefix + self.name

    @property
    def optional(self) -> "IfPresent":
        return IfPresent(self)

    def __await__(self) -> Generator[Any, None, Any]:
        return self.plan.value_of(self).__await__()


@dataclass(frozen=True)
class IfPresent:
    """An input that arrives as None if its job gave no value."""

    job: Job


@dataclass(eq=False)
class Plan:
    """The jobs of one study, or of one member of a sweep.

    A job among another's inputs, also inside a tuple, list or dict, arrives as its value.
    `sections` lists the jobs whose values make up metrics.json. `admit` sees each job as it is
    declared, and raises InputError for one that couldn't run.
    """

    folders: Folders
    value_of: Callable[[Job], Awaitable[Any]]
    admit: Callable[[Job], None]
    prefix: str = ""
    jobs: dict[str, Job] = field(default_factory=dict)
    sections: list[Job] = field(default_factory=list)
    members: list["Plan"] = field(default_factory=list)

    def artifact(self, name: str, function: str, /, *, heavy: bool = False, **inputs: Any) -> Job:
        """A job whose value is stored as artifacts/<name>.h5. `heavy` ones may take seconds."""
        return self._add(Job(self, name, function, inputs, None, heavy))

    def files(
        self,
        name: str,
        function: str,
        /,
        *,
        root: Root = "results",
        heavy: bool = False,
        **inputs: Any,
    ) -> Job:
        """A job whose value is a dict from relative paths to the bytes to publish there."""
        return self._add(Job(self, name, function, inputs, root, heavy))

    def member(self, label: str) -> "Plan":
        """A plan whose files go into a subfolder, and which shares equal jobs with its siblings."""
        self.members.append(Plan(self.folders, self.value_of, self.admit, f"members/{label}/"))
        return self.members[-1]

    def all_jobs(self) -> list[Job]:
        return [job for plan in (*self.members, self) for job in plan.jobs.values()]

    def _add(self, job: Job) -> Job:
        self.admit(job)
        if self.jobs.setdefault(job.name, job) is not job:
            raise ValueError(f"two jobs are named {job.name}")
        return job


def replace_leaves(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy of nested tuples, lists and dicts, with `replace` applied to everything else."""
    if type(value) in (tuple, list):
        return type(value)(replace_leaves(item, replace) for item in value)
    if isinstance(value, dict):
        return {key: replace_leaves(item, replace) for key, item in value.items()}
    return replace(value)


def dependencies(job: Job) -> dict[Job, bool]:
    """The jobs among a job's inputs, and whether it can't do without each."""
    found: dict[Job, bool] = {}

    def note(leaf: Any) -> None:
        if isinstance(leaf, Job):
            found[leaf] = True
        elif isinstance(leaf, IfPresent):
            found.setdefault(leaf.job, False)

    replace_leaves(job.inputs, note)
    return found
