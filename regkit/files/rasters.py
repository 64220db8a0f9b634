"""Taking whatever a user gives as an image or as a volume, whichever it is."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.wording import interface, option
from regkit.files.faults import PathLike, reading
from regkit.files.formats.header import Page, ReadOptions
from regkit.files.read import as_image, read_as
from regkit.files.stores import is_series
from regkit.files.volumes import check_volume_format, read_volume, volume_in, write_volume
from regkit.files.write import check_format, write_image
from regkit.geometry.frame import Frame
from regkit.images.arrays import is_volume, numeric, refuse_slab
from regkit.images.image import Channel, Image
from regkit.images.volume import Volume
from regkit.warping import warp
from regkit.warping.regridding import between_grids, overlaps, same_grid


@attrs.frozen
class _Noting(ReadOptions):
    """Notes it if the file was refused for holding several pages."""

    refused: list[bool] = attrs.Factory(list)
    peeking: bool = False

    def choose(self, counts: Sequence[int], what: str = "page") -> tuple[int, ...]:
        self.refused.append(self.page is None and math.prod(counts) > 1)
        if self.peeking:
            raise InputError("only its header is wanted")
        return super().choose(counts, what)


def has_pages(path: Path) -> bool:
    """Whether it is a DICOM series or a file of several pages, by its header alone."""
    request = _Noting(peeking=True)
    with suppress(InputError):
        read_as(path, request)
    return is_series(path) or any(request.refused)


def read_raster(
    path: PathLike,
    *,
    channel: Channel | None = None,
    page: Page | None = None,
    channel_axis: int | None = None,
    labels: bool = False,
    as_stored: bool = False,
    max_pixels: int | None = None,
) -> Image | Volume:
    """`read_image`, but a file that holds a volume gives it whole, unless `page` takes one slice."""
    request = _Noting(page, channel_axis, max_pixels, labels, as_stored)
    if is_series(Path(path)) and page is None:
        return read_volume(path, channel=channel, max_pixels=max_pixels)
    try:
        return read_as(path, request, channel)
    except InputError:
        if not any(request.refused) or (volume := volume_in(path, request)) is None:
            raise
    with reading(path, "a volume"):
        return volume if channel is None else volume.channel(channel)


def as_raster(
    source: object, *, mask: object = None, channel_axis: int | None = None, role: str = "image"
) -> Image | Volume:
    """`as_image`, but a volume stays one. So does an array whose three axes are all too long for channels."""
    if isinstance(source, str | os.PathLike):
        source = read_raster(source, channel_axis=channel_axis)
    elif channel_axis is None and not isinstance(source, Image | Volume):
        array = numeric(source, role)
        refuse_slab(array.shape, role, paged=False)
        if is_volume(array.shape):
            source = Volume(source if isinstance(source, np.ma.MaskedArray) else array)
    if not isinstance(source, Volume):
        return as_image(source, mask=mask, channel_axis=channel_axis, role=role)
    return source if mask is None else _masked(source, mask, f"{role} mask")


def check_pair(reference: Frame, moving: Frame) -> None:
    """Refuse an image with a volume, and say so if only one of two volumes has a voxel size."""
    if reference.ndim != moving.ndim:
        deep, flat = ("reference", "moving") if reference.ndim == 3 else ("moving", "reference")
        remedy = "read_image(path, page=N)" if interface() == "python" else option(f"{deep}_page", "N")
        raise InputError(f"{deep} is a volume, but {flat} is one image; take a slice, as with {remedy}")
    if reference.ndim == 3 and bool(reference.physical) != bool(moving.physical):
        bare = "moving" if reference.physical else "reference"
        notice(f"the {bare} volume states no voxel size, so its voxels count as cubes of 1 mm")


def check_raster_format(path: PathLike, raster: Image | Volume, *, frame: Frame | None, labels: bool) -> None:
    """`check_format`, for either."""
    if isinstance(raster, Volume):
        check_volume_format(path, raster)
    else:
        check_format(path, raster, frame=frame, labels=labels)


def write_raster(path: PathLike, raster: Image | Volume, *, overwrite: bool = False, labels: bool) -> None:
    """`write_image` or `write_volume`."""
    if isinstance(raster, Volume):
        write_volume(path, raster, overwrite=overwrite, labels=labels)
    else:
        write_image(path, raster, overwrite=overwrite, labels=labels)


def _masked(volume: Volume, mask: object, role: str) -> Volume:
    """A mask that says where it lies may be on any grid, as segmentations often are."""
    if isinstance(mask, str | os.PathLike):
        mask = read_volume(mask)
    if not isinstance(mask, Volume):
        if (array := numeric(mask, role)).ndim != 3:
            raise InputError(f"{role}: its shape is {array.shape}, but the volume's is {volume.frame.shape}")
        mask = Volume(array)
    chosen, own, grid = mask.mask & (mask.grey() != 0), mask.frame, volume.frame
    if not same_grid(own, grid):
        if (step := between_grids(own, grid)) is None:
            raise InputError(f"{role}: its shape is {own.shape}, but the volume's is {grid.shape}")
        if not overlaps(step):
            raise InputError(f"{role}: by its header, it lies clear of the volume")
        chosen = warp(chosen, step, labels=True)
    return volume.replace(mask=volume.mask & chosen)
