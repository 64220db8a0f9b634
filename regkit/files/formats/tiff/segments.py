"""Reading a window of a TIFF's page, and decoding only the tiles or strips that it touches."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array, Window
from regkit.base.threads import in_parallel
from regkit.images.windows import relative, shape_of

# Bytes of decoded tiles that are kept for each file: enough for a slanted row of blocks across a wide scene.
CACHE = 2**27
FEWEST_CACHED = 8  # Segments. With larger ones, such as one strip for all, windows save no memory.
RUN = 2**19  # Bytes. Strips are decoded in runs of this size, as single rows cost more in calls than in work.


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
        rows, columns = (first.tilelength, first.tilewidth) if first.is_tiled else (first.rowsperstrip, width)
        run = 1 if first.is_tiled else max(RUN // _segment_bytes(first), 1)
        self._size, self._pages, self._dtype = (run * rows, columns), len(pages), first.dtype
        self._threaded = first.compression != 1
        grid = len(pages), self._planes, -(-height // rows), -(-width // columns)
        places = np.array([(page.dataoffsets, page.databytecounts) for page in pages], np.int64)
        decode = partial(first.decode, jpegtables=pages[0].jpegtables, jpegheader=first.jpegheader)
        blank = np.broadcast_to(np.array(first.nodata).astype(first.dtype), (rows, columns, self._samples))
        path = Path(first.parent.filehandle.path)
        load = partial(_load, path, decode, places.swapaxes(1, 2).reshape(*grid, 2), blank, run)
        self._load = lru_cache(CACHE // (run * _segment_bytes(first)))(load)

    def __call__(self, window: Window) -> Array:
        """(height, width, channels)."""
        pixels = np.empty((*shape_of(window), self._pages, self._planes, self._samples), self._dtype)

        def place(at: tuple[int, ...]) -> None:
            page, plane, *cell = at
            rows, columns = (
                slice(n * side, (n + 1) * side) for n, side in zip(cell, self._size, strict=True)
            )
            shared = _shared(rows, window[0]), _shared(columns, window[1])
            values = self._load(*at)[relative(shared, (rows, columns))]
            pixels[(*relative(shared, window), page, plane)] = values

        spans = (range(s.start // n, -(-s.stop // n)) for s, n in zip(window, self._size, strict=True))
        wanted = list(itertools.product(range(self._pages), range(self._planes), *spans))
        for _ in (in_parallel if self._threaded else map)(place, wanted):
            pass
        return pixels.reshape(*pixels.shape[:2], -1)


def _shared(a: slice, b: slice) -> slice:
    return slice(max(a.start, b.start), min(a.stop, b.stop))


def _load(path: Path, decode: Callable[..., Any], places: Array, blank: Array, run: int, *at: int) -> Array:
    """The `run` segments, one above another, at a (page, plane, row, column). `blank` stands for absent ones.

    `places` has each segment's offset and length, by those four indices.
    """
    page, plane, row, column = at
    (down, across), segments = places.shape[2:4], []
    with path.open("rb") as file:
        for each in range(row * run, min((row + 1) * run, down)):
            offset, count = places[page, plane, each, column].tolist()
            file.seek(offset)
            index = (plane * down + each) * across + column
            segments.append(decode(file.read(count), index)[0][0] if offset and count else blank)
    return segments[0] if run == 1 else np.concatenate(segments)
