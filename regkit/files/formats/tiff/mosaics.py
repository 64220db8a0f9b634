"""A TIFF's images as the tiles of a mosaic: where the stage was, and reading one of thousands."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from regkit.base.arrays import Array, Shape, Window
from regkit.files.formats.header import IN_MM, MICRONS, ReadOptions
from regkit.files.formats.tiff import ome_document
from regkit.files.formats.tiff.look import Look, look_of
from regkit.files.formats.tiff.pages import sizes_of, window_reader
from regkit.files.formats.tiff.reading import axes_of, main_series, opened, read
from regkit.files.layout import Layout
from regkit.images.image import Image
from regkit.images.windows import whole


class Held(NamedTuple):
    """One of the images that a TIFF lists.

    Attributes:
        pages: How many it has, such as slices or times.
        files: Those that hold its pixels, resolved. An OME-TIFF may be spread over several.
    """

    pages: int
    files: tuple[Path, ...]


def images_of(path: Path) -> list[Held]:
    with opened(path) as file:
        return [
            Held(int(np.prod(Layout(axes_of(each), each.shape).page_counts)), _files_of(each))
            for each in main_series(file)
        ]


def _files_of(series: Any) -> tuple[Path, ...]:
    pages = series if series.is_multifile else [series[0]]
    names = dict.fromkeys(page.parent.filehandle.path for page in pages if page is not None)
    return tuple(Path(name).resolve() for name in names)


def stage_positions(path: Path) -> list[tuple[float, float]]:
    """Each OME image's (x, y), in its pixels. They are NaN where it states no position or no pixel size."""
    with opened(path) as file:
        xml = file.ome_metadata
    images = ome_document.parsed(xml).findall("Image[Pixels]") if xml else []
    return [(_along(image, "X"), _along(image, "Y")) for image in images]


def _along(image: Element, axis: str) -> float:
    pixels = image.findall("Pixels")[0]
    own = pixels.get(f"PhysicalSize{axis}Unit", MICRONS)
    size = float(pixels.get(f"PhysicalSize{axis}", 0)) * IN_MM.get(own, 0)
    for tag, name in ("Pixels/Plane", f"Position{axis}"), ("StageLabel", axis):
        if (stated := image.find(f"{tag}[@{name}]")) is not None:
            place, unit = float(stated.attrib[name]), stated.get(f"{name}Unit", own)
            if (
                unit == "pixel" or size
            ):  # OME's default unit, the "reference frame", is taken for the pixels'.
                return place if unit == "pixel" else place * IN_MM.get(unit, IN_MM[own]) / size
    return np.nan


def read_tile(path: Path, page: int) -> Image:
    """One of a file's pages, with no metadata. The header, which grows with their number, is read once."""
    status = path.stat()
    readers = _readers(path.resolve(), status.st_size, status.st_mtime_ns)
    if not (page < len(readers) and (reader := readers[page])):
        return read(path, ReadOptions(page))
    stored, shape, look = reader
    return look.image(stored(whole(shape)), whole(shape))


@lru_cache(1)
def _readers(path: Path, *_stamp: int) -> list[tuple[Callable[[Window], Array], Shape, Look] | None]:
    """They hold no file open. A page whose layout allows none has None."""
    readers: list[Any] = []
    with opened(path) as file:
        for series in main_series(file):
            axes, look = axes_of(series), None
            shape = sizes_of(series, axes)[:2]
            for index in np.ndindex(*Layout(axes, series.shape).page_counts):
                if stored := window_reader(file, series, axes, index):
                    look = look or look_of(series.keyframe, path, stored(whole((1, shape[1]))), ReadOptions())
                readers.append(stored and (stored, shape, look))
    return readers
