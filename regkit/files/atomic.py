"""Writing files so that nothing is lost: whole or not at all, and never over an input."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from regkit.base.errors import InputError
from regkit.files.faults import PathLike

DRAFT_PREFIX = ".regkit-"


def _identity(path: Path) -> object:
    """What two names for one file share, through links and case-blind file systems too."""
    if path.exists() and (status := path.stat()).st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(path.resolve())


def check_outputs(
    outputs: Iterable[PathLike | None], *, inputs: Iterable[PathLike | None] = (), overwrite: bool = False
) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written. None is skipped."""
    sources = {_identity(Path(path)) for path in inputs if path is not None}
    seen = set()
    for path in (Path(output) for output in outputs if output is not None):
        try:
            identity = _identity(path)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error
        if identity in sources:
            raise InputError(f"{path} is an input, and inputs are never overwritten; choose another name")
        if identity in seen:
            raise InputError(f"{path} is named for two outputs; give each its own name")
        seen.add(identity)
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device; name a file to write")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already; to replace it, pass --overwrite (overwrite=True)")
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist")
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"{path}: the folder {path.parent} is not writable")


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write to, with the same name. It replaces `path` only if the block succeeds."""
    check_outputs([path], overwrite=overwrite)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent) as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            check_outputs([path], overwrite=overwrite)  # it may have appeared in the meantime
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_text(path: PathLike, text: str, *, overwrite: bool = False) -> None:
    """Write UTF-8 text atomically, with its line ends as they are."""
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode())
