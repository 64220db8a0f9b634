"""FITS, through astropy. Rows stay in stored order, so (x, y) is FITS's own pixel coordinate less 1."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from regkit.base.errors import InputError
from regkit.files.formats.header import ReadOptions
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image


def read(path: Path, request: ReadOptions) -> Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated")
        with path.open("rb") as file, fits.open(file, memmap=False) as units:
            images = [unit for unit in units if unit.is_image and len(unit.shape) >= 2]
            if not images:
                raise InputError("this FITS file holds no image")
            # The first image is the science; later ones, mostly errors and flags, must be asked for.
            if request.page and len(images[0].shape) == 2:
                unit, request = (
                    images[request.choose([len(images)], "image")[0]],
                    ReadOptions(max_pixels=request.max_pixels),
                )
            else:
                unit = images[0]
            request.check_size(*unit.shape[-2:])
            index = request.choose(unit.shape[:-2], "plane")
            blank = unit.header.get("BLANK")
            nodata = None if blank is None else blank + unit.header.get("BZERO", 0)
            pixels = np.array(unit.section[(*index, slice(None), slice(None))])
            frame = Frame(pixels.shape, pixel_size=_pixel_size(unit.header))
            return Image.of(pixels, frame, nodata=nodata if pixels.dtype.kind in "iu" else None)


def _pixel_size(header: Any) -> PixelSize | None:
    if not str(header.get("CTYPE1", "")).startswith(("RA--", "DEC-", "GLON", "ELON")):
        return None
    from astropy.wcs import WCS

    try:
        scale = WCS(header, naxis=2).pixel_scale_matrix
    except (
        ValueError,
        MemoryError,
    ):  # wcslib's words for a solution that it cannot use; the pixels are still good
        return None
    return PixelSize.stated(math.hypot(*scale[:, 0]), math.hypot(*scale[:, 1]), "deg")


def write(path: Path, image: Image) -> None:
    pixels = image.pixels.reshape(image.frame.shape)
    if pixels.dtype.kind == "f":
        pixels = np.where(image.mask, pixels, np.nan)
    fits.PrimaryHDU(pixels).writeto(path)
