"""Marking missing pixels: floats as NaN, and integers with a BLANK that no valid pixel has."""

from pathlib import Path

import numpy as np

from regkit.base.arrays import Array, Mask
from regkit.base.notices import notice
from regkit.images.image import Image, present

TRIED = 256  # Values at each end of an integer's range.


class Gaps:
    """Goes through the pages of one unit of a file, and then tells its BLANK."""

    def __init__(self, path: Path, sample: Image) -> None:
        self._path, self._nodata, quantity = path, sample.nodata, sample.quantity
        self._integers = sample.corner.dtype.kind != "f"
        self._wanted = (
            self._integers and quantity.background is None and quantity.kind not in ("labels", "flags")
        )
        self._free: Array = np.empty(0)
        if self._wanted:
            # The dark end comes first, for the programs that ignore BLANK.
            limits, dtype = np.iinfo(sample.corner.dtype), sample.corner.dtype
            ends = 0, *range(limits.min, limits.min + TRIED), *range(limits.max, limits.max - TRIED, -1)
            self._free = np.array(ends, dtype)
        self.found = False

    def note(self, image: Image) -> Array:
        """A page's pixels, colours first. Missing floats are NaN, unless they have been given a value."""
        pixels, whole = np.atleast_3d(image.pixels), bool(image.mask.all())
        if self._wanted and self._nodata is None:
            limits, self.found = np.iinfo(pixels.dtype), self.found or not whole
            rare = (pixels <= limits.min + TRIED - 1) | (pixels >= limits.max - TRIED + 1) | (pixels == 0)
            self._free = self._free[~np.isin(self._free, pixels[rare & image.mask[..., None]])]
        elif not (self._integers or whole) and image.quantity.background is None:
            there = present(pixels, image.nodata)
            # A gap in one colour leaves the others as they are.
            hidden = (~image.mask & there.all(axis=2))[..., None] | (~there & np.isfinite(pixels))
            pixels = np.where(hidden, np.nan, pixels)
        return np.moveaxis(pixels, 2, 0) if pixels.shape[2] > 1 else pixels[..., 0]

    def blank(self) -> int | None:
        """The value for missing integers, if there is to be one."""
        if self._integers and self._nodata is not None:
            return int(self._nodata)
        if self.found and not len(self._free):
            notice(f"{self._path.name}: no value is left for BLANK, so its missing pixels are not marked")
        return int(self._free[0]) if self.found and len(self._free) else None


def marked(planes: Array, mask: Mask, blank: int | None) -> Array:
    return planes if blank is None else np.where(mask, planes, blank)


def zero_of(dtype: np.dtype) -> int:
    """BZERO. FITS has unsigned bytes and signed words, and shifts the other integers into those."""
    if dtype.kind == "f" or (dtype.kind == "u") == (dtype.itemsize == 1):
        return 0
    return -128 if dtype.itemsize == 1 else int(2 ** (8 * dtype.itemsize - 1))
