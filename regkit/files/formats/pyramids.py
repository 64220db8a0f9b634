"""The reduced levels by which a viewer browses a large image. They are made as its blocks go by."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import attrs
import numpy as np

from regkit.base.arrays import Array, Shape, Window
from regkit.files.layout import Layout
from regkit.images.image import Image, present
from regkit.images.metadata import Metadata
from regkit.images.windows import blocks, whole

GREATEST_FACTOR = 256  # Blocks start at multiples of it, so that each gives its own part of every level.
SMALLEST_SIDE = 512  # A new pyramid ends with a level that is no larger: a viewer's first picture.


def factors_of(widths: Iterable[int]) -> tuple[int, ...]:
    """How many times smaller each later level of a file is than its first, as a power of two."""
    full, *others = widths
    factors = {2 ** round(math.log2(full / width)) for width in others}
    return tuple(sorted({min(factor, GREATEST_FACTOR) for factor in factors if factor > 1}))


def factors_for(shape: Shape, metadata: Metadata, *, always: bool) -> tuple[int, ...]:
    """Those of the input's pyramid. If it had none, one is made only if it is `always` wanted."""
    if "pyramid" in metadata.header or not always:
        return tuple(metadata.header.get("pyramid", ()))
    count = math.ceil(math.log2(min(max(shape) / SMALLEST_SIDE, GREATEST_FACTOR)))
    return tuple(2 ** (level + 1) for level in range(count))


@attrs.frozen
class Level:
    """One level, which waits in a nameless file until it is that level's turn to be written."""

    factor: int
    layout: Layout
    dtype: np.dtype
    file: BinaryIO

    def read(self, index: tuple[int | slice, ...]) -> Array:
        """A part of the stored array. It is mapped anew each time, to hold no memory."""
        self.file.flush()
        return np.array(np.memmap(self.file, self.dtype, "r", shape=self.layout.shape)[index])

    def blocks(self, size: Shape) -> Iterator[tuple[tuple[int | slice, ...], Array]]:
        """Blocks of at most this size, each with its index: plane by plane, and in each row by row."""
        outer = self.layout.axes.index("Y")
        for plane in np.ndindex(self.layout.shape[:outer]):
            for window in blocks(whole(self.layout.shape[outer:]), size):
                yield (*plane, *window), self.read((*plane, *window))


@attrs.frozen
class Pyramid:
    """Levels that are being filled. Get one from `building`. `labels` says that no mean may be taken."""

    levels: list[Level]
    labels: bool

    def add(self, page: tuple[int, ...], window: Window, part: Image) -> None:
        """Take a block of a page at full size. It starts at a multiple of every level's factor."""
        pixels, reached = part.pixels, 1
        # A mean would invent classes, or blend the mark of a gap into the values.
        picked = self.labels or part.quantity.kind == "labels"
        picked = picked or (part.nodata is not None and not present(pixels, part.nodata).all())
        for level in self.levels:
            while reached < level.factor:
                pixels, reached = pixels[::2, ::2] if picked else _halved(pixels), 2 * reached
            rounded = np.rint(pixels) if pixels.dtype.kind == "f" and level.dtype.kind in "iu" else pixels
            top, left = (side.start // level.factor for side in window)
            place = slice(top, top + pixels.shape[0]), slice(left, left + pixels.shape[1])
            level.layout.put(level.file, 0, page, place, rounded.astype(level.dtype, copy=False))


@contextmanager
def building(layout: Layout, sample: Image, factors: Iterable[int], folder: Path) -> Iterator[Pyramid]:
    """The levels, by these powers of two, of pages like `sample` in this layout. They wait in `folder`."""
    dtype = sample.corner.dtype
    with ExitStack() as files:
        levels = []
        for factor in factors:
            shape = -(-layout.size("Y") // factor), -(-layout.size("X") // factor)
            file = files.enter_context(tempfile.TemporaryFile(dir=folder))
            levels.append(Level(factor, layout.resized(shape), dtype, file))
        yield Pyramid(
            levels,
            sample.quantity.kind in ("labels", "flags") or sample.palette is not None or dtype.kind == "b",
        )


def _halved(pixels: Array) -> Array:
    """The means of 2x2 cells. An odd last row or column is a cell of its own."""
    if pixels.shape[0] % 2 or pixels.shape[1] % 2:
        widths = [(0, side % 2) for side in pixels.shape[:2]] + [(0, 0)] * (pixels.ndim - 2)
        pixels = np.pad(pixels, widths, "edge")
    with np.errstate(invalid="ignore", over="ignore"):
        rows = np.add(pixels[::2], pixels[1::2], dtype=np.result_type(pixels.dtype, np.float32))
        means: Array = (rows[:, ::2] + rows[:, 1::2]) / 4
    return means
