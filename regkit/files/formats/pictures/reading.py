"""Reading a picture, with what its camera or its editor said of it."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
import PIL.Image
from PIL import ExifTags

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.formats import identify
from regkit.files.formats.exif import upright_xmp
from regkit.files.formats.gdal.reading import header_of
from regkit.files.formats.header import ReadOptions, printed_at, upright
from regkit.files.formats.pictures import png
from regkit.files.formats.pictures.dialects import dialect_of
from regkit.geometry.frame import Frame
from regkit.images.image import Image
from regkit.images.metadata import Metadata

_JFIF_UNITS = {1: 25.4, 2: 10.0}
_PLAIN = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F", "RGB", "RGBA")


def read(path: Path, request: ReadOptions) -> Image:
    own = dialect_of(identify(path).name)
    try:
        # Opened directly, a picture is held to our limit on pixels, and not to Pillow's far lower one.
        picture = (own.File if own else PIL.Image.open)(path)
    except PIL.UnidentifiedImageError as error:
        raise InputError("not an image in a format that regkit reads") from error
    with picture:
        request.check_size(picture.height, picture.width)
        picture.seek(*request.choose([getattr(picture, "n_frames", 1)], "frame"))
        gdal = header_of(path, picture.format or "")
        indexed = picture.mode == "P" and (request.labels or request.as_stored or gdal is not None)
        inks = picture.mode == "CMYK" and request.as_stored
        pixels = _pixels(picture, path, as_stored=indexed or inks)
        channels = pixels.shape[2] if pixels.ndim == 3 and not inks else 1
        density = picture.info.get("jfif_density", (0, 0))
        physical = printed_at(density[0], density[1], _JFIF_UNITS.get(picture.info.get("jfif_unit", 0)))
        metadata = _metadata(picture, path, as_stored=indexed or inks)
        physical = png.spacing_of(metadata) if picture.format == "PNG" else physical
        key = picture.info.get("transparency") if pixels.ndim == 2 else None
        clear = [index for index, alpha in enumerate(key) if not alpha] if isinstance(key, bytes) else []
        image = Image.of(
            pixels,
            Frame(pixels.shape[:2], physical=physical),
            mask=~np.isin(pixels, clear) if clear else None,
            colour=channels >= 3,
            alpha=channels in (2, 4),
            nodata=key if isinstance(key, int) else next(iter(clear), None),
            metadata=metadata,
        )
        if indexed:
            image = attrs.evolve(image, palette=np.array(picture.getpalette(), np.uint8).reshape(-1, 3))
        image = gdal.completing(image) if gdal else image
        return upright(image, picture.getexif().get(ExifTags.Base.Orientation, 1))


def _pixels(picture: Any, path: Path, *, as_stored: bool) -> Array:
    if picture.format == "JPEG" and picture.bits != 8:
        return np.asarray(dialect_of("JPEG").deep_pixels(path, picture.bits))
    deep = picture.format == "PNG" and picture.tile[0].args in png.DEEP_COLOUR
    picture.load()
    if deep:
        return png.deep_pixels(path)
    keyed = picture.mode == "RGB" and picture.has_transparency_data
    if keyed or not (as_stored or picture.mode in _PLAIN):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    pixels = np.array(picture)
    return pixels.view(np.uint8) != 0 if pixels.dtype == bool else pixels  # Pillow's True is 255


def _metadata(picture: Any, path: Path, *, as_stored: bool) -> Metadata:
    own = dialect_of(picture.format)
    said, info = (
        own.metadata_of(picture, path) if own else Metadata(picture.format, {"about": ()}),
        picture.info,
    )
    shared = {
        "icc": info.get("icc_profile"),
        "exif": info.get("exif"),
        "xmp": upright_xmp(info.get("xmp")),
        "inks": as_stored and picture.mode == "CMYK",
    }
    said = attrs.evolve(said, header={key: value for key, value in shared.items() if value} | {**said.header})
    became = None if as_stored else {"P": "palette", "CMYK": "inks"}.get(picture.mode)
    return said.losing(f"{became} (read as red, green and blue)") if became else said
