"""What a TIFF's stored values stand for. It is settled once for a page, and then holds for any window."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from regkit.base.arrays import Array, Window
from regkit.files.formats.gdal.reading import Header
from regkit.files.formats.header import ReadOptions, inks_as_light
from regkit.files.formats.tiff.tags import gdal_header, nodata_of
from regkit.images.arrays import is_opacity
from regkit.images.image import Image
from regkit.images.metadata import Metadata


@attrs.frozen(eq=False, kw_only=True)
class Look:
    """How stored values become an `Image`, whose attributes of the same names it has.

    Attributes:
        black: The value of black, if white is zero.
        inks: Whether the channels are cyan, magenta, yellow and black.
        colours: A palette whose indices are to become colours.
        gdal: What GDAL says of the file, if anything.
        said: What a writer needs to store the values as they were, and what it cannot.
    """

    black: int | None
    inks: bool
    colours: Array | None
    colour: bool
    alpha: bool
    nodata: float | None
    palette: Array | None
    gdal: Header | None
    said: Metadata

    def describing(self, image: Image) -> Image:
        """The whole image as it is stored, with GDAL's place and metadata."""
        said = image.metadata
        said = attrs.evolve(said, header={**said.header, **self.said.header}).losing(*self.said.lost)
        image = attrs.evolve(image, metadata=said)
        return self.gdal.describing(image) if self.gdal else image

    def image(self, pixels: Array, window: Window) -> Image:
        """A window of the file, given its stored pixels, which may be changed."""
        if self.black is not None:
            grey = np.atleast_3d(pixels)[..., : 1 if self.alpha else None]
            grey ^= pixels.dtype.type(self.black)
        elif self.inks:
            pixels = inks_as_light(pixels)
        elif self.colours is not None:
            pixels = self.colours[pixels.astype(np.intp)]
        colour = self.colour and pixels.shape[2:] == (3 + self.alpha,)
        image = Image.of(pixels, colour=colour, alpha=self.alpha, nodata=self.nodata)
        return attrs.evolve(self.gdal.masking(image, window) if self.gdal else image, palette=self.palette)


def look_of(page: Any, path: Path, sample: Array, request: ReadOptions) -> Look:
    """The look of a page of an open file, given all or a sample of its stored pixels."""
    kind, file, gdal = page.photometric, page.parent, gdal_header(page, path)
    palette = _palette(page) if gdal is None or gdal.palette is None else gdal.palette
    # ImageJ's and GDAL's palettes, and ImageJ's white as zero, only change how values are shown.
    kept = request.labels or request.as_stored or gdal is not None
    colours = None if kept or file.is_imagej else palette
    inks = kind == PHOTOMETRIC.SEPARATED and sample.shape[2:] == (4,) and sample.dtype.kind == "u"
    decoded = kind == PHOTOMETRIC.YCBCR and "JPEG" in page.compression.name
    alpha = _has_alpha(page) and sample.ndim == 3 and not inks
    if alpha and file.is_shaped and sample.shape[2] == 4:
        alpha = is_opacity(sample[..., 3])  # tifffile labels any fourth channel as alpha
    negative = kind == PHOTOMETRIC.MINISWHITE and sample.dtype.kind in "bu" and not (file.is_imagej or gdal)
    restored = negative and sample.ndim == 2 and page.bitspersample in (1, 8 * sample.itemsize)
    header: dict[str, Any] = {"negative": (sample.dtype, 2)} if restored else {}
    header |= {"inks": True} if inks and request.as_stored else {}
    became = "inks" if inks and not request.as_stored else None if colours is None else "palette"
    said = Metadata(header=header).losing(*[f"{became} (read as red, green and blue)"] * bool(became))
    if kind > PHOTOMETRIC.MASK and not (inks or decoded):
        said = said.losing(f"colour space ({getattr(kind, 'name', kind)})")
    inks = became == "inks"
    return Look(
        black=2**page.bitspersample - 1 if negative else None,
        inks=inks,
        colours=colours,
        colour=bool(kind == PHOTOMETRIC.RGB or decoded or inks or colours is not None),
        alpha=alpha,
        nodata=gdal.nodata if gdal else nodata_of(page),
        palette=palette if kept else None,
        gdal=gdal,
        said=said,
    )


def _palette(page: Any) -> Array | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.samplesperpixel > 1:
        return None
    palette: Array = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    return palette


def _has_alpha(page: Any) -> bool:
    return tuple(page.extrasamples[-1:]) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
