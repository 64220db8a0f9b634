"""Telling whether a file has changed since it was read."""

import hashlib
from functools import lru_cache
from pathlib import Path

import attrs


@attrs.frozen
class Stamp:
    """A file's state. Its size and times spare a second reading, but its content decides.

    Attributes:
        status: Its size, and when its content and its entry last changed, in nanoseconds.
        sha256: The digest of its content.
    """

    status: list[int]
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = _status(path)
        return cls(status, _digest(path, *status))

    def fits(self, path: Path) -> bool:
        """Whether the file at `path` still has this content."""
        try:
            return _status(path) == self.status or Stamp.of(path).sha256 == self.sha256
        except OSError:
            return False


def _status(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@lru_cache(maxsize=16)
def _digest(path: Path, *_status: int) -> str:
    """Remembered, so that a shared reference is read once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
