"""Writing an image with its extensions."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from astropy.io import fits

from regkit import __version__
from regkit.base.notices import notice
from regkit.base.wording import option
from regkit.files.formats.fits import wcs
from regkit.files.formats.fits.gaps import Gaps, marked, zero_of
from regkit.geometry.frame import Frame
from regkit.images.image import Image

_STORAGE = ("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", "ZHECKSUM", "ZDATASUM")
_STRUCTURE = re.compile(r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|BSCALE|BZERO|BLANK")
# These are wrong once the pixels have moved.
_OF_THE_GRID = re.compile(r"DATA(MIN|MAX)|(DATA|BIAS|TRIM|CCD|DET|AMP)SEC\w?|LTV[12]|LTM[12]_[12]")
# These go as a pixel's side to this power.
_SIZES = {"PIXAR_SR": 2, "PIXAR_A2": 2} | dict.fromkeys(("PIXSCALE", "SECPIX", "SECPIX1", "SECPIX2"), 1)
FIXING = "silentfix+ignore"  # An input's card may break a rule, and is still the user's.


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fits.verify.VerifyWarning)
        yield


def write(path: Path, image: Image) -> None:
    entries = image.metadata.header
    with quietly():
        units = others_of(image)
        for number, each in enumerate((image, *image.companions)):
            place = each.metadata.header.get("position", number)
            units[place] = _unit(path, each, image.frame, primary=place == 0, main=each is image)
        ordered = [units[place] for place in sorted(units)]
        first = [] if isinstance(ordered[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
        file = fits.HDUList(first + ordered)
        file.verify(FIXING)
        for unit in file if "CHECKSUM" in _own_header(image) else ():
            if not isinstance(unit, fits.CompImageHDU):
                unit.add_checksum(when="updated")  # With no time, the same input gives the same file.
        file.writeto(path, output_verify=FIXING)
    say_what_is_left(path, image, entries.get("left", []))


def others_of(image: Image) -> dict[int, Any]:
    """Its file's units that hold no image, by their positions."""
    return {
        place: fits.HDUList.fromstring(held)[-1] for place, held in image.metadata.header.get("others", [])
    }


def say_what_is_left(path: Path, image: Image, extensions: list[str]) -> None:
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
    gaps = Gaps(path, image)
    pixels, blank = gaps.note(image), gaps.blank()
    pixels = marked(pixels, image.mask, blank) if gaps.found else pixels
    header = header_for(image, frame, main=main)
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
        unit.header["BLANK"] = blank - zero_of(pixels.dtype)
    own = _own_header(image)
    if primary and "EXTEND" in own and not compression:
        unit.header.set("EXTEND", own["EXTEND"], after=f"NAXIS{pixels.ndim}")
    for name in filter(_STRUCTURE.fullmatch, own):
        if name in unit.header:
            unit.header.cards[name].comment = own.comments[name]
    return unit


def header_for(image: Image, frame: Frame, *, main: bool) -> Any:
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
