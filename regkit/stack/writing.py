"""Drawing an aligned stack, one page at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.atomic import check_outputs
from regkit.files.faults import PathLike
from regkit.files.formats.header import listed
from regkit.files.stacks import Stack
from regkit.files.write import check_format, check_stack_format, write_stack
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted, translation
from regkit.geometry.transform import Planar, Transform, linear
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import shape_of
from regkit.stack.cropping import shared_box, shared_window
from regkit.stack.folder import is_folder, write_folder
from regkit.stack.volumes import grid_of, pages_of, volume_of
from regkit.warping import warp
from regkit.warping.sampling import working_type
from regkit.warping.values import changes_area, method_for


def rehearse(path: PathLike, stack: Stack, **drawing: Any) -> None:
    """Meet now whatever would stop this stack from being written."""
    if not is_folder(path):
        check_stack_format(path)
        check_format(path, stack.sample)
    if "canvas" in drawing:
        raise InputError("canvas: all of a stack's frames are drawn on the reference's grid")
    _blank(stack.sample, Frame((2, 2)), drawing)


def write_aligned(
    path: PathLike,
    stack: Stack,
    transforms: Sequence[Transform],
    trusted: Sequence[bool],
    grid: Frame,
    *,
    crop: bool = False,
    overwrite: bool = False,
    **drawing: Any,
) -> None:
    """Write the stack on the anchor's `grid`, or with `crop` on the part that all trusted frames cover."""
    rehearse(path, stack, **drawing)
    if transforms[0].ndim == 3:
        stack = _aligned_volumes(stack, transforms, trusted if crop else None, drawing)
    elif crop:
        window = shared_window(compress(transforms, trusted), grid.shape)
        left, top = window[1].start, window[0].start
        grid = grid.regridded(shape_of(window), translation(left, top))
        transforms = [Planar(translation(-left, -top), reference=grid) @ each for each in transforms]
        stack = attrs.evolve(stack, metadata=stack.metadata.regridded())
    if is_folder(path):
        wanted = [transform if ok else None for transform, ok in zip(transforms, trusted, strict=True)]
        write_folder(Path(path), stack, wanted, overwrite=overwrite, **drawing)
        return
    check_outputs([path], inputs=stack.files, overwrite=overwrite)
    if tied := stack.metadata.grid.get("about"):
        notice(f"{Path(path).name}: its input's {listed(tied)} did not move with the frames")
    drawn = stack if transforms[0].ndim == 3 else _aligned(stack, transforms, grid, drawing)
    write_stack(path, drawn, overwrite=overwrite)


def _aligned_volumes(
    stack: Stack, transforms: Sequence[Transform], trusted: Sequence[bool] | None, drawing: Any
) -> Stack:
    """Each volume is drawn as it is read: on the stack's grid, or on what the `trusted` ones all cover."""
    whole, sample, metadata = grid_of(stack), stack.sample, stack.metadata
    if (known := transforms[0].moving) and known.shape != whole.shape:
        raise InputError(f"frames: their shape is {whole.shape}, but volumes of {known.shape} were aligned")
    if not (drawing.get("labels") or drawing.get("interpolation")) and _is_labels(sample):
        drawing = {**drawing, "labels": True}
    window = shared_box(compress(transforms, trusted or ()), whole.shape)
    corner = translation(*(side.start for side in window[::-1]))
    grid, plane = whole.regridded(tuple(side.stop - side.start for side in window), corner), sample.frame
    if trusted:
        plane = plane.regridded(grid.shape[1:], translation(*corner[:2, -1]))
        plane = attrs.evolve(plane, anatomy=sample.frame.anatomy and sample.frame.anatomy.regridded(corner))
        metadata = _of_planes(metadata.regridded(), stack, window[0])
    blank = _blank(sample, plane, drawing)

    def read(index: int) -> Iterable[Image]:
        try:
            volume = volume_of(list(stack.read(index)), whole)
        except InputError:  # It has been flagged, and keeps its place.
            return [blank] * grid.shape[0]
        transform = (linear(inverted(corner)) @ transforms[index]).between(reference=grid, moving=whole)
        return pages_of(warp(volume, transform, **drawing), blank)

    layout = stack.layout.resized(plane.shape).with_length("Z", grid.shape[0])
    return attrs.evolve(stack, read=read, layout=layout, sample=blank, metadata=metadata)


def _of_planes(metadata: Metadata, stack: Stack, planes: slice) -> Metadata:
    """What is true of some of each frame's planes. A channel's lists have an entry for each page."""
    pages = stack.layout.only("TZ")
    kept = np.arange(pages.size("TZ")).reshape(pages.shape)[
        (slice(None),) * pages.axes.index("Z") + (planes,)
    ]
    channels = tuple(
        {
            key: [value[at] for at in kept.flat]
            if isinstance(value, list) and len(value) == pages.size("TZ")
            else value
            for key, value in channel.items()
        }
        for channel in metadata.channels
    )
    return attrs.evolve(metadata, channels=channels)


def _aligned(stack: Stack, transforms: Sequence[Transform], grid: Frame, drawing: Any) -> Stack:
    """Each frame is drawn through its transform as it is read."""
    sample = stack.sample
    if not (drawing.get("labels") or drawing.get("interpolation")) and _is_labels(sample):
        drawing = {**drawing, "labels": True}
    flux = not drawing.get("labels") and any(
        each.quantity.area_power for each in (sample, *sample.companions)
    )
    # One file has one type, so if any frame's counts must become floats, all do.
    floats = flux and any(changes_area(each, sample.frame.shape) for each in transforms)
    blank = _blank(_in_floats(sample) if floats else sample, grid, drawing)
    read = partial(_drawn, stack, transforms, blank, drawing, floats)
    return attrs.evolve(stack, read=read, layout=stack.layout.resized(grid.shape), sample=blank)


def _is_labels(sample: Image) -> bool:
    """If the first page is labels all are, however speckled a later one may be."""
    return method_for(sample, None, False, still=False)[1]


def _in_floats(image: Image) -> Image:
    dtype = working_type(image.corner.dtype) if image.quantity.area_power else image.corner.dtype
    return attrs.evolve(
        image, pixels=image.pixels.astype(dtype), companions=tuple(map(_in_floats, image.companions))
    )


def _drawn(
    stack: Stack, transforms: Sequence[Transform], blank: Image, drawing: Any, floats: bool, index: int
) -> Iterator[Image]:
    sample = stack.sample.corner
    try:
        pages = stack.read(index)
    except InputError:  # It has been flagged, and keeps its place.
        yield from [blank] * len(stack.layout.pages(index))
        return
    for page in pages:
        if (page.corner.dtype, page.corner.shape[2:]) != (sample.dtype, sample.shape[2:]):
            raise InputError(
                f"frame {index} is {page.pixels.dtype} of shape {page.pixels.shape}, but the first is "
                f"{sample.dtype} of shape {stack.sample.pixels.shape}; one file cannot hold both"
            )
        drawn = warp(_in_floats(page) if floats else page, transforms[index], **drawing)
        if drawn.corner.dtype != blank.corner.dtype:
            raise InputError(f"frame {index} has another unit than the first; one file cannot hold both")
        yield drawn


def _blank(sample: Image, grid: Frame, drawing: Any) -> Image:
    return warp(_hidden(sample), Planar(reference=grid, moving=sample.frame), **drawing)


def _hidden(image: Image) -> Image:
    return attrs.evolve(
        image, mask=np.zeros_like(image.mask), companions=tuple(map(_hidden, image.companions))
    )
