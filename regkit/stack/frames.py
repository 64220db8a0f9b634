"""A stack, wherever it is kept: frames that are read one at a time."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.images.image import Image

CHANNEL_AXES = "CS"


@attrs.frozen
class Layout:
    """How a stack is stored.

    Attributes:
        axes: A letter for each axis: Y, X, C and S for channels, T for the frames, and others for planes.
        shape: Their lengths.
        tags: The options for `tifffile.imwrite` that keep its metadata, if it came from such a TIFF.
    """

    axes: str
    shape: tuple[int, ...]
    tags: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, count: int, image: Image, *, planes: int = 1, channels_first: bool = False) -> "Layout":
        """The layout of `count` frames like `image`."""
        sizes = dict(
            zip("YXS" if image.colour and not channels_first else "YXC", image.pixels.shape, strict=False)
        )
        sizes = {"T": count, **({"Z": planes} if planes > 1 else {}), **sizes}
        return cls("".join(sizes), tuple(sizes.values())).ordered("TZCYX" if channels_first else "TZYXCS")

    def ordered(self, order: str) -> "Layout":
        """The same axes in this order."""
        axes = "".join(sorted(self.axes, key=order.index))
        return Layout(axes, tuple(self.shape[self.axes.index(axis)] for axis in axes))

    def sizes(self, wanted: Callable[[str], bool]) -> list[int]:
        """The lengths of the axes that are `wanted`."""
        return [size for axis, size in zip(self.axes, self.shape, strict=True) if wanted(axis)]

    def pages(self, frame: int) -> list[tuple[int, ...]]:
        """Where each of a frame's planes is, along the axes that are neither Y, X nor channels."""
        axes = [axis for axis in self.axes if axis not in f"YX{CHANNEL_AXES}"]
        at = axes.index("T")
        planes = np.ndindex(*self.sizes(lambda axis: axis in axes and axis != "T"))
        return [(*plane[:at], frame, *plane[at:]) for plane in planes]


@attrs.frozen
class Stack:
    """Frames that can be read in any order, from one thread.

    Attributes:
        read: Gives a frame's planes, such as a volume's slices, each with all of its channels.
        layout: How the frames are stored.
        sample: A plane of the first frame that could be read.
        files: The files that hold it.
    """

    read: Callable[[int], Sequence[Image]]
    layout: Layout
    sample: Image
    files: Sequence[Path] = ()

    def __len__(self) -> int:
        return self.layout.shape[self.layout.axes.index("T")]

    def fitted(self, index: int, channel: int | None) -> Image:
        """What of a frame the fit uses: one channel or all, and the mean of its planes."""
        planes = [plane if channel is None else plane.channel(channel) for plane in self.read(index)]
        if len(planes) == 1:
            return planes[0]
        mean = Mean()
        for plane in planes:
            mean.add(plane)
        return mean.image()


class Mean:
    """The mean grey value of images on one grid, over those that are valid at each pixel."""

    def __init__(self) -> None:
        self._first: Image | None = None
        self._sum: Any = np.float64(0)
        self._count: Any = np.int32(0)

    def add(self, image: Image) -> None:
        self._first = self._first or image
        self._sum += np.where(image.mask, image.grey(), 0)
        self._count += image.mask

    def image(self) -> Image:
        if self._first is None:
            raise InputError("there are no images to average")
        return Image(self._sum / np.maximum(self._count, 1), self._count > 0, self._first.frame)


def stack_of(
    count: int, read: Callable[[int], Image], files: Sequence[Path] = (), *, channels_first: bool = False
) -> Stack:
    """A stack whose frames are one image each."""
    faults = []
    for index in range(count):
        try:
            sample = read(index)
        except InputError as error:
            faults.append(error)
            continue
        layout = Layout.of(count, sample, channels_first=channels_first)
        return Stack(lambda index: [read(index)], layout, sample, files)
    raise faults[0] if faults else InputError("frames: the stack is empty")
