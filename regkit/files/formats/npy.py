"""NumPy's own format."""

import math
from pathlib import Path

import numpy as np

from regkit.files.formats.header import ReadOptions
from regkit.files.formats.voxels import check_size
from regkit.files.stacks import Stack
from regkit.images.arrays import find_channel_axis, from_array, is_volume, refuse_slab
from regkit.images.image import Image
from regkit.images.volume import Volume


def read(path: Path, request: ReadOptions) -> Image:
    # Mapping reads only the wanted page, finds a short file at once, and never unpickles.
    stored = np.lib.format.open_memmap(path, mode="r")
    shape = stored.shape
    if request.channel_axis is None:
        refuse_slab(shape, "its array")
    channels = len(shape) >= 3 and (request.channel_axis is not None or find_channel_axis(shape[-3:]) == 2)
    if len(shape) == 3 and request.page is None and find_channel_axis(shape) == 0:
        channels = True
    index = request.choose(shape[: -3 if channels else -2])
    *depth, height, width = sorted((1, 1, *shape[len(index) :]))
    request.check_size(height, width, math.prod(depth))
    return from_array(np.array(stored[index]), channel_axis=request.channel_axis, role="its array")


def read_volume(path: Path, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    stored = np.lib.format.open_memmap(path, mode="r")
    if not (is_volume(stored.shape) or (any_pages and stored.ndim in (3, 4))):
        return None
    check_size(request, stored.shape[:3], math.prod(stored.shape[3:]))
    return Volume(np.array(stored))


def write_volume(path: Path, volume: Volume) -> None:
    with path.open("wb") as file:
        np.save(file, volume.voxels)


def write(path: Path, image: Image) -> None:
    with path.open("wb") as file:
        np.save(file, image.pixels)


def write_stack(path: Path, stack: Stack) -> None:
    start = np.lib.format.open_memmap(path, "w+", stack.sample.corner.dtype, stack.layout.shape).offset
    stack.pour(path, start, stack.layout)
