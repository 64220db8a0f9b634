"""Taking whatever a user gives as an image or as a volume, whichever it is."""

import os

import numpy as np

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.wording import interface, option
from regkit.files.read import as_image
from regkit.geometry.frame import Frame
from regkit.images.arrays import is_volume, numeric, refuse_slab
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.warping.regridding import same_grid


def as_raster(
    source: object, *, mask: object = None, channel_axis: int | None = None, role: str = "image"
) -> Image | Volume:
    """`as_image`, but a volume stays one. So does an array whose three axes are all too long for channels."""
    if channel_axis is None and not isinstance(source, Image | Volume | str | os.PathLike):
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


def _masked(volume: Volume, mask: object, role: str) -> Volume:
    if not isinstance(mask, Volume):
        if (array := numeric(mask, role)).ndim != 3:
            raise InputError(f"{role}: its shape is {array.shape}, but the volume's is {volume.frame.shape}")
        mask = Volume(array)
    if not same_grid(mask.frame, volume.frame):
        raise InputError(f"{role}: its shape is {mask.frame.shape}, but the volume's is {volume.frame.shape}")
    return volume.replace(mask=volume.mask & mask.mask & (mask.grey() != 0))
