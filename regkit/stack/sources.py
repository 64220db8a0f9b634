"""Taking a stack as it comes: a file, a folder, a pattern, an array, a list or an iterator."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.files.faults import PathLike, reading, require
from regkit.files.formats import identify
from regkit.files.read import as_image, page_counts, read_image
from regkit.files.stacks import Stack, stack_of
from regkit.files.stores import is_store
from regkit.files.zstacks import as_zstack
from regkit.images.arrays import channel_axis_of, is_volume
from regkit.images.volume import Volume
from regkit.job.patterns import images_in, is_pattern
from regkit.prepared import ImageLike
from regkit.stack.joining import as_one_frame, joined

StackLike: TypeAlias = PathLike | Iterable[ImageLike] | ArrayLike
"""A file, folder or pattern; an array with its frames first; or any iterable of images or volumes."""


def frame_channel_axis(channel_axis: int | None) -> int | None:
    """Channels come first or last in a frame, so it is clear whether the frames' own axis was counted."""
    if channel_axis not in (None, -3, -1, 0, 1, 2, 3):
        raise InputError(f"channel_axis: channels come first (0) or last (-1), not at {channel_axis!r}")
    return None if channel_axis is None else 0 if channel_axis in (-3, 0, 1) else 2


@contextmanager
def open_stack(
    source: StackLike, *, axis: str | None = None, channel_axis: int | None = None
) -> Iterator[Stack]:
    """The stack that `source` stands for. Nothing is read but its first frame, unless it is an iterator."""
    channel_axis = frame_channel_axis(channel_axis)
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and (is_store(path) or not (path.is_dir() or is_pattern(str(path), Path()))):
        with _one_file(path, axis, channel_axis) as stack:
            yield stack
        return
    items: Any = images_in(path) if path else source
    if isinstance(items, Sequence) and _is_split(items, channel_axis):
        with joined(list(map(Path, items)), partial(_part, axis=axis, channel_axis=channel_axis)) as stack:
            yield stack
    elif axis is not None:
        raise InputError(f"{option('axis')}: this stack does not name its axes, so its frames come first")
    elif path:
        yield _from_list(items, channel_axis)
    elif hasattr(source, "shape"):
        array: Any = source
        yield _from_array(array.shape, array.__getitem__, channel_axis)
    elif isinstance(source, Sequence):
        yield _from_list(source, channel_axis)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | set):
        with _spooled(source, channel_axis) as stack:
            yield stack
    else:
        raise InputError(f"frames: expected a path, an array or a list, not {type(source).__name__}")


@contextmanager
def _one_file(path: Path, axis: str | None, channel_axis: int | None) -> Iterator[Stack]:
    with reading(path, "a stack"):
        kind = identify(path)
        if kind.library:
            require(kind.library, f"reading {kind.name}")
        opener = getattr(kind.load(), "open_stack", None)
    if channel_axis is not None and not kind.bare:
        raise InputError(f"{option('channel_axis')}: {path} says itself which axis holds its channels")
    if opener:
        with opener(path, axis, channel_axis) as stack:
            yield stack
    elif axis is not None:
        raise InputError(f"{option('axis')}: {path} does not name its axes, so its frames come first")
    else:
        yield _from_file(path, kind.name, channel_axis)


def _is_split(items: Sequence[Any], channel_axis: int | None) -> bool:
    """Whether these are files that hold many frames each, as the first one shows."""
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    return holds_many(items[0], channel_axis)


def holds_many(path: PathLike, channel_axis: int | None) -> bool:
    """Whether a file can be read only a page at a time. One that cannot be read at all does not."""
    try:
        read_image(path, channel_axis=channel_axis)
    except InputError:
        with suppress(InputError):
            return bool(page_counts(path))
    return False


@contextmanager
def _part(path: Path, axis: str | None, channel_axis: int | None) -> Iterator[Stack]:
    """One file of a recording. The last may hold one frame, and with the `axis` "file" each does."""
    if axis and axis.casefold() == "file":
        with _one_file(path, None, channel_axis) as stack:
            yield as_one_frame(stack)
    elif page_counts(path):
        with _one_file(path, axis, channel_axis) as stack:
            yield stack
    else:
        yield _from_list([path], channel_axis)


def _from_file(path: Path, kind: str, channel_axis: int | None) -> Stack:
    if kind == "NumPy":
        with reading(path, "a NumPy array"):
            # Mapped anew for each frame, or all that has been read would stay in memory.
            shape = np.lib.format.open_memmap(path, mode="r").shape
            return _from_array(
                shape, lambda n: np.array(np.lib.format.open_memmap(path, mode="r")[n]), channel_axis, [path]
            )
    counts = page_counts(path)
    if len(counts) != 1:
        held = f"{' x '.join(map(str, counts))} pages" if counts else "one image"
        raise InputError(f"{path}: it holds {held}, not one run of frames")
    return stack_of(counts[0], lambda index: read_image(path, page=index), [path])


def _from_items(
    count: int, take: Callable[[int], Any], channel_axis: int | None, files: Sequence[Path] = ()
) -> Stack:
    first = take(0) if count else None
    if isinstance(first, Volume) or (channel_axis is None and is_volume(tuple(getattr(first, "shape", ())))):
        return _from_volumes(count, take)
    return stack_of(count, lambda n: as_image(take(n), channel_axis=channel_axis, role=f"frame {n}"), files)


def _from_volumes(count: int, take: Callable[[int], Any], files: Sequence[Path] = ()) -> Stack:
    def frame(index: int) -> Stack:
        item = take(index)
        return as_one_frame(as_zstack(item if isinstance(item, Volume) else Volume(item)))

    first = frame(0)
    return attrs.evolve(
        first, read=lambda n: frame(n).read(0), layout=first.layout.with_length("T", count), files=files
    )


def _from_array(
    shape: Sequence[int], take: Callable[[int], Any], channel_axis: int | None, files: Sequence[Path] = ()
) -> Stack:
    if channel_axis is None and is_volume(tuple(shape[1:])):
        return _from_volumes(shape[0], take, files)
    if len(shape) not in (3, 4) or (len(shape) == 3 and channel_axis is not None):
        wanted = "(frames, height, width)" + (
            ", or has channels too" if channel_axis is None else " and channels"
        )
        raise InputError(f"frames: a stack has the shape {wanted}, not {tuple(shape)}")
    axis = channel_axis_of(tuple(shape[1:]), channel_axis, "each frame")
    return stack_of(shape[0], lambda n: as_image(take(n), channel_axis=axis), files, channels_first=axis == 0)


def _from_list(items: Sequence[Any], channel_axis: int | None) -> Stack:
    files = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    stack = _from_items(len(items), items.__getitem__, channel_axis, files)
    if len(items) > 1 and (stack.metadata.header.get("about") or "exif" in stack.metadata.header):
        return attrs.evolve(stack, metadata=stack.metadata.losing("metadata from the second frame on"))
    return stack


@contextmanager
def _spooled(items: Iterable[Any], channel_axis: int | None) -> Iterator[Stack]:
    """An iterator's frames wait in a nameless file: some are needed twice, and all may not fit in memory."""
    with tempfile.TemporaryFile() as spool:
        offsets = []
        for item in items:
            offsets.append(spool.tell())
            pickle.dump(item, spool)

        def take(index: int) -> Any:
            spool.seek(offsets[index])
            return pickle.load(spool)

        yield _from_items(len(offsets), take, channel_axis)
