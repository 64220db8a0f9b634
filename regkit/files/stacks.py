"""A stack, wherever it is kept: frames that are read one at a time."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.files.formats.voxels import MAX_VOXELS
from regkit.files.layout import Layout
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import whole

MAX_FRAMES = 2**22
"""The most in a stack: 38 hours at 30 a second. A result is kept for each."""


@attrs.frozen
class Stack:
    """Frames that can be read in any order, from one thread. Formats give one, and write one.

    Attributes:
        read: Gives a frame's pages, such as a volume's slices, each with all of its channels.
        layout: How the frames are stored.
        sample: A page of the first frame that could be read.
        metadata: That of the whole stack.
        files: The files that hold it.
    """

    read: Callable[[int], Iterable[Image]]
    layout: Layout
    sample: Image
    metadata: Metadata
    files: Sequence[Path] = ()

    def __attrs_post_init__(self) -> None:
        if len(self) > MAX_FRAMES:
            raise InputError(
                f"it has {len(self):,} frames, past the limit of {MAX_FRAMES:,}; align it in parts"
            )
        if (values := math.prod(self.layout.shape) // max(len(self), 1)) > MAX_VOXELS:
            raise InputError(
                f"a frame has {values:,} values, past the limit of {MAX_VOXELS:,}; align its pages as pairs"
            )

    def __len__(self) -> int:
        return self.layout.size("T")

    def pour(self, path: Path, start: int, layout: Layout) -> None:
        """Write every page into a file that holds an array of this layout from `start` on."""
        with path.open("rb+") as file:
            for index in track("writing", range(len(self))):
                for page, image in zip(layout.pages(index), self.read(index), strict=True):
                    layout.put(file, start, page, whole(image.frame.shape), image.pixels)


def stack_of(
    count: int, read: Callable[[int], Image], files: Sequence[Path] = (), *, channels_first: bool = False
) -> Stack:
    """A stack whose frames are one image each. The first one's metadata stands for all."""
    faults = []
    for index in range(count):
        try:
            sample = read(index)
        except InputError as error:
            faults.append(error)
            continue
        layout = Layout.of_stack(count, sample, channels_first=channels_first)
        return Stack(lambda index: [read(index)], layout, sample, sample.metadata.regridded(), files)
    raise faults[0] if faults else InputError("frames: the stack is empty")
