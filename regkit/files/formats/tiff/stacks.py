"""Reading a TIFF as a stack."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import tifffile

from regkit.base.errors import InputError
from regkit.files.faults import reading
from regkit.files.formats.header import ReadOptions
from regkit.files.formats.tiff.reading import DAMAGED, axes_of, main_series, opened, read_page
from regkit.files.formats.tiff.tags import describe
from regkit.files.layout import CHANNEL_AXES, IMAGE_AXES, Layout
from regkit.files.stacks import Stack, stack_of
from regkit.images.image import Image


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: None = None) -> Iterator[Stack]:
    """The stack in a TIFF, which stays open. Its frames lie along `axis`, or else the likeliest one."""
    with ExitStack() as closing:
        with reading(path, DAMAGED):
            file = closing.enter_context(opened(path))
            found = main_series(file)
            stack = _of_series(file, found[0], axis) if len(found) == 1 else _of_pages(file, found, axis)

        def read(index: int) -> Any:
            with reading(path, DAMAGED):
                return stack.read(index)

        yield attrs.evolve(stack, read=read, files=_files_of(path, found[0]))


def _files_of(path: Path, series: Any) -> list[Path]:
    """An OME-TIFF may lead on to others."""
    pages = filter(None, series) if series.is_multifile else ()
    others = dict.fromkeys(page.parent.filehandle.path for page in pages)
    return [path, *(Path(other) for other in others if not path.samefile(other))]


def _of_pages(file: tifffile.TiffFile, found: list[Any], axis: str | None) -> Stack:
    """Frames that were appended one by one are a series each."""
    if axis is not None or any(set(axes_of(series)) - set(IMAGE_AXES) for series in found):
        raise InputError(f"it holds {len(found)} separate series; save the one to align as a file of its own")
    return stack_of(len(found), lambda n: read_page(file, found[n], axes_of(found[n]), (), ReadOptions()))


def _of_series(file: tifffile.TiffFile, series: Any, axis: str | None) -> Stack:
    layout, (frame, metadata) = (
        Layout(_labelled(series, axis), series.shape),
        describe(series, axes_of(series)),
    )

    def page(index: tuple[int, ...]) -> Image:
        return read_page(file, series, layout.axes, index, ReadOptions(), frame)

    sample = page(layout.pages(0)[0])
    seen = sample.metadata  # what its look adds
    metadata = attrs.evolve(metadata, header={**metadata.header, **seen.header}).losing(*seen.lost)
    stack = Stack(lambda index: list(map(page, layout.pages(index))), layout, sample, metadata)
    size = math.prod(sample.frame.shape) * sample.corner.size
    if size == layout.size(IMAGE_AXES) and sample.corner.dtype == series.dtype:
        return stack
    # A palette or inks have become red, green and blue.
    return attrs.evolve(stack, layout=Layout.of_stack(len(stack), sample, planes=len(layout.pages(0))))


def _labelled(series: Any, axis: str | None) -> str:
    """The series' axes, with T for the frames' and C for an unnamed one that can only be channels."""
    axes = axes_of(series)
    # tifffile calls a bare third axis C in ImageJ's files, and S if it is three or four long.
    choices = [name for name in axes[: axes.index("Y")] if name != "S" or axes[0] == "S"]
    axes = Layout(axes, series.shape).with_frames(axis, choices)
    return axes if set(axes) & set(CHANNEL_AXES) else re.sub("Q(?=YX)", "C", axes)
