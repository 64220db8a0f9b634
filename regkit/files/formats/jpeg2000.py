"""JPEG 2000, through GDAL, which knows its georeferencing and its bands. It is written losslessly."""

from pathlib import Path

import attrs
import numpy as np

from regkit.files.formats import pictures
from regkit.files.formats.gdal import geotiff
from regkit.files.formats.gdal.dataset import convert, opened
from regkit.files.formats.gdal.reading import header_of
from regkit.files.formats.gdal.writing import bands_of, finish
from regkit.files.formats.header import ReadOptions
from regkit.images.image import Image
from regkit.images.metadata import Metadata

DRIVER = "JP2OpenJPEG"


def read(path: Path, request: ReadOptions) -> Image:
    header = header_of(path, "JPEG2000", tagged=True)
    if header is None:  # There is no GDAL, as has been said.
        return pictures.read(path, request)
    with opened(path, DRIVER) as raster:
        request.check_size(raster.height, raster.width, raster.count)
        request.choose([1])
        roles = [role.name for role in raster.colorinterp]
        pixels = raster.read(1) if raster.count == 1 else np.moveaxis(raster.read(), 0, 2).copy()
    alpha = roles[-1] == "alpha"
    colour = roles[: len(roles) - alpha] == ["red", "green", "blue"]
    image = Image.of(pixels, colour=colour, alpha=alpha, metadata=Metadata("JPEG 2000"))
    return header.completing(attrs.evolve(image, palette=header.palette))


def write(path: Path, image: Image) -> None:
    lossless = {"reversible": "YES", "quality": 100, "ycbcr420": "NO"}
    with geotiff.plain_copy(path, image) as plain:
        convert(plain, path, DRIVER, codec="JP2", write_metadata="YES", **lossless)
    if image.channel_masks:
        geotiff.write_masks(path, image)
    finish(path, image, bands_of(image))
