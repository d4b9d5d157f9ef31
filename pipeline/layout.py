"""The names of the stages, and where a study's files go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STAGES = ("geometry", "baseline", "pinn", "mesh", "metrics", "report")

Root = Literal["results", "states"]


@dataclass(frozen=True)
class Folders:
    """The two absolute folders that belong to one study."""

    results: Path
    states: Path

    @classmethod
    def of(cls, out: Path, name: str) -> "Folders":
        return cls(results_folder(out) / name, out.resolve() / "paraview_states" / name)

    def root(self, root: Root) -> Path:
        return self.results if root == "results" else self.states


def results_folder(out: Path) -> Path:
    """The one that holds each study's."""
    return out.resolve() / "data" / "results"


def artifact_path(job_name: str) -> str:
    return f"artifacts/{job_name}.h5"
