"""Volumes in the formats that hold stacks, such as OME-TIFF: a Z-stack's frames are its slices."""

from contextlib import ExitStack
from pathlib import Path

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.wording import option
from regkit.files.formats import Format
from regkit.files.formats.header import ReadOptions
from regkit.files.formats.voxels import check_size, slice_of
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.arrays import is_volume
from regkit.images.volume import Volume, spaced


def read_zstack(path: Path, kind: Format, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    """The volume along the axis that the file calls Z or, with `any_pages`, along its only axis of pages."""
    with ExitStack() as closing:
        try:
            stack: Stack = closing.enter_context(kind.load().open_stack(path, None, None))
        except InputError:
            if any_pages:
                raise
            return None
        sample, shape = stack.sample, (len(stack), *stack.sample.frame.shape)
        if not _is_deep(stack, any_pages):
            return None
        if len(stack.layout.pages(0)) > 1:
            raise InputError(
                f"it holds a series of volumes; save one as a file of its own, choose a slice with "
                f"{option('page', 'N')}, or align them all with `regkit stack`"
            )
        check_size(request, shape, sample.channels)
        voxels, mask = np.empty(shape + sample.corner.shape[2:], sample.corner.dtype), None
        for z in range(len(stack)):
            (page,) = stack.read(z)
            voxels[z] = page.pixels
            if not page.mask.all():
                mask = np.ones(shape, bool) if mask is None else mask
                mask[z] = page.mask
    frame, size, step = Frame(shape), sample.frame.pixel_size, stack.metadata.header.get("z_step")
    if size and size.unit == "mm":
        if not step:
            notice(f"{path.name} states no slice spacing, so its slices count as one pixel apart")
        frame = spaced(shape, (size.x, size.y, step or size.x))
    quantity = attrs.evolve(sample.quantity, kind="labels") if sample.palette is not None else sample.quantity
    return Volume.of(voxels, frame, mask=mask, metadata=stack.metadata, quantity=quantity)


def _is_deep(stack: Stack, any_pages: bool) -> bool:
    """Pages along an axis with no name count as a bare array's do."""
    stored: Layout | None = stack.metadata.header.get("layout")
    long = is_volume((len(stack), *stack.sample.frame.shape))
    if stored is None or not stored.named or stored.size("QI") > 1:
        return long or any_pages
    return stored.size("Z") > 1 or (any_pages and (long or bool(stored.page_counts)))


def as_zstack(volume: Volume) -> Stack:
    """A volume as a stack whose axis is Z."""
    metadata, old = volume.metadata, volume.metadata.header.get("layout")
    colour = bool(old and old.size("S") == volume.channels == 3)
    sample = attrs.evolve(slice_of(volume, 0), colour=colour)
    layout = Layout.of_stack(volume.frame.shape[0], sample, channels_first=not colour)
    header = {key: value for key, value in metadata.header.items() if key != "z_step"}
    header["layout"] = Layout(layout.axes.replace("T", "Z"), layout.shape)
    if volume.frame.physical:
        header["z_step"] = volume.spacing[2]
    # A channel's lists have an entry for each of the old slices.
    channels = (
        metadata.channels
        if metadata.grid
        else tuple(
            {key: value for key, value in channel.items() if not isinstance(value, list)}
            for channel in metadata.channels
        )
    )
    metadata = attrs.evolve(metadata, header=header, channels=channels)
    return Stack(
        lambda z: [attrs.evolve(volume.slice(z), colour=colour)],
        layout,
        attrs.evolve(sample, metadata=metadata),
        metadata,
    )
