"""Going through an image a window at a time, so that it need never be in memory whole."""

import math
from collections.abc import Iterator

from regkit.base.arrays import Shape, Window

HUGE = 2**25
"""Past this many pixels, an image is read, warped and written in blocks. Smaller ones are quicker whole."""

BLOCK = 512, 2048
"""Rows and columns. A block holds whole tiles of most TIFFs, and a row of blocks spans few strips."""


def is_huge(shape: Shape) -> bool:
    return math.prod(shape) > HUGE


def whole(shape: Shape) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def shape_of(window: Window, stride: int = 1) -> Shape:
    """The shape of a window, or of every `stride`th of its rows and columns."""
    height, width = (len(range(side.start, side.stop, stride)) for side in window)
    return height, width


def relative(window: Window, to: Window) -> Window:
    """`window`, counted from the first pixel of another."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(window, to, strict=True))
    return rows, columns


def blocks(window: Window, size: Shape | None = None) -> Iterator[Window]:
    """Windows of at most this size that cover `window`, row by row."""
    (rows, columns), (height, width) = window, size or BLOCK
    for top in range(rows.start, rows.stop, height):
        for left in range(columns.start, columns.stop, width):
            yield slice(top, min(top + height, rows.stop)), slice(left, min(left + width, columns.stop))


def cells(window: Window, factor: int) -> Iterator[tuple[Window, Window]]:
    """Blocks of `window`, each with its place in a copy that keeps one pixel for every `factor` a side."""
    height, width = (max(side // factor, 1) for side in BLOCK)
    places = blocks(whole(shape_of(window, factor)), (height, width))
    return zip(blocks(window, (height * factor, width * factor)), places, strict=True)
