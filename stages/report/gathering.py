"""What the report takes from other jobs."""

from collections.abc import Iterable, Mapping


def gather(files: Iterable[Mapping[str, bytes] | None]) -> dict[str, bytes]:
    """The files of several jobs, of which some may have failed."""
    return {path: content for some in files if some for path, content in some.items()}
