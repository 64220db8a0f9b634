"""A camera's EXIF and an editor's XMP, for pixels that have been turned upright and moved.

EXIF is a TIFF with no pixels. Pillow's `Exif` would guess each tag's type anew, garble text that is not
ASCII, and move the maker's note, so its directories are read and written one by one.
"""

import io
import re
import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from PIL.ExifTags import IFD, Base
from PIL.TiffTags import ASCII, LONG, UNDEFINED

from regkit.files.formats.header import say_left_out
from regkit.images.image import Image

Directory: TypeAlias = dict[int, tuple[int, Any]]
"""Each tag's type and value. That of a tag that points to another directory is that directory."""

MARK = b"Exif\0\0"
POINTERS = (IFD.Exif, IFD.GPSInfo)
"""The tags by which a TIFF's page points to a camera's directories."""

_HEAD_SIZE = 8
_NOTE_STAND_IN = 0x5EEDFACE


def upright_xmp(xmp: bytes | str | None) -> bytes:
    """XMP that no longer asks for the pixels to be turned."""
    packet = xmp.encode() if isinstance(xmp, str) else xmp or b""
    return re.sub(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)[2-8]""", rb"\g<1>1", packet)


def of_tiff(file: BinaryIO, offset: int) -> bytes:
    """The EXIF of a TIFF's page that starts at `offset`: its texts, and the camera's directories."""
    file.seek(0)
    head = file.read(_HEAD_SIZE)
    head += file.read(_HEAD_SIZE) if head[2:3] == b"+" else b""
    found = _load(file, head, offset)
    kept = {tag: entry for tag, entry in found.items() if tag in POINTERS or _is_credit(tag, entry)}
    return _block(kept, head[:2])


def _is_credit(tag: int, entry: tuple[int, Any]) -> bool:
    return entry[0] == ASCII and tag <= Base.Copyright


def restated(path: Path, image: Image) -> bytes:
    """The image's EXIF, if any, brought up to date. The thumbnail showed other pixels, and is left out."""
    stored = image.metadata.header.get("exif", b"").removeprefix(MARK)
    if not stored:
        return b""
    try:
        main = _parsed(stored)
        height, width = image.frame.shape
        _replace(main, {Base.Orientation: 1, Base.ImageWidth: width, Base.ImageLength: height})
        shot = main.get(IFD.Exif, (LONG, {}))[1]
        _replace(shot, {Base.ExifImageWidth: width, Base.ExifImageHeight: height})
        note = shot.get(Base.MakerNote, (UNDEFINED, b""))[1]
        at = stored.find(note, _HEAD_SIZE) if isinstance(note, bytes) and len(note) > 4 else -1
        return _block(main, stored[:2], (at, note) if at > 0 else None)
    except Exception:  # Pillow raises every kind on a damaged directory.
        say_left_out(path, ["EXIF (it is damaged)"])
        return b""


def texts_of(exif: bytes) -> dict[int, bytes]:
    """What a TIFF would hold in its own text tags, such as the camera's model."""
    return {tag: entry[1] for tag, entry in _parsed(exif).items() if _is_credit(tag, entry)}


def pointers_in(exif: bytes) -> list[int]:
    """Those of `POINTERS` that it has."""
    return [tag for tag in _parsed(exif) if tag in POINTERS]


def camera_directories(exif: bytes, start: int, head: bytes) -> tuple[bytes, dict[int, int]]:
    """Those under `POINTERS`, to go at `start` in a TIFF that begins with `head`, and their offsets."""
    data, places = b"", {}
    for tag, (_, directory) in _parsed(exif).items():
        if tag in POINTERS:
            more, places[tag] = _dump(directory, head, start + len(data), tag)
            data += more
    return data, places


def _replace(directory: Directory, values: Mapping[int, int]) -> None:
    for tag in directory.keys() & values.keys():
        directory[tag] = (directory[tag][0] if values[tag] < 2**16 else LONG, values[tag])


def _stored(head: bytes, group: int | None = None) -> Any:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2  # slow to import, and many pictures have no EXIF

    return ImageFileDirectory_v2(head, group=group)


def _parsed(exif: bytes) -> Directory:
    head = exif[:_HEAD_SIZE]
    return _load(io.BytesIO(exif), head, _stored(head).next)


def _load(file: BinaryIO, head: bytes, offset: int, group: int | None = None) -> Directory:
    stored = _stored(head, group)
    file.seek(offset)
    with warnings.catch_warnings(action="ignore"):  # It passes over a tag that is damaged.
        stored.load(file)
        found = {tag: (stored.tagtype[tag], value) for tag, value in stored.items()}
    children = POINTERS if group is None else (IFD.Interop,)
    for tag, (kind, value) in found.items():
        if tag in children:
            found[tag] = LONG, _load(file, head, value, tag)
        elif kind == ASCII and isinstance(value, str):
            found[tag] = ASCII, value.encode("latin-1")  # as Pillow decoded it
    return found


def _dump(directory: Directory, head: bytes, start: int, group: int | None = None) -> tuple[bytes, int]:
    """A directory after those that it points to, for the offset `start`; and its own offset."""
    stored, data = _stored(head, group), b""
    for tag, (kind, value) in directory.items():
        if isinstance(value, dict):
            more, value = _dump(value, head, start + len(data), tag)
            data += more
        stored.tagtype[tag], stored[tag] = kind, value
    return data + stored.tobytes(start + len(data)), start + len(data)


def _block(main: Directory, order: bytes, note: tuple[int, bytes] | None = None) -> bytes:
    """A whole EXIF block. A maker's `note` stays at its offset, as many point into themselves by it."""
    endian, front = "<" if order == b"II" else ">", b""
    if note:
        front = bytes(note[0] - _HEAD_SIZE) + note[1] + bytes((note[0] + len(note[1])) % 2)
        main[IFD.Exif][1][Base.MakerNote] = LONG, _NOTE_STAND_IN
    head = order + struct.pack(f"{endian}H", 42)
    data, first = _dump(main, head + bytes(4), _HEAD_SIZE + len(front))
    if note:
        entry = struct.Struct(f"{endian}HHII").pack
        data = data.replace(
            entry(Base.MakerNote, LONG, 1, _NOTE_STAND_IN),
            entry(Base.MakerNote, UNDEFINED, len(note[1]), note[0]),
        )
    return head + struct.pack(f"{endian}I", first) + front + data
