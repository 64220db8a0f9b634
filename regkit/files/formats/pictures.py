"""PNG, JPEG and the other picture formats, through Pillow."""

from pathlib import Path

import attrs
import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.formats import identify, named_by
from regkit.files.formats.gdal.reading import header_of
from regkit.files.formats.gdal.writing import is_needed, write_sidecar
from regkit.files.formats.header import ReadOptions, printed_at, upright
from regkit.geometry.frame import Frame, Physical
from regkit.images.image import Image

JPEG_QUALITY = 95

# Opened directly, these two are held to our limit on pixels, and not to Pillow's far lower one.
_OPENERS = {"PNG": PngImagePlugin.PngImageFile, "JPEG": JpegImagePlugin.JpegImageFile}
_JFIF_UNITS = {1: 25.4, 2: 10.0}
_AS_STORED = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F", "RGB", "RGBA")


def read(path: Path, request: ReadOptions) -> Image:
    try:
        picture = _OPENERS.get(identify(path).name, PIL.Image.open)(path)
    except PIL.UnidentifiedImageError as error:
        raise InputError("not an image in a format that regkit reads") from error
    with picture:
        request.check_size(picture.height, picture.width)
        picture.seek(*request.choose([getattr(picture, "n_frames", 1)], "frame"))
        deep = picture.format == "PNG" and picture.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")
        picture.load()
        gdal = header_of(path, picture.format or "")
        indexed = (request.labels or gdal is not None) and picture.mode == "P"
        pixels = _deep_colour(path) if deep else np.array(picture) if indexed else _pixels(picture)
        key = picture.info.get("transparency") if pixels.ndim == 2 else None
        key = key if isinstance(key, int) else None
        density = picture.info.get("jfif_density", (0, 0))
        physical = printed_at(density[0], density[1], _JFIF_UNITS.get(picture.info.get("jfif_unit", 0)))
        physical = _scale_chunk(path) if picture.format == "PNG" else physical
        channels = pixels.shape[2] if pixels.ndim == 3 else 1
        frame = Frame(pixels.shape[:2], physical=physical)
        image = Image.of(pixels, frame, colour=channels >= 3, alpha=channels in (2, 4), nodata=key)
        if indexed:
            image = attrs.evolve(image, palette=np.array(picture.getpalette(), np.uint8).reshape(-1, 3))
        image = gdal.completing(image) if gdal else image
        return upright(image, picture.getexif().get(ExifTags.Base.Orientation, 1))


def _scale_chunk(path: Path) -> Physical | None:
    """The spacing in a PNG's sCAL chunk. ITK takes it whatever its unit, and Pillow passes over it."""
    with path.open("rb") as file:
        file.seek(8)
        chunks = PngImagePlugin.ChunkStream(file)
        while (chunk := chunks.read())[0] != b"IDAT":
            name, start, length = chunk
            if name == b"sCAL":
                x, y = map(float, file.read(length)[1:].split(b"\0")[:2])
                return Physical.spaced(x, y) if x > 0 and y > 0 else None
            file.seek(start + length + 4)
    return None


def _pixels(picture: PIL.Image.Image) -> Array:
    if picture.mode not in _AS_STORED or (picture.mode == "RGB" and picture.has_transparency_data):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    pixels = np.array(picture)
    return pixels.view(np.uint8) != 0 if pixels.dtype == bool else pixels  # Pillow's True is 255


def _deep_colour(path: Path) -> Array:
    """Pillow would cut 16-bit colour to 8 bits."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("its 16-bit colour cannot be decoded")
    return _swap_red_and_blue(pixels)


def _swap_red_and_blue(pixels: Array) -> Array:
    return np.ascontiguousarray(pixels[..., [2, 1, 0, 3][: pixels.shape[2]]])


def write(path: Path, image: Image) -> None:
    pixels = image.pixels[..., 0] if image.pixels.shape[2:] == (1,) else image.pixels
    if named_by(path).name == "JPEG":
        PIL.Image.fromarray(pixels).save(path, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    elif pixels.ndim == 3 and pixels.dtype == np.uint16:
        cv2.imencode(".png", _swap_red_and_blue(pixels))[1].tofile(path)
    else:
        keyed = pixels.ndim == 2 and image.nodata is not None and image.nodata in pixels
        key = {"transparency": int(image.nodata or 0)} if keyed else {}
        picture = PIL.Image.fromarray(pixels)
        if image.palette is not None and picture.mode == "L":
            # A full palette, or Pillow would cut the indices to the bits that a short one needs.
            picture.putpalette(image.palette.tobytes().ljust(3 * 256, b"\0"))
        picture.save(path, "PNG", **key)
    if is_needed(image):
        write_sidecar(path, image)
