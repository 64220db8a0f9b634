"""Frames whose planes make a volume, as in fMRI or a z-stack over time."""

from collections.abc import Iterator

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.files.layout import IMAGE_AXES
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.image import Image
from regkit.images.volume import Volume, placed, spaced
from regkit.images.windows import is_huge

_FEWEST = 8  # planes
_THINNEST = 12  # voxels along any side, once they are cubes; the engine takes no thinner volume


def has_volumes(stack: Stack) -> bool:
    """Whether each frame's pages lie along Z, and are enough to show a motion along it."""
    pages = stack.layout.only("".join(set(stack.layout.axes) - {"T", *IMAGE_AXES}))
    if pages.axes != "Z" or pages.shape[0] < _FEWEST or is_huge(stack.sample.frame.shape):
        return False
    grid = grid_of(stack)
    lengths = np.multiply(grid.shape, grid.spacing[::-1])
    return bool(lengths.min() >= _THINNEST * np.prod(grid.spacing) ** (1 / 3))


def grid_of(stack: Stack) -> Frame:
    """That of a frame's planes together. Planes whose spacing is not stated count as one pixel apart."""
    plane, step = stack.sample.frame, stack.metadata.header.get("z_step")
    shape, size = (len(stack.layout.pages(0)), *plane.shape), plane.pixel_size
    if plane.anatomy and any(plane.anatomy.codes):
        return attrs.evolve(placed(shape, plane.anatomy.matrix), anatomy=plane.anatomy)
    if plane.anatomy:
        return spaced(shape, np.linalg.norm(plane.anatomy.matrix[:3, :3], axis=0))
    return spaced(shape, (size.x, size.y, step or size.x)) if size and size.unit == "mm" else Frame(shape)


def volume_of(pages: list[Image], grid: Frame) -> Volume:
    """A frame's planes, with all of their channels."""
    if (len(pages), *pages[0].frame.shape) != grid.shape:
        raise InputError(f"its shape is {(len(pages), *pages[0].frame.shape)}, and not {grid.shape}")
    voxels, mask = np.array([page.pixels for page in pages]), np.array([page.mask for page in pages])
    quantity = (
        pages[0].quantity if pages[0].palette is None else attrs.evolve(pages[0].quantity, kind="labels")
    )
    return Volume.of(voxels, grid, mask=mask, quantity=quantity)


def pages_of(volume: Volume, like: Image) -> Iterator[Image]:
    """The reverse: its planes, each described as this one is."""
    return (
        attrs.evolve(like, pixels=voxels, mask=mask)
        for voxels, mask in zip(volume.voxels, volume.mask, strict=True)
    )
