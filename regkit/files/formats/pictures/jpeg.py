"""JPEG's own segments and its quality."""

import io
import struct
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL import JpegImagePlugin

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.formats import exif
from regkit.files.formats.header import dpi_of, has_inks, profile_of, say_left_out
from regkit.images.image import Image
from regkit.images.metadata import Metadata

QUALITY = 95  # The least. Most of what a second compression loses below it can be seen.

_IPTC, _IPTC_DIGEST = 0x0404, 0x0425  # Their numbers among Photoshop's resources.
_PHOTOSHOP = b"Photoshop 3.0\0"
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_KNOWN = (b"JFIF", b"JFXX", b"Exif\0", _XMP, b"ICC_PROFILE", _PHOTOSHOP, b"Adobe", b"Ducky")
_SEGMENT = 65533  # The most bytes in one.


class File(JpegImagePlugin.JpegImageFile):
    """A JPEG whose header is read even if Pillow cannot decode its 12 or 16 bits."""

    def _open(self) -> None:
        try:
            super()._open()
        except SyntaxError:
            if not 2 <= getattr(self, "bits", 8) <= 16 or self.bits == 8:
                raise
            self._mode = "I;16"


def deep_pixels(path: Path, bits: int) -> Array:
    import imagecodecs

    data = path.read_bytes()
    if b"\xff\xd9" not in data[data.rfind(b"\xff\xda") :]:  # The decoder would fill the rest with grey.
        raise InputError("the file is truncated: it ends before its pixels do")
    try:
        return np.asarray(imagecodecs.jpeg_decode(data))
    except RuntimeError as error:
        raise InputError(f"this kind of {bits}-bit JPEG cannot be decoded: {error}") from error


def metadata_of(picture: Any, path: Path) -> Metadata:
    info = picture.info
    entries = {
        "comment": info.get("comment"),
        "iptc": info.get("photoshop", {}).get(_IPTC),
        "dpi": info.get("dpi") if info.get("jfif_unit") in (1, 2) else None,
        "steps": [picture.quantization.get(layer[3]) for layer in picture.layer],
    }
    header = {key: value for key, value in entries.items() if value}
    header["about"] = ("comment",) * ("comment" in header)
    # These may hold other pictures of the scene, such as depth, a gain map or raw temperatures.
    others = {name for name, data in picture.applist if name != "COM" and not data.startswith(_KNOWN)}
    said = Metadata("JPEG", header)
    if info.get("photoshop", {}).keys() - {_IPTC, _IPTC_DIGEST}:
        said = said.losing("Photoshop resources")
    return said.losing(f"maker's own segments ({', '.join(sorted(others))})") if others else said


def write(path: Path, pixels: Array, image: Image) -> None:
    header, picture = image.metadata.header, PIL.Image.fromarray(pixels)
    if has_inks(image):
        picture = PIL.Image.frombytes("CMYK", picture.size, pixels.tobytes())
    segments = {
        "EXIF": exif.restated(path, image),
        "XMP": header.get("xmp", b""),
        "IPTC": _iptc_resource(header["iptc"]) if "iptc" in header else b"",
    }
    long = [name for name, data in segments.items() if len(data) + len(_XMP) > _SEGMENT]
    say_left_out(path, [f"{name} (too long for a JPEG)" for name in long])
    tags, xmp, iptc = (b"" if name in long else data for name, data in segments.items())
    extra = _segment(0xE1, xmp and _XMP + xmp) + _segment(0xED, iptc)
    picture.save(
        path,
        "JPEG",
        qtables=_tables(header.get("steps", []), len(picture.getbands())),
        subsampling=0,
        exif=tags and exif.MARK + tags,
        extra=extra,
        icc_profile=profile_of(path, image, image.metadata),
        comment=header.get("comment"),
        dpi=dpi_of(image.frame, image.metadata) or (0, 0),
    )


def _segment(marker: int, data: bytes) -> bytes:
    return data and struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def _iptc_resource(iptc: bytes) -> bytes:
    return _PHOTOSHOP + b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(iptc)) + iptc + b"\0" * (len(iptc) % 2)


def _tables(steps: list[Any], count: int) -> list[list[int]]:
    """Each component's quantization table: no coarser than `QUALITY` has it, nor than the input's was."""
    luma, chroma = _usual_tables()
    usual = [luma, chroma, chroma] if count == 3 else [luma] * count
    if len(steps) != count or None in steps:
        return usual
    return [np.clip(own, 1, most).tolist() for own, most in zip(steps, usual, strict=True)]


@cache
def _usual_tables() -> list[list[int]]:
    PIL.Image.new("RGB", (1, 1)).save(sample := io.BytesIO(), "JPEG", quality=QUALITY)
    sample.seek(0)
    return list(map(list, JpegImagePlugin.JpegImageFile(sample).quantization.values()))
