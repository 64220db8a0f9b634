"""Arrays with named axes, of which a library reads any part: what HDF5, Zarr and the makers' files hold."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Window
from regkit.base.errors import InputError
from regkit.files.faults import reading
from regkit.files.formats.header import ReadOptions
from regkit.files.layout import CHANNEL_AXES, IMAGE_AXES, Layout
from regkit.files.stacks import Stack, stack_of
from regkit.geometry.frame import Frame
from regkit.images.arrays import find_channel_axis, refuse_slab
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity
from regkit.images.windows import is_huge, whole


@attrs.frozen(eq=False)
class Cube:
    """One such array.

    Attributes:
        path: Where it is kept.
        take: Gives the values at an index, which has a number or a slice for each axis. It must pickle.
        layout: Its axes.
        frame: The grid of a page.
        metadata: What its header says.
        colour: Whether its channels are red, green and blue, and then perhaps alpha.
        labels: Whether its header says that it holds labels.
    """

    path: Path
    take: Callable[[tuple[Any, ...]], Array]
    layout: Layout
    frame: Frame
    metadata: Metadata
    colour: bool = attrs.field(default=False, kw_only=True)
    labels: bool = attrs.field(default=False, kw_only=True)

    def page(self, index: tuple[int, ...], request: ReadOptions) -> Image:
        """One page with all of its channels, which is lazy if it is huge."""
        shape, part = self.frame.shape, partial(self._window, index)
        request.check_size(shape[0], shape[1], self.layout.size(CHANNEL_AXES), lazy=is_huge(shape))
        image = Image.lazily(part, self.frame) if is_huge(shape) else part(whole(shape))
        return attrs.evolve(image, frame=self.frame, metadata=self.metadata)

    def _window(self, page: tuple[int, ...], window: Window) -> Image:
        with reading(self.path, f"{self.metadata.format} (is it truncated or damaged?)"):
            stored = np.asarray(self.take(self.layout.index(page, window)))
        if stored.dtype.kind not in "biufc":
            raise InputError(f"it holds {stored.dtype}, not numbers")
        pixels = np.ascontiguousarray(self.layout.channels_last(stored))
        pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
        image = Image.of(pixels, colour=self.colour, alpha=self.colour and pixels.shape[2] == 4)
        return attrs.evolve(image, quantity=Quantity(kind="labels" if self.labels else None))


def unnamed_layout(shape: tuple[int, ...], channel_axis: int | None, *, stack: bool) -> Layout:
    """The layout of an array that does not name its axes, as that of a .npy file would be taken."""
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"an image needs rows and columns, but this has shape {shape}")
    if channel_axis not in (None, -3, -1, 0, 2):
        raise InputError(f"its channels must come first (0) or last (-1), not at {channel_axis}")
    own = "YX"
    if len(shape) >= 3 + stack:
        if channel_axis is None:
            refuse_slab(shape, "its array")
        axis = find_channel_axis(shape[-3:]) if channel_axis is None else channel_axis % 3
        own = {0: "CYX", 2: "YXC", None: "YX"}[axis]
    paged = len(shape) - len(own)
    return Layout("TZQRAPE"[:paged].rjust(paged, "Q") + own, shape, named=False)


def read(cubes: Sequence[Cube], request: ReadOptions) -> Image:
    """The wanted page. Those of several cubes, such as a slide's scenes, are counted through."""
    which, index = request.choose_among([cube.layout.page_counts for cube in cubes])
    return cubes[which].page(index, request)


def stack(cubes: Sequence[Cube], axis: str | None) -> Stack:
    """The frames along `axis`, or else the likeliest one. Cubes that are one image each are a frame each."""
    request, (cube, *others) = ReadOptions(), cubes
    if others:
        if axis is not None or any(max(each.layout.page_counts, default=1) > 1 for each in cubes):
            raise InputError(f"it holds {len(cubes)} separate series; save the one to align on its own")
        return stack_of(len(cubes), lambda n: read(cubes[n : n + 1], request), [cube.path])
    sizes = dict(zip(cube.layout.axes, cube.layout.shape, strict=True))
    paged = [name for name in sizes if name not in IMAGE_AXES]
    # Axes of length 1 are not worth writing, and the channels are put where every writer takes them.
    kept = "".join(name for name in paged if sizes[name] > 1)
    sample = cube.page((0,) * len(paged), request)
    own = Layout.of_stack(1, sample, channels_first=not sample.colour).only(IMAGE_AXES)
    stored = Layout(kept + own.axes, (*map(sizes.__getitem__, kept), *own.shape), named=cube.layout.named)
    layout = Layout(stored.with_frames(axis, kept), stored.shape)

    def frame(number: int) -> list[Image]:
        places = (dict(zip(kept, page, strict=True)) for page in layout.pages(number))
        return [cube.page(tuple(place.get(name, 0) for name in paged), request) for place in places]

    metadata = attrs.evolve(cube.metadata, header={**cube.metadata.header, "layout": stored})
    return Stack(frame, layout, sample, metadata, [cube.path])
