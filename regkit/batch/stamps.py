"""Telling whether a file has changed since it was read."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import attrs

from regkit.files.stores import container, files_of, mark_of


@attrs.frozen
class Stamp:
    """A file's state. Its size and times spare a second reading, but its content decides.

    Attributes:
        status: Its size, and when its content and its entry last changed, in nanoseconds; then its mark.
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
    found = [file.stat() for file in files_of(path)]
    times = (
        max((getattr(each, name) for each in found), default=0) for name in ("st_mtime_ns", "st_ctime_ns")
    )
    return [sum(each.st_size for each in found), *times, *mark_of(path).encode()]


@lru_cache(maxsize=16)
def _digest(path: Path, *_status: int) -> str:
    """Remembered, so that a shared reference is read once."""
    holder, mark, files = container(path), mark_of(path), files_of(path)
    if files == [holder] and not mark:
        return _digest_of_file(holder)
    listed = [
        (Path(os.path.relpath(file, holder)).as_posix() + mark, _digest_of_file(file)) for file in files
    ]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


def _digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
