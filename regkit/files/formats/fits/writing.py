"""Writing an image with its extensions, or a stack as a cube."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from regkit import __version__
from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.base.wording import option
from regkit.files.formats.fits import wcs
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.image import Image, present

_STORAGE = ("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", "ZHECKSUM", "ZDATASUM")
_STRUCTURE = re.compile(r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|BSCALE|BZERO|BLANK")
# These are wrong once the pixels have moved.
_OF_THE_GRID = re.compile(r"DATA(MIN|MAX)|(DATA|BIAS|TRIM|CCD|DET|AMP)SEC\w?|LTV[12]|LTM[12]_[12]")
# These go as a pixel's side to this power.
_SIZES = {"PIXAR_SR": 2, "PIXAR_A2": 2} | dict.fromkeys(("PIXSCALE", "SECPIX", "SECPIX1", "SECPIX2"), 1)
_FIXING = "silentfix+ignore"  # An input's card may break a rule, and is still the user's.


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fits.verify.VerifyWarning)
        yield


def write(path: Path, image: Image) -> None:
    entries = image.metadata.header
    with _quietly():
        units = {place: fits.HDUList.fromstring(held)[-1] for place, held in entries.get("others", [])}
        for number, each in enumerate((image, *image.companions)):
            place = each.metadata.header.get("position", number)
            units[place] = _unit(path, each, image.frame, primary=place == 0, main=each is image)
        ordered = [units[place] for place in sorted(units)]
        first = [] if isinstance(ordered[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
        file = fits.HDUList(first + ordered)
        file.verify(_FIXING)
        for unit in file if "CHECKSUM" in _own_header(image) else ():
            if not isinstance(unit, fits.CompImageHDU):
                unit.add_checksum(when="updated")  # With no time, the same input gives the same file.
        file.writeto(path, output_verify=_FIXING)
    _say_what_is_left(path, image, entries.get("left", []))


def _say_what_is_left(path: Path, image: Image, extensions: list[str]) -> None:
    sky = image.frame.sky
    if extensions:
        notice(
            f"{path.name} lacks its input's extensions {' '.join(extensions)}, which did not move with the "
            f"image; {option('page', 'N')} chooses another image of a file"
        )
    if sky is None and wcs.sky_of(_own_header(image)):
        notice(f"{path.name} has no WCS, as the grid that it is drawn on has none")
    if sky and sky.tabled:
        notice(f"{path.name}: its WCS lacks the distortion tables that the reference keeps in extensions")


def _own_header(image: Image) -> Any:
    return fits.Header.fromstring(image.metadata.header.get("cards", ""))


def _unit(path: Path, image: Image, frame: Frame, *, primary: bool, main: bool) -> Any:
    pixels, blank = _marked(image)
    header = _header(image, frame, main=main)
    compression = image.metadata.header.get("compression") or ("RICE_1" if path.suffix == ".fz" else None)
    pixels = pixels.reshape(*image.metadata.header.get("unit axes", ()), *pixels.shape)
    if compression:
        if "SIMPLE" in _own_header(image):  # funpack then makes it the primary image again.
            header.insert(0, ("SIMPLE", True))
        # Only these lose nothing, and Rice's takes integers of up to 32 bits.
        exact = compression.startswith("GZIP") or (
            compression.startswith("RICE") and pixels.dtype.kind in "iu" and pixels.itemsize <= 4
        )
        unit = fits.CompImageHDU(
            pixels, header, compression_type=compression if exact else "GZIP_2", quantize_level=0
        )
    else:
        unit = (fits.PrimaryHDU if primary else fits.ImageHDU)(pixels, header)
    if blank is not None:
        unit.header["BLANK"] = blank - _zero(pixels.dtype)
    own = _own_header(image)
    if primary and "EXTEND" in own and not compression:
        unit.header.set("EXTEND", own["EXTEND"], after=f"NAXIS{pixels.ndim}")
    for name in filter(_STRUCTURE.fullmatch, own):
        if name in unit.header:
            unit.header.cards[name].comment = own.comments[name]
    return unit


def _zero(dtype: np.dtype) -> int:
    """BZERO. FITS has unsigned bytes and signed words, and shifts the other integers into those."""
    if dtype.kind == "f" or (dtype.kind == "u") == (dtype.itemsize == 1):
        return 0
    return -128 if dtype.itemsize == 1 else int(2 ** (8 * dtype.itemsize - 1))


def _planes(image: Image) -> Array:
    """Its pixels, colours first. Missing floats are NaN, unless they have been given a value."""
    pixels = np.atleast_3d(image.pixels)
    if pixels.dtype.kind == "f" and image.quantity.background is None and not image.mask.all():
        there = present(pixels, image.nodata)
        # A gap in one colour leaves the others as they are.
        hidden = (~image.mask & there.all(axis=2))[..., None] | (~there & np.isfinite(pixels))
        pixels = np.where(hidden, np.nan, pixels)
    return np.moveaxis(pixels, 2, 0) if pixels.shape[2] > 1 else pixels[..., 0]


def _marked(image: Image) -> tuple[Array, int | None]:
    """Its planes, and the value of BLANK if integers need one: 0 if no valid pixel has it, or else an end."""
    pixels = _planes(image)
    if pixels.dtype.kind == "f":
        return pixels, None
    if image.nodata is not None:
        return pixels, int(image.nodata)
    if (
        image.mask.all()
        or image.quantity.background is not None
        or image.quantity.kind in ("labels", "flags")
    ):
        return pixels, None
    limits = np.iinfo(pixels.dtype)
    blank = next((n for n in (0, limits.min, limits.max) if not ((pixels == n) & image.mask).any()), None)
    return (pixels, None) if blank is None else (np.where(image.mask, pixels, blank), blank)


def _header(image: Image, frame: Frame, *, main: bool) -> Any:
    """The image's own cards, and the place that `frame` gives."""
    header, grid = _own_header(image), image.metadata.grid
    rows = header.get("NAXIS2", frame.shape[0])
    header.strip()
    for name in _STORAGE:
        header.remove(name, ignore_missing=True)
    if "sky" in grid and (grid["sky"] == frame.sky or not main) and not (frame.sky and frame.sky.tabled):
        return header
    if main or wcs.sky_of(header):
        wcs.place(header, frame.sky)
    for name in set(filter(_OF_THE_GRID.fullmatch, header)):
        header.remove(name, remove_all=True)
    old, new = image.metadata.header.get("size"), frame.pixel_size
    if old and new and new.unit == "deg" and old != new:
        for name in (name for name in _SIZES if isinstance(header.get(name), int | float)):
            header[name] *= math.sqrt(new.x * new.y / (old.x * old.y)) ** _SIZES[name]
    if image.quantity.bayer is not None:
        down, along = image.quantity.bayer
        if header.get("ROWORDER") == "BOTTOM-UP":  # The pattern is then named from the last row.
            down += rows - frame.shape[0]
        for name, shift in (("YBAYROFF", down % 2), ("XBAYROFF", along)):
            if shift:
                header[name] = (int(header.get(name, 0)) + 1) % 2
    if main and image.metadata.header:
        header.add_history(f"Resampled by regkit {__version__}")
    return header


