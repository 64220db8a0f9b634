"""PNG's own chunks, and its 16-bit colour."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from PIL import PngImagePlugin

from regkit.base.arrays import Array
from regkit.files.formats import exif
from regkit.files.formats.header import dpi_of, profile_of
from regkit.geometry.frame import Physical
from regkit.images.image import Image
from regkit.images.metadata import Metadata

File = PngImagePlugin.PngImageFile

DEEP_COLOUR = ("RGB;16B", "RGBA;16B", "LA;16B")
"""Pillow's names for what it would cut to 8 bits."""

_SIGNATURE_SIZE, _CHECKSUM_SIZE = 8, 4
_METRES_IN_AN_INCH = 0.0254
_XMP = b"XML:com.adobe.xmp\0"
_RAW_EXIF = "Raw profile type exif"  # as ImageMagick keeps it

# What is copied as it is, by what it tells. So is a chunk whose last letter is small: it is safe to copy.
_ABOUT = (
    dict.fromkeys((b"tEXt", b"zTXt", b"iTXt"), "text")
    | dict.fromkeys((b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"), "colour space")
    | {b"tIME": "date", b"pCAL": "calibration of values"}
)
_OF_TYPE = (b"sBIT", b"bKGD")  # These hold for one colour type and depth.
_OF_GRID = (b"sCAL", b"oFFs")
_WRITTEN_ANEW = (b"pHYs", b"eXIf")


def deep_pixels(path: Path) -> Array:
    import imagecodecs

    return np.asarray(imagecodecs.png_decode(path.read_bytes()))


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and where its data starts and how long it is."""
    stream, end = PngImagePlugin.ChunkStream(file), file.seek(0, io.SEEK_END)
    name, place = b"", _SIGNATURE_SIZE
    while name != b"IEND" and place + 8 <= end:
        file.seek(place)
        name, start, length = stream.read()
        yield name, start, length
        place = start + length + _CHECKSUM_SIZE


def metadata_of(picture: Any, path: Path) -> Metadata:
    with path.open("rb") as file:
        found = [(name, file.read(size)) for name, _, size in _chunks(file) if name not in (b"IDAT", b"fdAT")]
    copied = [
        (name, data)
        for name, data in found
        if (name in _ABOUT or (name[3:].islower() and name not in _WRITTEN_ANEW + _OF_GRID))
        and not data.startswith((_XMP, _RAW_EXIF.encode()))
    ]
    entries = {
        "chunks": copied,
        "typed": {_type_of(found[0][1]): [chunk for chunk in found if chunk[0] in _OF_TYPE]},
        "dpi": picture.info.get("dpi"),
        "opacities": picture.mode == "P" and picture.info.get("transparency"),
        "exif": _RAW_EXIF in picture.info and picture.getexif().tobytes(),
    }
    header = {key: value for key, value in entries.items() if value}
    header["about"] = tuple(dict.fromkeys(_ABOUT.get(name, "private chunks") for name, _ in copied))
    placing = [chunk for chunk in found if chunk[0] in _OF_GRID]
    return Metadata("PNG", header, grid={"chunks": placing, "about": ("scale or offset",)} if placing else {})


def spacing_of(metadata: Metadata) -> Physical | None:
    """That in an sCAL chunk. ITK takes it whatever its unit."""
    if scale := dict(metadata.grid.get("chunks", ())).get(b"sCAL"):
        x, y = map(float, scale[1:].split(b"\0")[:2])
        return Physical.spaced(x, y) if x > 0 and y > 0 else None
    return None


def _type_of(ihdr: bytes) -> bytes:
    """The bit depth and the colour type."""
    return ihdr[8:10]


def write(path: Path, pixels: Array, image: Image) -> None:
    bare = _encoded(pixels, image)
    places = {}
    for name, start, length in _chunks(io.BytesIO(bare)):
        places[name] = start, start + length + _CHECKSUM_SIZE
        if name == b"IDAT":
            break
    chunks = list(_described(path, image, _type_of(bare[slice(*places[b"IHDR"])])))
    first, last = places[b"IHDR"][1], places[b"IDAT"][0] - 8
    with path.open("wb") as file:
        # The background's colour must follow the palette, and the colour space must come before it.
        for piece, late in ((slice(first), False), (slice(first, last), True)):
            file.write(bare[piece])
            for name, data in chunks:
                if (name == b"bKGD") == late:
                    PngImagePlugin.putchunk(file, name, data)
        file.write(memoryview(bare)[last:])


def _encoded(pixels: Array, image: Image) -> bytes:
    """A PNG with the pixels, the palette and the transparency alone."""
    if pixels.ndim == 3 and pixels.dtype == np.uint16:
        import imagecodecs

        return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
    keyed = pixels.ndim == 2 and image.nodata is not None and image.nodata in pixels
    key = int(image.nodata or 0) if keyed else None
    picture = PIL.Image.fromarray(pixels)
    if image.palette is not None and picture.mode == "L":
        # Pillow cuts the indices to the bits that the palette needs, so it must reach them all.
        picture.putpalette(image.palette.tobytes().ljust(3 * (int(pixels.max()) + 1), b"\0"))
        key = image.metadata.header.get("opacities", key)
    keys = {} if key is None else {"transparency": key}
    # Runs take a third of the time of zlib's search. Photographs and labels come out as small, but drawings
    # and grey stored as colour up to 60% larger, and an exactly repeated pattern many times.
    picture.save(file := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE, **keys)
    return file.getvalue()


def _described(path: Path, image: Image, kind: bytes) -> Iterator[tuple[bytes, bytes]]:
    metadata = image.metadata
    header, profile = metadata.header, profile_of(path, image, metadata)
    if profile:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)
    if dpi := dpi_of(image.frame, metadata):
        yield b"pHYs", struct.pack(">IIB", *(min(round(n / _METRES_IN_AN_INCH), 2**31 - 1) for n in dpi), 1)
    if tags := exif.restated(path, image):
        yield b"eXIf", tags
    if "xmp" in header:
        yield b"iTXt", _XMP + b"\0\0\0\0" + header["xmp"]
    yield from header.get("typed", {}).get(kind, ())
    yield from (*header.get("chunks", ()), *metadata.grid.get("chunks", ()))
