"""Writing files so that nothing is lost or left stale: whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.files.faults import PathLike
from regkit.files.sidecars import drafted, sidecars
from regkit.files.stores import files_of, is_store

DRAFT_PREFIX = ".regkit-"


def identity(path: PathLike) -> object:
    """What two names for one file share, through links and case-blind file systems too."""
    if Path(path).exists() and (status := Path(path).stat()).st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def _target(path: PathLike) -> Path:
    """An output that is a link is written through it."""
    return Path(os.path.realpath(path))


def _sidecars(path: Path) -> list[Path]:
    return sidecars(path) + (sidecars(_target(path)) if path.is_symlink() else [])


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def check_outputs(
    outputs: Iterable[PathLike | None],
    *,
    inputs: Iterable[PathLike | None] = (),
    overwrite: bool = False,
    own: Container[Path] = (),
) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written.

    Args:
        outputs: The files to be written. None is skipped.
        inputs: The files that are read.
        overwrite: Whether outputs that exist may be replaced, and their sidecars removed.
        own: Outputs that may be replaced even without that.
    """
    given = [path for path in inputs if path is not None]
    sources = set(map(identity, given))
    held = (files_of(path) for path in map(Path, given) if not is_store(path))
    sources.update(identity(file) for files in held for file in files)
    seen = set()
    for path in (Path(output) for output in outputs if output is not None):
        with _writing(path):
            file, beside = identity(path), _sidecars(path)
        for lost in (path, *beside):
            if identity(lost) in sources:
                raise InputError(f"{lost} is an input, and inputs are never overwritten; choose another name")
        if is_store(path) and (inside := [each for each in given if _target(path) in _target(each).parents]):
            raise InputError(
                f"{path} holds the input {inside[0]}, which is never overwritten; choose another name"
            )
        if file in seen:
            raise InputError(f"{path} is named for two outputs; give each its own name")
        seen.add(file)
        if path.exists() and not (path.is_file() or (is_store(path) and path.suffix.lower() == ".zarr")):
            raise InputError(f"{path} is a folder or a device; name a file to write")
        if path.exists() and not (overwrite or path in own):
            raise InputError(f"{path} exists already; to replace it, pass {option('overwrite', True)}")
        beside = [file for file in beside if file not in own]
        if beside and not overwrite:
            raise InputError(
                f"{beside[0]} would be taken to describe the new {path.name}; to remove it, pass "
                f"{option('overwrite', True)}"
            )
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist")
        if not os.access(_target(path).parent, os.W_OK):
            raise InputError(f"{path}: the folder {path.parent} is not writable")


def remove(path: Path) -> None:
    """Remove a file or a store, if it is there. A store is first moved aside, so that it goes whole."""
    if path.is_symlink() or not is_store(path):
        path.unlink(missing_ok=True)
        return
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as aside:
        path.rename(Path(aside, path.name))


def put_in_place(drafts: Mapping[Path, Path | None]) -> None:
    """Replace each file with its draft, or remove it if it has none. Its sidecars give way to the draft's.

    All but the first go before any new one comes, so that not even a kill leaves two runs' files together.
    """
    for number, (path, draft) in enumerate(drafts.items()):
        with _writing(path):
            if draft and path.is_file() and draft.is_file():
                shutil.copymode(path, draft)
            for stale in _sidecars(path):
                stale.unlink(missing_ok=True)
            if number or not draft or path.is_dir() or draft.is_dir():
                remove(_target(path) if draft else path)
    for path, draft in drafts.items():
        if draft:
            with _writing(path):
                for name, sidecar in drafted(draft, path).items():
                    shutil.move(sidecar, name)
                draft.replace(_target(path))


def remove_outputs(*outputs: Path | None) -> None:
    """Remove what an earlier run left under the names of checked outputs that this one will not write."""
    put_in_place(dict.fromkeys(filter(None, outputs)))


@contextmanager
def drafting(*outputs: Path | None, overwrite: bool = False) -> Iterator[dict[Path, Path]]:
    """Yield a draft, of the same name, for each output of one run. None is skipped.

    If the block succeeds, the drafts replace the outputs together, and an output whose draft was not
    written is removed. If it fails, nothing changes.
    """
    check_outputs(outputs, overwrite=overwrite)
    with ExitStack() as folders:
        drafts = {}
        for path in filter(None, outputs):
            with _writing(path):
                folder = TemporaryDirectory(prefix=DRAFT_PREFIX, dir=_target(path).parent)
            drafts[path] = Path(folders.enter_context(folder), path.name)
        try:
            yield drafts
        except InputError as error:
            for path, draft in drafts.items():
                error.args = (str(error).replace(str(draft), str(path)),)
            raise
        check_outputs(outputs, overwrite=overwrite)  # one may have appeared in the meantime
        put_in_place({path: draft if draft.exists() else None for path, draft in drafts.items()})


@contextmanager
def atomic_write(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write to, with the same name. It replaces `path` only if the block succeeds."""
    with _writing(path), drafting(Path(path), overwrite=overwrite) as drafts:
        yield drafts[Path(path)]
        if not is_store(
            drafts[Path(path)]
        ):  # Waiting for each of its chunks would take longer than the work.
            with drafts[Path(path)].open("rb+") as written:
                os.fsync(written.fileno())


def write_text(path: PathLike, text: str, *, overwrite: bool = False) -> None:
    """Write UTF-8 text atomically, with its line ends as they are."""
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_bytes(text.encode())
