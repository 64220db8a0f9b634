"""TIFF, with ImageJ's and OME's conventions, through tifffile."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from regkit.arrays import Array
from regkit.errors import InputError
from regkit.files.faults import require
from regkit.files.formats import geotiff
from regkit.files.formats.header import Request, upright
from regkit.files.formats.tiff_tags import NODATA_TAG, frame_of, is_placed, nodata_of, size_tags
from regkit.image import MOST_CHANNELS_FIRST, Image, find_channel_axis, is_opacity, opaque

# Classic TIFF's offsets end at 4 GiB; the margin is for tags.
BIGTIFF_BYTES = 2**32 - 2**25

_SIDE_PICTURES = ("Thumbnail", "Label", "Macro", "Overview")


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """Open a file, and fail where tifffile would log an error and go on with the pages that it has."""
    thread, errors = threading.get_ident(), []

    def catch(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return record.thread != thread

    tifffile.logger().addFilter(catch)
    try:
        with tifffile.TiffFile(path) as file:
            if not file.series or errors:
                raise InputError("the file is truncated or damaged: some of its pages are missing")
            yield file
    finally:
        tifffile.logger().removeFilter(catch)


def _axes(series: Any) -> str:
    """The series' axes: Y and X, C or S for channels, and any other letter for pages."""
    if (
        series.axes == "QYX"
        and series.shape[0] > MOST_CHANNELS_FIRST
        and find_channel_axis(series.shape) == 2
    ):
        return "YXC"  # as tifffile saves a channels-last array that is not colour
    return str(series.axes)


def _page_counts(series: Any) -> list[int]:
    return [count for axis, count in zip(_axes(series), series.shape, strict=True) if axis not in "YXCS"]


def _choose(file: tifffile.TiffFile, request: Request) -> tuple[Any, tuple[int, ...]]:
    """The series that holds the wanted page, and the page's index in it."""
    found: list[Any] = [
        series
        for series in file.series
        if not (series.keyframe.is_reduced or series.keyframe.is_mask or series.name in _SIDE_PICTURES)
    ] or file.series[:1]
    if len(found) == 1:
        return found[0], request.choose(_page_counts(found[0]))
    starts = np.cumsum([0] + [math.prod(_page_counts(series)) for series in found])
    (page,) = request.choose([int(starts[-1])])
    which = int(np.searchsorted(starts, page, side="right")) - 1
    return found[which], Request(page - int(starts[which])).choose(_page_counts(found[which]))


def _decode(file: tifffile.TiffFile, series: Any, page: tuple[int, ...], request: Request) -> Array:
    """One page of a series, channels last, with no other page decoded."""
    axes, positions = _axes(series), iter(page)
    index = tuple(slice(None) if axis in "YXCS" else next(positions) for axis in axes)
    kept = {axis: count for axis, count in zip(axes, series.shape, strict=True) if axis in "YXCS"}
    request.check_size(kept["Y"], kept["X"], kept.get("C", 1) * kept.get("S", 1))
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > file.filehandle.size:
            raise InputError("the file is truncated: it ends before its pixels do")
        dtype = series.dtype.newbyteorder(file.byteorder)
        stored = np.array(np.memmap(file.filehandle.path, dtype, "r", series.dataoffset, series.shape)[index])
    else:
        lead = next(n for n in range(len(axes) + 1) if math.prod(series.shape[n:]) <= series.keyframe.size)
        numbers = np.arange(math.prod(series.shape[:lead])).reshape(series.shape[:lead])[index[:lead]]
        stored = np.stack([_decode_page(series[int(number)]) for number in np.ravel(numbers)])
        stored = stored.reshape(np.shape(numbers) + series.shape[lead:])[(..., *index[lead:])]
    order = list(kept)
    pixels = np.moveaxis(stored, (order.index("Y"), order.index("X")), (0, 1))
    return np.ascontiguousarray(pixels.reshape(kept["Y"], kept["X"], -1) if pixels.ndim > 2 else pixels)


def _decode_page(page: Any) -> Array:
    if page is None:
        raise InputError("a page that its header lists is missing")
    ends = (offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise InputError("the file is truncated: it ends before its pixels do")
    try:
        pixels: Array = page.asarray()
    except (ValueError, ImportError, NotImplementedError):
        require("imagecodecs", "this TIFF's compression")
        raise
    return pixels


def _as_seen(pixels: Array, page: Any) -> tuple[Array, bool]:
    """The pixels as light, and whether they are red, green and blue."""
    kind = page.photometric
    if kind == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
        pixels = pixels.copy()
        grey = np.atleast_3d(pixels)[..., : 1 if _has_alpha(page) else None]
        grey ^= pixels.dtype.type(2**page.bitspersample - 1)
    elif kind == PHOTOMETRIC.SEPARATED and pixels.shape[2:] == (4,) and pixels.dtype.kind == "u":
        light = opaque(pixels.dtype) - pixels
        return np.rint(light[..., :3] * (light[..., 3:] / opaque(pixels.dtype))).astype(pixels.dtype), True
    decoded = kind == PHOTOMETRIC.YCBCR and "JPEG" in page.compression.name
    return pixels, bool(kind == PHOTOMETRIC.RGB or decoded)


def _palette(page: Any) -> Array | None:
    if page.photometric != PHOTOMETRIC.PALETTE or page.samplesperpixel > 1:
        return None
    palette: Array = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
    return palette


def _has_alpha(page: Any) -> bool:
    return tuple(page.extrasamples[-1:]) in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def read(path: Path, request: Request) -> Image:
    with _opened(path) as file:
        series, index = _choose(file, request)
        page = series.keyframe
        pixels, colour = _as_seen(_decode(file, series, index, request), page)
        placed, palette = is_placed(page, path), _palette(page)
        # ImageJ's and GDAL's palettes only tint values that mean something as they are.
        if palette is not None and not (request.labels or placed):
            pixels, colour = (pixels, False) if file.is_imagej else (palette[pixels.astype(np.intp)], True)
            palette = None
        alpha = _has_alpha(page) and pixels.ndim == 3
        if alpha and file.is_shaped and pixels.shape[2] == 4:
            alpha = is_opacity(pixels[..., 3])  # tifffile labels any fourth channel as alpha
        frame, mask = frame_of(page, pixels.shape[:2]), None
        if placed:
            geo, mask = geotiff.read_placement(path)
            frame = attrs.evolve(frame, geo=geo)
        colour = colour and pixels.shape[2:] == (3 + alpha,)
        image = Image.of(pixels, frame, mask=mask, colour=colour, alpha=alpha, nodata=nodata_of(page))
        return upright(attrs.evolve(image, palette=palette), int(page.tags.valueof("Orientation", 1)))


def write(path: Path, image: Image) -> None:
    if image.frame.geo:
        geotiff.write(path, image, image.frame.geo)
        return
    pixels = image.pixels[..., 0] if image.pixels.shape[2:] == (1,) else image.pixels
    options = size_tags(image.frame)
    if pixels.ndim == 3:
        extra = ["unspecified"] * (image.channels - (3 if image.colour else 1)) + ["unassalpha"] * image.alpha
        options |= {"planarconfig": "contig", "extrasamples": extra}
    tifffile.imwrite(
        path,
        pixels,
        bigtiff=pixels.nbytes > BIGTIFF_BYTES,
        photometric="rgb" if image.colour else "minisblack",
        extratags=[] if image.nodata is None else [(NODATA_TAG, "s", 0, str(image.nodata), True)],
        **options,
    )
