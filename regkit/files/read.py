"""Taking an image as it comes: a file in any supported format, or an array."""

import os
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.files.faults import PathLike, reading, require
from regkit.files.formats import identify
from regkit.files.formats.header import Page, ReadOptions
from regkit.files.stores import is_series
from regkit.images.arrays import from_array, numeric, refuse_slab
from regkit.images.image import Channel, Image
from regkit.images.volume import Volume


def read_image(
    path: PathLike,
    *,
    channel: Channel | None = None,
    page: Page | None = None,
    channel_axis: int | None = None,
    labels: bool = False,
    as_stored: bool = False,
    max_pixels: int | None = None,
) -> Image:
    """Read one image, upright and at its full bit depth.

    Args:
        path: A file in any supported format, an OME-Zarr store, or a dataset such as `scan.h5/raw`.
        channel: The one channel to keep: its number, from 0, or its name.
        page: The page, frame or slice of a stack or volume, from 0. Where there are several such axes,
            give one index for each, slowest first, or count through them all.
        channel_axis: For a `.npy`, HDF5 or Zarr array with unnamed axes, the one that holds channels.
        labels: Whether the image holds labels: then a palette's indices are kept, and not turned to colours.
        as_stored: Whether to keep a palette's indices and CMYK's four inks, so that they can be written
            again. Otherwise both become red, green and blue.
        max_pixels: A header that claims more than this is refused before anything is decoded. By default
            it is 2^30, or 2^36 for a TIFF that can be read a window at a time.

    Returns:
        The image. Its `mask` is False where pixels are transparent, nodata, NaN or infinite. A huge
        TIFF is lazy: its file must stay as it is while the image is in use.
    """
    return read_as(path, ReadOptions(page, channel_axis, max_pixels, labels, as_stored), channel)


def page_counts(path: PathLike) -> list[int]:
    """The length of each of a file's axes of pages, slowest first. One image has none."""
    request = _Counting(page=0)
    read_as(path, request)
    return request.counts


@attrs.frozen
class _Counting(ReadOptions):
    """Takes the first page, and notes how many there were to choose from."""

    counts: list[int] = attrs.Factory(list)

    def choose(self, counts: Sequence[int], what: str = "page") -> tuple[int, ...]:
        self.counts.extend(count for count in counts if count > 1)
        return super().choose(counts, what)


def read_as(path: PathLike, request: ReadOptions, channel: Channel | None = None) -> Image:
    """`read_image`, with its options in a request."""
    with reading(path, "an image"):
        if is_series(Path(path)) and request.page is None:
            raise InputError(
                f"this is a folder, not one image; of a DICOM series, take a slice with {option('page', 'N')}"
            )
        kind = identify(Path(path))
    with reading(path, f"{kind.name} (is it truncated or damaged?)"):
        if kind.library:
            require(kind.library, f"reading {kind.name}")
        image: Image = kind.load().read(Path(path), request)
        return image if channel is None else image.channel(channel)


def heeds_channel_axis(source: object) -> bool:
    """Whether an image might need to be told where its channels are."""
    if not isinstance(source, str | os.PathLike):
        return not isinstance(source, Image)
    try:
        return identify(Path(source)).bare
    except (OSError, InputError):
        return True  # Reading it will name the cause.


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
    if isinstance(source, Volume):
        raise InputError(f"{role}: this takes one image, not a volume; take a slice, as in volume.slice(0)")
    if isinstance(source, Image):
        image = source
    elif isinstance(source, str | os.PathLike):
        image = read_image(source, channel_axis=channel_axis)
    else:
        image = from_array(source, channel_axis=channel_axis, role=role)
        if channel_axis is None and role in ("reference", "moving"):
            refuse_slab(numeric(source, role).shape, role)
    if mask is None:
        return image
    chosen = as_image(mask, role=f"{role} mask")
    if (shape := chosen.frame.shape) != image.frame.shape:
        raise InputError(f"{role} mask: its shape is {shape}, but the image's is {image.frame.shape}")
    return image.changed(_masked, chosen)


def _masked(image: Image, mask: Image) -> Image:
    chosen = np.atleast_3d(mask.pixels)[..., : mask.channels].any(axis=2) & mask.mask
    return attrs.evolve(image, mask=image.mask & chosen)
