"""Going through an image a window at a time, so that it need never be in memory whole."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from regkit.arrays import Array, Mask, Shape, Window

if TYPE_CHECKING:
    from regkit.image import Image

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


@attrs.define(eq=False)
class Deferred:
    """Pixels and a mask that are made a window at a time.

    Attributes:
        read: Gives any window, as an image in memory.
        corner: The first pixel, which shows the dtype and the channels.
        pixels: All of them, once they have been asked for.
        mask: Likewise.
    """

    read: Callable[[Window], "Image"] = attrs.field(repr=False)
    corner: Array = attrs.field(repr=False)
    pixels: Array | None = attrs.field(default=None, repr=False)
    mask: Mask | None = attrs.field(default=None, repr=False)

    def crop(self, window: Window, stride: int) -> tuple[Array, Mask]:
        """As `gather`, with no copy if one read will do."""
        if stride > 1 or is_huge(shape_of(window)):
            return self.gather(window, stride)
        part = self.read(window)
        return part.pixels, part.mask

    def gather(self, window: Window, stride: int = 1, *, mask_only: bool = False) -> tuple[Any, Mask]:
        """The pixels and the mask of a window of any size, at every `stride`th row and column."""
        shape = shape_of(window, stride)
        pixels = None if mask_only else np.empty(shape + self.corner.shape[2:], self.corner.dtype)
        mask = np.empty(shape, bool)
        for block, place in cells(window, stride):
            part = self.read(block)
            mask[place] = part.mask[::stride, ::stride]
            if pixels is not None:
                pixels[place] = part.pixels[::stride, ::stride]
        return pixels, mask
