"""What a TIFF's stored values stand for. It is settled once for a page, and then holds for any window."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from regkit.base.arrays import Array, Window
from regkit.files.formats import geotiff
from regkit.files.formats.tiff.tags import is_placed, nodata_of
from regkit.geometry.frame import Georeference
from regkit.images.arrays import is_opacity
from regkit.images.image import Image, opaque


@attrs.frozen(eq=False, kw_only=True)
class Look:
    """How stored values become an `Image`, whose attributes of the same names it has.

    Attributes:
        black: The value of black, if white is zero.
        inks: Whether the channels are cyan, magenta, yellow and black.
        colours: A palette whose indices are to become colours.
        geo: The georeferencing.
        masked: Whether GDAL keeps a mask for the file.
    """

    black: int | None
    inks: bool
    colours: Array | None
    colour: bool
    alpha: bool
    nodata: float | None
    palette: Array | None
    geo: Georeference | None
    masked: bool

    def image(self, pixels: Array, path: Path, window: Window) -> Image:
        """A window of the file at `path`, given its stored pixels, which may be changed."""
        if self.black is not None:
            grey = np.atleast_3d(pixels)[..., : 1 if self.alpha else None]
            grey ^= pixels.dtype.type(self.black)
        elif self.inks:
            light = opaque(pixels.dtype) - pixels
            pixels = np.rint(light[..., :3] * (light[..., 3:] / opaque(pixels.dtype))).astype(pixels.dtype)
        elif self.colours is not None:
            pixels = self.colours[pixels.astype(np.intp)]
        mask = geotiff.read_mask(path, window) if self.masked else None
        colour = self.colour and pixels.shape[2:] == (3 + self.alpha,)
        image = Image.of(pixels, mask=mask, colour=colour, alpha=self.alpha, nodata=self.nodata)
        return attrs.evolve(image, palette=self.palette)


def look_of(page: Any, path: Path, sample: Array, *, labels: bool) -> Look:
    """The look of a page of an open file, given all or a sample of its stored pixels."""
    kind, file, placed, palette = page.photometric, page.parent, is_placed(page, path), _palette(page)
    # ImageJ's and GDAL's palettes, and ImageJ's white as zero, only change how values are shown.
    kept = labels or placed
    colours = None if kept or file.is_imagej else palette
    inks = kind == PHOTOMETRIC.SEPARATED and sample.shape[2:] == (4,) and sample.dtype.kind == "u"
    decoded = kind == PHOTOMETRIC.YCBCR and "JPEG" in page.compression.name
    alpha = _has_alpha(page) and sample.ndim == 3 and not inks
    if alpha and file.is_shaped and sample.shape[2] == 4:
        alpha = is_opacity(sample[..., 3])  # tifffile labels any fourth channel as alpha
    geo, masked = geotiff.read_placement(path) if placed else (None, False)
    negative = kind == PHOTOMETRIC.MINISWHITE and sample.dtype.kind in "bu" and not file.is_imagej
    return Look(
        black=2**page.bitspersample - 1 if negative else None,
        inks=inks,
        colours=colours,
        colour=bool(kind == PHOTOMETRIC.RGB or decoded or inks or colours is not None),
        alpha=alpha,
        nodata=nodata_of(page),
        palette=palette if kept else None,
        geo=geo,
        masked=masked,
    )


def _palette(page: Any) -> Array | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.samplesperpixel > 1:
        return None
    palette: Array = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    return palette


def _has_alpha(page: Any) -> bool:
    return tuple(page.extrasamples[-1:]) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
