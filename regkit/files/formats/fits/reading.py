"""Reading one image from a FITS file, with the extensions that belong to it."""

import io
import math
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from astropy.io import fits

from regkit.base.errors import InputError
from regkit.files.formats.fits import wcs
from regkit.files.formats.fits.extensions import moves_with, quantity_of, role_of, stays_true
from regkit.files.formats.header import ReadOptions
from regkit.geometry.frame import Frame
from regkit.images.image import Image
from regkit.images.metadata import Metadata

_COLOUR_AXES = ("", "RGB", "COLOR", "COLOUR")


def read(path: Path, request: ReadOptions) -> Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "File may have been truncated")
        with path.open("rb") as file, fits.open(file, memmap=False, ignore_blank=True) as units:
            science, request = _chosen(units, request)
            third = str(science.header.get("CTYPE3", "")).upper()
            colour = science.shape[:-2] == (3,) and third in _COLOUR_AXES and request.page is None
            request.check_size(*science.shape[-2:])
            index = None if colour else request.choose(science.shape[:-2], "plane")
            others = [unit for unit in units if unit is not science]
            moving = [unit for unit in others if _is_image(unit) and moves_with(unit, science)]
            moving = [] if role_of(science) else moving
            kept = [unit for unit in others if stays_true(unit)]
            rest = {
                "others": [(units.index(unit), _as_bytes(unit)) for unit in kept],
                "left": [_name(unit, units) for unit in others if unit not in kept + moving],
            }
            image = _image(science, science, index, units.index(science), rest)
            companions = tuple(_image(unit, science, index, units.index(unit), {}) for unit in moving)
            return attrs.evolve(image, companions=companions)


def _is_image(unit: Any) -> bool:
    return bool(unit.is_image and len(unit.shape) >= 2)


def _name(unit: Any, units: Any) -> str:
    return f"{unit.name},{unit.ver}" if "EXTVER" in unit.header else unit.name or str(units.index(unit))


def _chosen(units: Any, request: ReadOptions) -> tuple[Any, ReadOptions]:
    """The first image is the science; later ones must be asked for."""
    images = list(filter(_is_image, units))
    if not images:
        raise InputError("this FITS file holds no image")
    if request.page and len(images[0].shape) == 2:
        return images[request.choose([len(images)], "image")[0]], ReadOptions(max_pixels=request.max_pixels)
    return images[0], request


def _as_bytes(unit: Any) -> bytes:
    """A file whose last unit is this one."""
    unit.writeto(stream := io.BytesIO(), output_verify="silentfix+ignore")
    return stream.getvalue()


def _image(
    unit: Any, science: Any, index: tuple[int, ...] | None, position: int, rest: dict[str, Any]
) -> Image:
    """The plane at `index`, or else all three colours."""
    unit.verify("silentfix+ignore")
    header, planes = unit.header.copy(), unit.shape[:-2]
    zero, scale, blank = header.get("BZERO", 0), header.get("BSCALE", 1), header.get("BLANK")
    colour, index = bool(planes) and index is None, (index or ()) if planes else ()
    pixels = np.array(unit.section[(*index, ...)])
    pixels = np.ascontiguousarray(np.moveaxis(pixels, 0, 2)) if colour else pixels
    nodata = blank * scale + zero if isinstance(blank, int) and header["BITPIX"] > 0 else None
    if nodata is not None and pixels.dtype.kind == "f":
        pixels, nodata = np.where(abs(pixels - nodata) < abs(scale) / 2, np.nan, pixels), None
    for axis, place in enumerate(index[::-1], 3):
        if place and f"CTYPE{axis}" in header:
            header[f"CRPIX{axis}"] = header.get(f"CRPIX{axis}", 0) - place
    sky = wcs.sky_of(header)
    frame = Frame(pixels.shape[:2], pixel_size=wcs.pixel_size(sky) if unit is science else None, sky=sky)
    entries = {
        "cards": header.tostring(),
        "about": ("FITS header",),
        "extension": unit.name,
        "position": position,
        "unit axes": (1,) * len(planes)
        if not colour and (math.prod(planes) == 1 or "CTYPE3" in header)
        else (),
        "compression": getattr(unit, "compression_type", None),
        "size": frame.pixel_size,
        **rest,
    }
    quantity = quantity_of(unit, science, whole=pixels.dtype.kind in "iu")
    if _is_mosaic(science.header):
        quantity = attrs.evolve(quantity, kind=quantity.kind or "amounts", bayer=(0, 0))
    metadata = Metadata("FITS", entries, grid={"sky": sky})
    image = Image.of(pixels, frame, colour=colour, nodata=nodata, metadata=metadata)
    return attrs.evolve(image, quantity=quantity)


def _is_mosaic(header: Any) -> bool:
    patterns = (str(header.get(name, "")).strip().upper() for name in ("BAYERPAT", "COLORTYP"))
    return header["NAXIS"] == 2 and any(sorted(pattern) == sorted("RGGB") for pattern in patterns)
