"""One study to run: its settings, its name, and its claim to its folders."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from pipeline.layout import Folders
from pipeline.storage.artifacts import FORMAT_VERSION, FormatError, require_readable
from pipeline.study.files import Source
from pipeline.study.model import Description
from pipeline.study.overrides import Override, apply
from pipeline.study.reading import Study, read_study
from pipeline.study.spelling import canonical
from pipeline.study.sweeps import read_sweep
from stages.problem.errors import InputError
from stages.problem.training import Device

STUDY_FILE = "artifacts/study.json"
LONGEST_NAME = 100

_BUILT_IN, _FROM_PYTHON = "the built-in study", "a dict in Python"
_RESERVED = {"gallery", "index.html", "readme.md"}  # These sit beside the studies' folders.
# A paper's numbers no longer apply once any other section has been overridden.
_SECTIONS_THAT_KEEP_THE_PROBLEM = ("baseline", "pinn", "slices", "view", "title", "reported")


@dataclass(frozen=True)
class Order:
    """`origin` tells this study from others of its name; `named` is whether the user chose that."""

    name: str
    named: bool
    origin: str
    study: Study
    folders: Folders

    @property
    def rank(self) -> int:
        """Quick studies come first. A surface's dimension is the best guide to its cost."""
        surface = self.study.settings.surface
        return len(surface.coordinates) if surface else 0

    @property
    def description(self) -> Description:
        settings = self.study.settings
        table = json.dumps(self.study.table, sort_keys=True, ensure_ascii=False, default=str)
        return Description(self.name, settings.title or self.name, table, settings.reported)

    def study_file(self) -> bytes:
        stored = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "settings": self.study.table,
        }
        return json.dumps(stored, indent=2, sort_keys=True).encode()

    def claim_folders(self) -> None:
        """Refuse to overwrite another study's results, or those of a later release."""
        try:
            stored = json.loads((self.folders.results / STUDY_FILE).read_bytes())
            version, owner = int(stored["format_version"]), str(stored["origin"])
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return
        try:
            require_readable(version)
        except FormatError as error:
            raise InputError(
                "--name", f"{self.folders.results} is {error}, or choose another name"
            ) from error
        if self.named or owner == self.origin:
            return
        if owner not in (_BUILT_IN, _FROM_PYTHON):
            file = (self.folders.results / owner).resolve()
            if not file.exists():  # It has been moved, so this may well be it.
                return
            owner = str(file)
        raise InputError(
            "--name",
            f'the results called "{self.name}" come from {owner}: give this study its own name',
        )


def order(
    source: Source, out: Path, name: str | None, overrides: tuple[Override, ...], device: Device
) -> Order:
    table = apply(canonical(source.table), overrides)
    if any(change.path[0] not in _SECTIONS_THAT_KEEP_THE_PROBLEM for change in overrides):
        table.pop("reported", None)
    study = read_study(table, source.folder, device)
    if study.settings.sweep is not None:
        _refuse_swept(overrides, study)
    chosen = source.stem if name is None else name
    _check_name(chosen)
    folders = Folders.of(out, chosen)
    return Order(chosen, name is not None, _origin(source, folders), study, folders)


def check_device(device: Device, trains_here: bool) -> None:
    """A cluster's workers may have a GPU though this machine has none."""
    if device not in get_args(Device):
        raise InputError("--device", f'"{device}" is not one of {", ".join(get_args(Device))}')
    if device == "cuda" and trains_here:
        from stages.pinn.tensors import choose_device  # Brings torch.

        choose_device(device, work=0)


def _refuse_swept(overrides: tuple[Override, ...], study: Study) -> None:
    """The sweep's own values would win without a word."""
    for swept in read_sweep(study)[0].changes:
        if any(change.path[: len(swept.path)] == swept.path for change in overrides):
            raise InputError(
                swept.key,
                "is varied by [sweep]: change its values there, or drop it with --set sweep=",
            )


def _check_name(name: str) -> None:
    if (
        not name.strip()
        or name.startswith(".")
        or re.search(r"[/\\\x00-\x1f]", name)
        or len(name) > LONGEST_NAME
    ):
        raise InputError(
            "--name",
            f"{name!r} can't name a folder: use up to {LONGEST_NAME} characters, "
            "with no slash or leading dot",
        )
    if name.lower() in _RESERVED:
        raise InputError("--name", f'"{name}" is reserved: choose another name')


def _origin(source: Source, folders: Folders) -> str:
    if source.path is None:
        return _FROM_PYTHON
    if source.built_in:
        return _BUILT_IN
    path = source.path.resolve()
    if path.drive != folders.results.drive:
        return path.as_posix()
    # Relative, so that a project folder can be moved or sent on.
    return Path(os.path.relpath(path, folders.results)).as_posix()
