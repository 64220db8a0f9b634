"""Taking an image as it comes: a file in any supported format, or an array."""

import os
from importlib import import_module
from pathlib import Path

import attrs
import numpy as np

from regkit.arrays import Mask, Shape
from regkit.errors import InputError
from regkit.files.faults import PathLike, reading, require
from regkit.files.formats import identify
from regkit.files.formats.header import MAX_PIXELS, Page, Request
from regkit.image import Image, from_array


def read_image(
    path: PathLike,
    *,
    channel: int | None = None,
    page: Page | None = None,
    channel_axis: int | None = None,
    labels: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> Image:
    """Read one image, upright and at its full bit depth.

    Args:
        path: A PNG, JPEG, TIFF, GeoTIFF, `.npy`, DICOM, NIfTI or FITS file, or another that Pillow reads.
        channel: The one channel to keep, from 0.
        page: The page, frame or slice of a stack or volume, from 0. Where there are several such axes,
            give one index for each, slowest first, or count through them all.
        channel_axis: For a 3-D `.npy` file, the axis that holds channels. Other formats say it themselves.
        labels: Whether the image holds labels: then a palette's indices are kept, and not turned to colours.
        max_pixels: A header that claims more than this is refused before anything is decoded.

    Returns:
        The image. Its `mask` is False where pixels are transparent, nodata, NaN or infinite.
    """
    with reading(path, "an image"):
        kind = identify(Path(path))
    with reading(path, f"{kind.name} (is it truncated or damaged?)"):
        if kind.library:
            require(kind.library, f"reading {kind.name}")
        reader = import_module(f"regkit.files.formats.{kind.module}")
        image: Image = reader.read(Path(path), Request(page, channel_axis, max_pixels, labels))
        return image if channel is None else image.channel(channel)


def as_image(
    source: object, *, mask: object = None, channel_axis: int | None = None, role: str = "image"
) -> Image:
    """Take a path, an `Image`, or an array of any kind as an image. Nothing given is changed.

    Args:
        source: The image.
        mask: An array or a path; only pixels where it is nonzero stay valid.
        channel_axis: The axis of a 3-D array that holds channels, if its shape does not tell.
        role: What to call the image in errors.
    """
    if isinstance(source, Image):
        image = source
    elif isinstance(source, str | os.PathLike):
        image = read_image(source, channel_axis=channel_axis)
    else:
        image = from_array(source, channel_axis=channel_axis, role=role)
    if mask is None:
        return image
    return attrs.evolve(image, mask=image.mask & _as_mask(mask, image.frame.shape, f"{role} mask"))


def _as_mask(source: object, shape: Shape, role: str) -> Mask:
    mask = as_image(source, role=role)
    if mask.frame.shape != shape:
        raise InputError(f"{role}: its shape is {mask.frame.shape}, but the image's is {shape}")
    chosen: Mask = np.atleast_3d(mask.pixels)[..., : mask.channels].any(axis=2) & mask.mask
    return chosen
