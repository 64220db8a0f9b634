"""Reading one image from a TIFF: whole, or lazily if it is huge."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tifffile

from regkit.base.arrays import Window
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.faults import reading
from regkit.files.formats.header import ReadOptions, upright
from regkit.files.formats.tiff.look import Look, look_of
from regkit.files.formats.tiff.pages import decode, sizes_of, window_reader
from regkit.files.formats.tiff.tags import SIDE_PICTURES, describe
from regkit.files.layout import Layout
from regkit.geometry.frame import Frame
from regkit.images.arrays import MOST_CHANNELS_FIRST, find_channel_axis
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import is_huge, whole

SAMPLED_ROWS = 16  # Of a lazy image, to tell what its fourth channel is.

DAMAGED = "TIFF (is it truncated or damaged?)"


@contextmanager
def opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """Open a file, and fail where tifffile would log an error and go on with the pages that it has."""
    thread, errors = threading.get_ident(), []

    def catch(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(catch)
    try:
        with tifffile.TiffFile(path) as file:
            if not file.series or errors:
                raise InputError("the file is truncated or damaged: some of its pages are missing")
            yield file
    finally:
        tifffile.logger().removeFilter(catch)


def axes_of(series: Any) -> str:
    """The series' axes: Y and X, C or S for channels, and any other letter for pages."""
    if (
        series.axes == "QYX"
        and series.shape[0] > MOST_CHANNELS_FIRST
        and find_channel_axis(series.shape) == 2
    ):
        return "YXC"  # as tifffile saves a channels-last array that is not colour
    return str(series.axes)


def main_series(file: tifffile.TiffFile) -> list[Any]:
    """The series that are neither reduced copies, masks nor side pictures."""
    return [
        series
        for series in file.series
        if not (series.keyframe.is_reduced or series.keyframe.is_mask or series.name in SIDE_PICTURES)
    ] or file.series[:1]


def _choose(file: tifffile.TiffFile, request: ReadOptions) -> tuple[Any, tuple[int, ...]]:
    """The series that holds the wanted page, and the page's index in it."""
    found = main_series(file)
    which, index = request.choose_among([Layout(axes_of(each), each.shape).page_counts for each in found])
    return found[which], index


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@attrs.frozen(eq=False, slots=False)
class _Stored:
    """Gives the windows of a page. It holds no file open, and can be sent to another process."""

    path: Path
    request: ReadOptions
    look: Look
    stamp: tuple[int, int]

    @cached_property
    def _read(self) -> Any:
        with opened(self.path) as file:
            series, index = _choose(file, self.request)
            return window_reader(file, series, axes_of(series), index)

    def __call__(self, window: Window) -> Image:
        with reading(self.path, DAMAGED):
            try:
                return self.look.image(self._read(window), window)
            finally:
                if not self.path.exists() or _stamp(self.path) != self.stamp:
                    raise InputError(
                        "it was changed or removed while in use; a huge image is read a part at a time, "
                        "so leave its file alone, or first ask for its .pixels"
                    )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Stored, (self.path, self.request, self.look, self.stamp)


def read(path: Path, request: ReadOptions) -> Image:
    with opened(path) as file:
        series, index = _choose(file, request)
        axes = axes_of(series)
        height, width, channels = sizes_of(series, axes)
        if axes != series.axes:
            notice(f"{path.name} does not name its axes, so the last, of {channels}, is taken for channels")
        stored = window_reader(file, series, axes, index) if is_huge((height, width)) else None
        if stored is None:
            return read_page(file, series, axes, index, request)
        request.check_size(height, width, channels, lazy=True)
        rows = np.linspace(0, height - 1, SAMPLED_ROWS, dtype=int).tolist() if channels == 4 else [0]
        sample = np.concatenate([stored((slice(row, row + 1), slice(0, width))) for row in rows])
        look = look_of(series.keyframe, path, sample, request)
        frame, metadata = describe(series, axes, index)
    image = Image.lazily(_Stored(path.resolve(), request, look, _stamp(path)), frame)
    return look.describing(attrs.evolve(image, metadata=metadata))


def read_page(
    file: tifffile.TiffFile,
    series: Any,
    axes: str,
    index: tuple[int, ...],
    request: ReadOptions,
    frame: Frame | None = None,
) -> Image:
    """One page of an open file, by its index along those of `axes` that are for pages.

    Giving the stored `frame` spares parsing a stack's long header for every page, which then has no metadata.
    """
    path, page = Path(file.filehandle.path), series.keyframe
    request.check_size(*sizes_of(series, axes))
    stored = decode(series, axes, index)
    look = look_of(page, path, stored, request)
    if look.gdal and len(look.gdal.bands) > 1 and stored.ndim == 2:
        look = attrs.evolve(look, gdal=look.gdal.of_band(index[-1]))
    frame, metadata = (frame, Metadata()) if frame else describe(series, axes, index)
    image = look.image(stored, whole(frame.shape))
    image = look.describing(attrs.evolve(image, frame=frame, metadata=metadata))
    return upright(image, int(page.tags.valueof("Orientation", 1)))
