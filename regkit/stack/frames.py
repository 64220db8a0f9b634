"""What of a stack's frames the fit uses."""

import os
from collections.abc import Callable

import attrs
import numpy as np

from regkit.base.arrays import Mask
from regkit.files.rasters import as_raster, read_raster
from regkit.files.read import as_image
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.image import Channel, Image
from regkit.images.volume import Volume
from regkit.prepared import ImageLike
from regkit.stack.volumes import grid_of, volume_of


def reader(
    stack: Stack, channel: Channel | None, mask: ImageLike | None, *, deep: bool
) -> Callable[[int], Image | Volume]:
    """What gives a frame: one channel or all, masked, and as a volume if `deep` or else as its planes' mean.

    A wrong channel or mask is an error now. Met later, it would flag every frame.
    """
    sample = attrs.evolve(stack.sample, metadata=stack.metadata)
    number = None if channel is None else sample.channel_number(channel)

    def pages(index: int) -> list[Image]:
        return [page if number is None else page.channel(number) for page in stack.read(index)]

    if not deep:
        chosen = None if mask is None else as_image(mask, role="mask")
        as_image(sample, mask=chosen, role="the")
        return lambda index: as_image(_mean(pages(index)), mask=chosen, role="the")
    grid = grid_of(stack)
    valid = True if mask is None else _valid(mask, grid)

    def volume(index: int) -> Volume:
        whole = volume_of(pages(index), grid)
        return whole.replace(mask=whole.mask & valid)

    return volume


def _valid(mask: ImageLike, grid: Frame) -> Mask:
    """Where a mask lets volumes be used. One that is an image holds for every plane."""
    if isinstance(mask, str | os.PathLike):
        mask = read_raster(mask)
    if isinstance(mask, Image) or (not isinstance(mask, Volume) and np.ndim(mask) == 2):
        return as_image(np.zeros(grid.shape[1:], np.uint8), mask=mask, role="the").mask
    return as_raster(Volume.of(np.zeros(grid.shape, np.uint8), grid), mask=mask, role="the").mask


def _mean(pages: list[Image]) -> Image:
    """The mean grey value, over the pages that are valid at each pixel."""
    if len(pages) == 1:
        return pages[0]
    total = sum((np.where(page.mask, page.grey(), 0) for page in pages), np.zeros(pages[0].frame.shape))
    count = np.sum([page.mask for page in pages], axis=0)
    return Image(total / np.maximum(count, 1), count > 0, pages[0].frame)
