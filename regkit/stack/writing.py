"""Drawing an aligned stack, one page at a time."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.files.faults import PathLike
from regkit.files.stacks import Stack
from regkit.files.write import check_format, check_stack_format
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import Image
from regkit.stack.folder import is_folder
from regkit.warping import warp


def rehearse(path: PathLike, stack: Stack, **drawing: Any) -> None:
    """Meet now whatever would stop this stack from being written."""
    if not is_folder(path):
        check_stack_format(path)
        check_format(path, stack.sample)
    if "canvas" in drawing:
        raise InputError("canvas: all of a stack's frames are drawn on the reference's grid")
    _blank(stack.sample, Frame((2, 2)), drawing)


def aligned(stack: Stack, transforms: Sequence[Transform], grid: Frame, **drawing: Any) -> Stack:
    """The stack on the anchor's `grid`. Each frame is drawn through its transform as it is read."""
    placed = grid.geo or grid.control or grid.sky or grid.anatomy
    blank = _blank(
        stack.sample, grid if placed else attrs.evolve(stack.sample.frame, shape=grid.shape), drawing
    )
    read = partial(_drawn, stack, transforms, blank, drawing)
    return attrs.evolve(stack, read=read, layout=stack.layout.resized(grid.shape), sample=blank)


def _drawn(
    stack: Stack, transforms: Sequence[Transform], blank: Image, drawing: Any, index: int
) -> Iterator[Image]:
    sample = stack.sample.pixels
    try:
        pages = stack.read(index)
    except InputError:  # It has been flagged, and keeps its place.
        yield from [blank] * len(stack.layout.pages(index))
        return
    for page in pages:
        if (page.pixels.dtype, page.pixels.shape[2:]) != (sample.dtype, sample.shape[2:]):
            raise InputError(
                f"frame {index} is {page.pixels.dtype} of shape {page.pixels.shape}, but the first is "
                f"{sample.dtype} of shape {sample.shape}; one file cannot hold both"
            )
        yield warp(page, transforms[index], **drawing)


def _blank(sample: Image, grid: Frame, drawing: Any) -> Image:
    hidden = attrs.evolve(sample, mask=np.zeros_like(sample.mask))
    return warp(hidden, Planar(reference=grid, moving=sample.frame), **drawing)
