"""Writing an image or a stack as a pyramid of Zarr arrays, a block at a time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.files.formats import pyramids
from regkit.files.formats.header import say_left_out
from regkit.files.formats.ome_zarr.attributes import attributes_of, zarr_format_of
from regkit.files.layout import IMAGE_AXES, Layout
from regkit.files.stacks import Stack
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import BLOCK

CHUNK = BLOCK[0]  # Pixels along a side. Blocks hold whole chunks, so none is written twice.

_ORDER = "TCZYX"  # The specification allows no other.


def write(path: Path, image: Image) -> None:
    _write(path, Layout("", ()), [((), image)], image, image.metadata)


def write_stack(path: Path, stack: Stack) -> None:
    layout = stack.layout.named_as(stack.metadata.header.get("layout"))
    paged = layout.only("".join({*layout.axes} - {*IMAGE_AXES}))
    pages = (
        item
        for index in track("writing", range(len(stack)))
        for item in zip(stack.layout.pages(index), stack.read(index), strict=True)
    )
    _write(path, Layout(_known(paged.axes), paged.shape), pages, stack.sample, stack.metadata)


def _known(axes: str) -> str:
    """Axes of pages as T and Z, the only two that the format has."""
    if len(axes) > 2:
        raise InputError("OME-Zarr holds only time, channels and z besides x and y; write a .tif instead")
    free = (letter for letter in "TZ" if letter not in axes)
    return "".join(
        axis if axis in "TZ" and axis not in axes[:n] else next(free) for n, axis in enumerate(axes)
    )


def _write(
    path: Path,
    paged: Layout,
    pages: Iterable[tuple[tuple[int, ...], Image]],
    sample: Image,
    metadata: Metadata,
) -> None:
    """Write `pages`, each with its index along the axes of `paged`."""
    say_left_out(path, ["palette"] * (sample.palette is not None))
    dtype, shape, count = sample.corner.dtype, sample.frame.shape, sample.channels + sample.alpha
    layout = Layout(paged.axes + "CYX", (*paged.shape, count, *shape))
    wanted = {*paged.axes, *metadata.header.get("single", ()), *"YX", *"C" * (count > 1)}
    letters = "".join(letter for letter in _ORDER if letter in wanted)
    factors = pyramids.factors_for(shape, metadata, always=True)
    group = zarr.create_group(zarr.storage.LocalStore(path.resolve()), zarr_format=zarr_format_of(metadata))

    def put(array: Any, index: tuple[Any, ...], values: Array) -> None:
        places = dict(zip(layout.axes, index, strict=True))
        array[tuple(places.get(letter, 0) for letter in letters)] = values

    ranges = np.full((count, 2), np.nan)
    with pyramids.building(layout, sample, factors, path.parent) as pyramid:
        full = _array(group, 0, letters, layout, dtype)
        for page, image in pages:
            for window, part in image.parts():
                pyramid.add(page, window, part)
                for channel, plane in enumerate(np.moveaxis(np.atleast_3d(part.pixels), 2, 0)):
                    put(full, (*page, channel, *window), plane)
                    ranges[channel] = _widened(ranges[channel], plane[part.mask])
        for number, level in enumerate(pyramid.levels, 1):
            array = _array(group, number, letters, level.layout, dtype)
            for index, block in level.blocks(BLOCK):
                put(array, index, block)
    group.update_attributes(
        attributes_of(letters, sample, metadata, (1, *factors), np.nan_to_num(ranges).tolist())
    )


def _widened(ends: Array, values: Array) -> Array:
    if not values.size or values.dtype.kind == "c":
        return ends
    return np.array([np.fmin(ends[0], values.min()), np.fmax(ends[1], values.max())])


def _array(group: Any, number: int, letters: str, layout: Layout, dtype: np.dtype) -> Any:
    shape = tuple(map(layout.size, letters))
    options: dict[str, Any] = {"dimension_names": list(letters.lower())}
    if group.metadata.zarr_format == 2:  # Blosc is the one codec that all readers of version 0.4 have.
        blosc = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
        options = {"chunk_key_encoding": {"name": "v2", "separator": "/"}, "compressors": blosc}
    chunks = (1,) * (len(shape) - 2) + tuple(min(side, CHUNK) for side in shape[-2:])
    return group.create_array(str(number), shape=shape, dtype=dtype, chunks=chunks, fill_value=0, **options)
