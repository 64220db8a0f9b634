"""The order in which a file holds the planes and channels of an image or a stack."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import attrs
import numpy as np

from regkit.base.arrays import Array, Shape, Window
from regkit.base.errors import InputError, unknown
from regkit.images.image import Image

CHANNEL_AXES = "CS"
IMAGE_AXES = f"YX{CHANNEL_AXES}"


@attrs.frozen
class Layout:
    """The axes of a stored array. A page is one image in it, with all of its channels.

    Attributes:
        axes: A letter for each: Y and X; C for channels, and S for those that are one pixel's samples, such
            as red, green and blue; T for a stack's frames; and others for the pages of a frame.
        shape: Their lengths.
        named: False if the file names no axes, so that the letters are a guess.
    """

    axes: str
    shape: tuple[int, ...]
    named: bool = attrs.field(default=True, eq=False, kw_only=True)

    @classmethod
    def of_stack(cls, count: int, image: Image, *, planes: int = 1, channels_first: bool = False) -> "Layout":
        """The layout of `count` frames like `image`."""
        shape = image.frame.shape + image.corner.shape[2:]
        sizes = dict(zip("YXS" if image.colour and not channels_first else "YXC", shape, strict=False))
        sizes = {"T": count, **({"Z": planes} if planes > 1 else {}), **sizes}
        order = "TZCYX" if channels_first else "TZYXCS"
        return cls("".join(sizes), tuple(sizes.values())).only(order, reorder=True)

    def only(self, axes: str, *, reorder: bool = False) -> "Layout":
        """Those of these axes that it has, in its own order or else in theirs."""
        kept = [(axis, size) for axis, size in zip(self.axes, self.shape, strict=True) if axis in axes]
        kept.sort(key=lambda item: reorder and axes.index(item[0]))
        return Layout("".join(axis for axis, _ in kept), tuple(size for _, size in kept))

    def size(self, axes: str) -> int:
        """The product of these axes' lengths."""
        return math.prod(self.only(axes).shape)

    def resized(self, shape: Shape) -> "Layout":
        """The same with another height and width."""
        return Layout(self.axes, tuple(map({"Y": shape[0], "X": shape[1]}.get, self.axes, self.shape)))

    def with_length(self, axis: str, length: int) -> "Layout":
        """The same with another length along one axis."""
        return Layout(self.axes, tuple(map({axis: length}.get, self.axes, self.shape)))

    def with_frames(self, axis: str | None, choices: Sequence[str]) -> str:
        """Its axes, with T for the one of `choices` that holds the frames: `axis`, or else the likeliest."""
        if not choices:
            raise InputError("it holds one image, not a stack")
        if axis is not None and axis.upper() not in choices:
            raise InputError(unknown("axis", axis, choices))
        chosen = axis.upper() if axis else min(choices, key=lambda name: (name != "T", name in CHANNEL_AXES))
        return self.axes.replace("T", "t").replace(chosen.replace("T", "t"), "T", 1)

    def named_as(self, source: "Layout | None") -> "Layout":
        """A stack's layout with the letters that its `source` had, such as Z where it has T for frames."""
        if source is None or source.only("YX").axes != "YX" or len(source.axes) != len(self.axes):
            return self
        renamed = Layout(source.axes, self.shape)
        kept = all(
            ours in "Tt" or ours == theirs for ours, theirs in zip(self.axes, source.axes, strict=True)
        )
        return renamed if kept and source.axes[self.axes.find("T")] not in CHANNEL_AXES else self

    @property
    def page_counts(self) -> list[int]:
        """The lengths of the axes that are not an image's own."""
        return [size for axis, size in zip(self.axes, self.shape, strict=True) if axis not in IMAGE_AXES]

    def index(self, page: tuple[int, ...], window: Window = (slice(None), slice(None))) -> tuple[Any, ...]:
        """Where a window of a page, with all of its channels, is in the stored array."""
        places, own = iter(page), {"Y": window[0], "X": window[1]} | dict.fromkeys(CHANNEL_AXES, slice(None))
        return tuple(own[axis] if axis in own else next(places) for axis in self.axes)

    def channels_last(self, stored: Array) -> Array:
        """What is at such an index, as an image's pixels."""
        order = self.only(IMAGE_AXES).axes
        pixels = np.moveaxis(stored, (order.index("Y"), order.index("X")), (0, 1))
        return pixels.reshape(*pixels.shape[:2], -1) if pixels.ndim > 2 else pixels

    def pages(self, frame: int) -> list[tuple[int, ...]]:
        """Where each of a frame's pages is, along the axes that are not an image's own."""
        axes = "".join(axis for axis in self.axes if axis not in IMAGE_AXES)
        at, planes = axes.index("T"), np.ndindex(*self.only(axes.replace("T", "")).shape)
        return [(*plane[:at], frame, *plane[at:]) for plane in planes]

    def plane_numbers(self) -> Array:
        """(pages, length of C): where each plane comes in the file. Headers list their planes so."""
        outer = self.only(self.axes[: self.axes.index("Y")].replace("S", ""))
        numbers = np.arange(math.prod(outer.shape)).reshape(outer.shape)
        if "C" in outer.axes:
            numbers = np.moveaxis(numbers, outer.axes.index("C"), -1)
        return numbers.reshape(-1, outer.size("C"))

    def arranged(self, pixels: Array) -> Array:
        """A page's channels-last pixels, or a window of them, with their axes in the file's order."""
        axes = self.only(IMAGE_AXES).axes
        block = pixels.reshape(*pixels.shape[:2], *self.only(CHANNEL_AXES).shape)
        return np.moveaxis(block, (0, 1), (axes.index("Y"), axes.index("X")))

    def put(self, file: BinaryIO, start: int, page: tuple[int, ...], window: Window, pixels: Array) -> None:
        """Write a window of a page into an array that is one run of bytes in `file`, from `start` on."""
        block, outer = self.arranged(pixels), self.axes[: self.axes.index("Y")]
        for channel in np.ndindex(self.only(outer).only(CHANNEL_AXES).shape):
            pages, channels = iter(page), iter(channel)
            place = [next(channels if axis in CHANNEL_AXES else pages) for axis in outer]
            plane = np.ascontiguousarray(block[channel])
            first = np.ravel_multi_index(
                (*place, window[0].start, window[1].start), self.shape[: len(outer) + 2]
            )
            width, step = self.size("X"), plane[0, :1].nbytes
            for row, run in enumerate([plane] if plane.shape[1] == width else plane):
                file.seek(start + (int(first) + row * width) * step)
                file.write(run.data)
