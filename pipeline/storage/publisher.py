"""The one place where outputs are written, replaced and removed.

A finished job's files wait in a pending folder, where a later run can find them too. They replace
earlier results only in `commit`, by renaming. So a run that is killed or fills the disk keeps its
finished jobs, and leaves the earlier results whole.
"""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from pipeline.layout import Folders
from pipeline.storage.manifest import Record, read_manifest
from pipeline.storage.sources import digest, recall_summaries, saved_summaries

UNFINISHED = "UNFINISHED.txt"
UNFINISHED_TEXT = (
    "The latest run of this study has not finished, so the files here may be incomplete or come "
    "from earlier settings. Run it again to finish it.\n"
)
_BOOKS = ".cache"
_KEPT = "kept"


@dataclass(frozen=True)
class _File:
    root: Path
    relative: str
    hash: str

    @property
    def target(self) -> Path:
        return self.root / self.relative

    @property
    def pending(self) -> Path:
        return self.root / _BOOKS / "pending" / digest(os.fsencode(self.relative + self.hash))[:32]


class Publisher:
    """For one study's folders. Whoever writes through it must hold the study's lock."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._manifest = folders.results / _BOOKS / "manifest.jsonl"
        self._summaries = self._manifest.with_name("sources.json")
        self._records: list[Record] = []
        self._by_key: dict[str, dict[str, list[Record]]] = defaultdict(dict)  # Then by prefix.
        self._latest: dict[tuple[str, str], Record] = {}
        self._by_hash: dict[str, list[_File]] = defaultdict(list)
        self._hashes: dict[Path, str | None] = {}
        self._held: dict[str, bytes] = {}
        for record in read_manifest(self._manifest):
            self._index(record)
        self._earlier = len(self._records)
        recall_summaries(self._summaries)

    def find(self, key: str, prefix: str) -> Record | None:
        """A result with this key whose files are all intact; by preference, that of `prefix`."""
        by_prefix = self._by_key[key]
        for record in chain(
            by_prefix.get(prefix, [])[::-1], chain.from_iterable(by_prefix.values())
        ):
            if all(self._source(content) for content in record.files.values()):
                return record
        return None

    def latest(self, name: str, prefix: str) -> Record | None:
        return self._latest.get((name, prefix))

    def read(self, content: str) -> bytes:
        """The bytes with this hash."""
        if content in self._held:
            return self._held[content]
        if source := self._source(content):
            return source.read_bytes()
        raise FileNotFoundError(f"a file in {self._folders.results} changed during the run")

    def mark_unfinished(self) -> None:
        """Say beside the results that they may not be current, until `commit`."""
        self._manifest.parent.mkdir(parents=True, exist_ok=True)
        self._write(self._folders.results / UNFINISHED, UNFINISHED_TEXT.encode())

    def hold(self, record: Record, files: dict[str, bytes]) -> None:
        """Make a job's files readable without writing anything yet."""
        self._held.update({record.files[path]: content for path, content in files.items()})

    def add(self, record: Record) -> None:
        """Store a held or found result. Files that displace nothing appear at once."""
        for file in self._files(record):
            self._stage(file)
        if record not in self._by_key[record.key].get(record.prefix, []):
            self.mark_unfinished()
            with self._manifest.open("ab") as manifest:
                manifest.write(record.line())
            self._index(record)
        for file in self._files(record):
            self._held.pop(file.hash, None)
            if not file.target.exists():
                self._move(file.pending, file.target)

    def commit(self, current: list[Record]) -> list[tuple[Path, Path]]:
        """Make `current` the study's results. Returns (from, to) for the user's files set aside."""
        for record in current:
            self.add(record)
        wanted = {file.target: file for record in current for file in self._files(record)}
        known = [file for record in self._records for file in self._files(record)]
        ours = {(file.target, file.hash) for file in known}
        outgoing = {
            file.target: file
            for file in known
            if file.target.is_file()
            and (file.target not in wanted or self._hash(file.target) != wanted[file.target].hash)
        }
        self._manifest.parent.mkdir(parents=True, exist_ok=True)
        if len(self._records) > self._earlier:
            self._write(self._summaries, saved_summaries())
        kept = []
        for target, file in outgoing.items():
            if (target, _file_hash(target)) not in ours:
                kept.append((target, self._set_aside(file)))
            if target in wanted:
                self._move(wanted[target].pending, target)
            else:
                target.unlink(missing_ok=True)
                self._hashes[target] = None
                _remove_empty_folders(target.parent, file.root)
        self._write(self._manifest, b"".join(record.line() for record in current))
        self._tidy()
        return kept

    def _files(self, record: Record) -> Iterator[_File]:
        root = self._folders.root(record.root)
        return (_File(root, record.prefix + path, hashed) for path, hashed in record.files.items())

    def _index(self, record: Record) -> None:
        self._records.append(record)
        self._by_key[record.key].setdefault(record.prefix, []).append(record)
        self._latest[record.name, record.prefix] = record
        for file in self._files(record):
            self._by_hash[file.hash].append(file)

    def _hash(self, path: Path) -> str | None:
        if path not in self._hashes:
            self._hashes[path] = _file_hash(path)
        return self._hashes[path]

    def _source(self, content: str) -> Path | None:
        places = (path for file in self._by_hash[content] for path in (file.target, file.pending))
        return next((path for path in places if self._hash(path) == content), None)

    def _stage(self, file: _File) -> None:
        if file.hash not in (self._hash(file.target), self._hash(file.pending)):
            content = self.read(file.hash)
            self.mark_unfinished()
            file.pending.parent.mkdir(parents=True, exist_ok=True)
            self._write(file.pending, content)
            self._hashes[file.pending] = file.hash

    def _write(self, path: Path, content: bytes) -> None:
        if path.is_file() and path.read_bytes() == content:
            return
        temporary = path.with_name(path.name + ".partial")
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def _move(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        self._hashes[target], self._hashes[source] = self._hashes.get(source), None

    def _set_aside(self, file: _File) -> Path:
        plain = file.root / _KEPT / file.relative
        numbered = (plain.with_stem(f"{plain.stem}-{n}") if n > 1 else plain for n in count(1))
        place = next(path for path in numbered if not path.exists())
        self._move(file.target, place)
        return place

    def _tidy(self) -> None:
        for root in (self._folders.results, self._folders.states):
            shutil.rmtree(root / _BOOKS / "pending", ignore_errors=True)
            _remove_empty_folders(root / _BOOKS, root.parent)
        (self._folders.results / UNFINISHED).unlink(missing_ok=True)


def _file_hash(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remove_empty_folders(folder: Path, stop: Path) -> None:
    with suppress(OSError):
        while folder != stop:
            folder.rmdir()
            folder = folder.parent
