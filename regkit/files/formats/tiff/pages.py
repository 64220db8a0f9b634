"""Getting the stored values of one page of a TIFF's series: all of them, or a window at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import tifffile

from regkit.base.arrays import Array, Window
from regkit.base.errors import InputError
from regkit.files.formats.tiff.segments import Segments, is_segmented
from regkit.files.layout import Layout
from regkit.images.windows import whole


def sizes_of(series: Any, axes: str) -> tuple[int, int, int]:
    """One page's height, width and number of channels."""
    counts = dict(zip(axes, series.shape, strict=True))
    return counts["Y"], counts["X"], counts.get("C", 1) * counts.get("S", 1)


def resolution_of(page: Any) -> tuple[float, float]:
    """Pixels for each unit, or zeros where the tags are missing or hold a placeholder."""
    (x, per_x), (y, per_y) = (page.tags.valueof(tag, (0, 1)) for tag in ("XResolution", "YResolution"))
    return (x / per_x, y / per_y) if per_x and per_y else (0, 0)


def _mapped(series: Any, axes: str, page: tuple[int, ...]) -> Callable[[Window], Array]:
    """A reader of a page that is one plain array. It is mapped anew each time, to hold no memory."""
    file = series[0].parent  # An OME-TIFF may keep it in another file than the one that was opened.
    _check_end(file, series.dataoffset + series.nbytes)
    layout, dtype = Layout(axes, series.shape), series.dtype.newbyteorder(file.byteorder)
    stored = partial(np.memmap, file.filehandle.path, dtype, "r", series.dataoffset, series.shape)

    def read(window: Window) -> Array:
        return np.array(layout.channels_last(stored()[layout.index(page, window)]), order="C")

    return read


def _pages(series: Any, index: tuple[Any, ...]) -> tuple[list[Any], tuple[int, ...], int]:
    """The file's pages that `index` reaches, their arrangement, and how many axes run across pages."""
    lead = next(n for n in range(len(index) + 1) if math.prod(series.shape[n:]) <= series.keyframe.size)
    numbers = np.arange(math.prod(series.shape[:lead])).reshape(series.shape[:lead])[index[:lead]]
    pages = [series[int(number)] for number in np.ravel(numbers)]
    for page in pages:
        if page is None:
            raise InputError("a page that its header lists is missing")
        _check_end(page.parent, max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))
    return pages, np.shape(numbers), lead


def _check_end(file: tifffile.TiffFile, end: int) -> None:
    if end > file.filehandle.size:
        raise InputError("the file is truncated: it ends before its pixels do")


@contextmanager
def _decoding(keyframe: Any) -> Iterator[None]:
    """A missing decoder is no damage."""
    name = getattr(keyframe.compression, "name", keyframe.compression)
    advice = "save it with another, such as Deflate or LZW"
    if keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise InputError(f"there is no decoder for its compression, {name}; {advice}")
    try:
        yield
    except (ImportError, NotImplementedError) as error:
        raise InputError(f"its compression, {name}, cannot be decoded here ({error}); {advice}") from error


def decode(series: Any, axes: str, page: tuple[int, ...]) -> Array:
    """One page of a series, channels last, with no other page decoded."""
    if series.dataoffset is not None:
        return _mapped(series, axes, page)(whole(sizes_of(series, axes)[:2]))
    layout = Layout(axes, series.shape)
    index = layout.index(page)
    pages, arrangement, lead = _pages(series, index)
    with _decoding(series.keyframe), ExitStack() as others:
        for handle in {each.parent.filehandle for each in pages}:
            if handle.closed:  # one of the other files of an OME-TIFF
                handle.open()
                others.callback(handle.close)
        stored = np.stack([each.asarray() for each in pages])
    stored = stored.reshape(arrangement + series.shape[lead:])[(..., *index[lead:])]
    return np.ascontiguousarray(layout.channels_last(stored))


def window_reader(
    file: tifffile.TiffFile, series: Any, axes: str, page: tuple[int, ...]
) -> Callable[[Window], Array] | None:
    """A reader of the stored pixels in any window of a page, if its layout allows one."""
    if series.keyframe.tags.valueof("Orientation", 1) != 1:
        return None
    if series.dataoffset is not None:
        return _mapped(series, axes, page)
    pages, _, lead = _pages(series, Layout(axes, series.shape).index(page))
    plain = axes[lead:].replace("C", "S") in ("YX", "YXS", "SYX")
    if not (plain and is_segmented(series.keyframe) and all(each.parent is file for each in pages)):
        return None
    segments, keyframe, flat = Segments(pages), series.keyframe, not {*axes} & {*"CS"}

    def read(window: Window) -> Array:
        with _decoding(keyframe):
            return segments(window)[..., 0] if flat else segments(window)

    return read
