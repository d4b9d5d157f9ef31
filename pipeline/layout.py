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
        out = out.resolve()
        return cls(out / "data" / "results" / name, out / "paraview_states" / name)

    def root(self, root: Root) -> Path:
        return self.results if root == "results" else self.states


def artifact_path(job_name: str) -> str:
    return f"artifacts/{job_name}.h5"