def write_stack(path: Path, stack: Stack) -> None:
    """A cube with the frames along its last axis. It is written a frame at a time."""
    sample = stack.sample
    if path.suffix.lower() in (".gz", ".fz"):
        raise InputError(f"{path}: a stack is not written compressed; end its name with .fits")
    first, dtype = _planes(sample), sample.corner.dtype
    shape = (len(stack), *(n for n in [len(stack.layout.pages(0))] if n > 1), *first.shape)
    stored = np.dtype(f"{'f' if dtype.kind == 'f' else 'u' if dtype.itemsize == 1 else 'i'}{dtype.itemsize}")
    header = fits.PrimaryHDU(np.zeros((1,) * len(shape), dtype)).header
    header.update({f"NAXIS{axis}": side for axis, side in enumerate(shape[::-1], 1)})
    with _quietly():
        header.extend(_header(sample, sample.frame, main=True))
        blank, gaps, taken = int(sample.nodata or 0) if dtype.kind != "f" else None, False, False
        with fits.StreamingHDU(str(path), header) as stream:
            for index in track("writing", range(len(stack))):
                for page in stack.read(index):
                    # Adding BZERO to an integer flips its top bit.
                    planes = _planes(page) ^ dtype.type(_zero(dtype)) if _zero(dtype) else _planes(page)
                    stream.write(np.ascontiguousarray(planes).view(stored))
                    gaps = gaps or not page.mask.all()
                    taken = taken or (blank is not None and ((_planes(page) == blank) & page.mask).any())
        if blank is not None and gaps and not taken and sample.quantity.background is None:
            fits.setval(path, "BLANK", value=blank - _zero(dtype), do_not_scale_image_data=True)
    left = [each.metadata.header.get("cards", "") for each in sample.companions]
    names = [fits.Header.fromstring(cards).get("EXTNAME", "unnamed") for cards in left]
    _say_what_is_left(path, sample, [*names, *sample.metadata.header.get("left", [])])
