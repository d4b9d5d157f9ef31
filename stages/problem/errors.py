"""The errors that a job raises on purpose."""


class InputError(ValueError):
    """A mistake in a study. `key` is the setting to change, such as "geodesic.start"."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(key, cause)
        self.key = key
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.key}: {self.cause}" if self.key else self.cause


class Unavailable(RuntimeError):
    """This machine lacks something optional. The message says what to install."""
