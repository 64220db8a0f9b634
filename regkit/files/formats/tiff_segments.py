"""Reading a window of a TIFF's page, and decoding only the tiles or strips that it touches."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from regkit.arrays import Array, Window
from regkit.parallel import in_parallel
from regkit.windows import relative, shape_of

# Bytes of decoded tiles that are kept for each file: enough for a slanted row of blocks across a wide scene.
CACHE = 2**27
FEWEST_CACHED = 8  # Segments. With larger ones, such as one strip for all, windows save no memory.
THREADED_FROM = 2**16  # Bytes. Smaller segments are decoded sooner than they are handed to a thread.


def is_segmented(page: Any) -> bool:
    """Whether a page's tiles or strips are small enough to be read on their own."""
    complete = len(page.dataoffsets) == math.prod(page.chunked)
    return bool(complete and page.imagedepth == 1 and _segment_bytes(page) * FEWEST_CACHED <= CACHE)


def _segment_bytes(page: Any) -> int:
    return int(math.prod(page.chunks) * page.dtype.itemsize)


class Segments:
    """The tiles or strips of pages that are one image's channels. The file need not stay open."""

    def __init__(self, pages: Sequence[Any]) -> None:
        first = pages[0].keyframe
        self._planes, _, height, width, self._samples = first.shaped
        self._size = (first.tilelength, first.tilewidth) if first.is_tiled else (first.rowsperstrip, width)
        self._grid = self._planes, -(-height // self._size[0]), -(-width // self._size[1])
        self._pages, self._dtype, self._empty = len(pages), first.dtype, first.nodata
        self._threaded = first.compression != 1 and _segment_bytes(first) >= THREADED_FROM
        decode = partial(first.decode, jpegtables=pages[0].jpegtables, jpegheader=first.jpegheader)
        places = [(page.dataoffsets, page.databytecounts) for page in pages]
        load = partial(_load, Path(first.parent.filehandle.path), decode, places)
        self._load = lru_cache(CACHE // _segment_bytes(first))(load)

    def __call__(self, window: Window) -> Array:
        """(height, width, channels)."""
        pixels = np.empty((*shape_of(window), self._pages, self._planes, self._samples), self._dtype)

        def place(at: tuple[int, ...]) -> None:
            page, plane, *cell = at
            segment = self._load(page, (plane * self._grid[1] + cell[0]) * self._grid[2] + cell[1])
            rows, columns = (
                slice(n * side, (n + 1) * side) for n, side in zip(cell, self._size, strict=True)
            )
            shared = _shared(rows, window[0]), _shared(columns, window[1])
            values = self._empty if segment is None else segment[0][relative(shared, (rows, columns))]
            pixels[(*relative(shared, window), page, plane)] = values

        spans = (range(s.start // n, -(-s.stop // n)) for s, n in zip(window, self._size, strict=True))
        wanted = list(itertools.product(range(self._pages), range(self._planes), *spans))
        for _ in (in_parallel if self._threaded else map)(place, wanted):
            pass
        return pixels.reshape(*pixels.shape[:2], -1)


def _shared(a: slice, b: slice) -> slice:
    return slice(max(a.start, b.start), min(a.stop, b.stop))


def _load(
    path: Path, decode: Callable[..., Any], places: Sequence[Any], page: int, index: int
) -> Array | None:
    """A decoded segment, or None where a sparse file has none."""
    offset, count = (column[index] for column in places[page])
    if not (offset and count):
        return None
    with path.open("rb") as file:
        file.seek(offset)
        segment: Array = decode(file.read(count), index)[0]
    return segment
