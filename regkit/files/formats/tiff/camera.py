"""Giving a TIFF the directories in which a camera keeps its EXIF and GPS tags."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tifffile

from regkit.images.image import Image


@contextmanager
def directories(path: Path, image: Image, options: dict[str, Any]) -> Iterator[None]:
    """Give the image's EXIF to the file that this block writes with `options`.

    tifffile writes no tag that points to a directory. So a stand-in, numbered one less, keeps each one's
    place in the page, and is made the real thing once its directory has been put at the file's end.
    """
    if "exif" not in image.metadata.header:
        yield
        return
    from regkit.files.formats import exif

    if not (tags := exif.restated(path, image)):
        yield
        return
    taken = {tifffile.TIFF.TAGS["ImageDescription"], *(tag[0] for tag in options["extratags"])}
    texts = exif.texts_of(tags)
    options["software"] = options.get("software") or texts.get(tifffile.TIFF.TAGS["Software"])
    if options["metadata"] is None and not options.get("description"):
        options["description"] = texts.get(tifffile.TIFF.TAGS["ImageDescription"])
    taken.add(tifffile.TIFF.TAGS["Software"])
    options["extratags"] += [(tag, "s", 0, text, True) for tag, text in texts.items() if tag not in taken]
    options["extratags"] += [(tag - 1, "I", 1, 0, True) for tag in exif.pointers_in(tags)]
    yield
    with tifffile.TiffFile(path) as file:
        page, order, big = file.pages.first, file.byteorder, file.is_bigtiff
        entries = {tag: page.tags[tag - 1].offset for tag in exif.pointers_in(tags)}
    form, kind = ("HHQQ", tifffile.DATATYPE.LONG8) if big else ("HHII", tifffile.DATATYPE.LONG)
    with path.open("rb+") as stream:
        head = stream.read(16 if big else 8)
        start = stream.seek(0, io.SEEK_END)
        start += stream.write(bytes(start % 2))
        data, places = exif.camera_directories(tags, start, head)
        stream.write(data)
        for tag, offset in entries.items():
            stream.seek(offset)
            stream.write(struct.pack(order + form, tag, kind, 1, places[tag]))
