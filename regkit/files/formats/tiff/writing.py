"""Writing an image or a stack as a TIFF: whole, tile by tile, or into a file that was laid out first."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tifffile

from regkit.base.arrays import Array
from regkit.base.progress import track
from regkit.files.formats import pyramids
from regkit.files.formats.gdal import geotiff
from regkit.files.formats.gdal.writing import is_needed
from regkit.files.formats.pyramids import Level, Pyramid
from regkit.files.formats.tiff import camera
from regkit.files.formats.tiff.options import compression_for, options_for
from regkit.files.layout import CHANNEL_AXES, Layout
from regkit.files.stacks import Stack
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import blocks, is_huge, whole

# Classic TIFF's offsets end at 4 GiB; the margin is for tags.
BIGTIFF_BYTES = 2**32 - 2**25

TILE = pyramids.GREATEST_FACTOR  # Pixels along the side of a tile. It divides the sides of a block.
STRIP = 512, 16384  # Rows and columns. Whole rows go in one write, and parts of rows in one each.
BUFFER = 2**24  # Bytes that wait to be compressed. tifffile would hold 512 MB.

_OF_EVERY_LEVEL = ("photometric", "planarconfig", "extrasamples", "colormap")


def write(path: Path, image: Image) -> None:
    metadata = image.metadata
    if is_needed(image):
        geotiff.write(path, image)
        return
    image = _as_stored(image, metadata, unpack=image.channels + image.alpha > 1)
    layout, options = options_for(path, _layout_of(image), image, metadata)
    with camera.directories(path, image, options):
        _write(path, image, layout, options)


def _write(path: Path, image: Image, layout: Layout, options: dict[str, Any]) -> None:
    dtype, huge = image.corner.dtype, is_huge(image.frame.shape)
    if huge and options.get("imagej"):  # It opens no tiles.
        start = _lay_out(path, layout, dtype, options)
        with path.open("rb+") as file:
            for window in blocks(whole(image.frame.shape), STRIP):
                layout.put(file, start, (), window, image.crop(window).pixels)
        return
    factors = _factors(image, image.metadata, options)
    with pyramids.building(layout, image, factors, path.parent) as pyramid:
        tiled = huge or bool(factors) or ("tiled" in image.metadata.header and not options.get("imagej"))
        pixels = _tiles(image, layout, pyramid, path.parent) if tiled else layout.arranged(image.pixels)
        _store(path, pixels, layout, dtype, pyramid.levels, options | _tiling(tiled), image.metadata)


def write_stack(path: Path, stack: Stack) -> None:
    if is_needed(stack.sample):
        geotiff.write_stack(path, stack)
        return
    metadata, read = stack.metadata, stack.read
    stored = partial(_as_stored, metadata=metadata, unpack=True)
    stack = attrs.evolve(stack, sample=stored(stack.sample), read=lambda index: map(stored, read(index)))
    layout, options = options_for(path, stack.layout, stack.sample, metadata)
    dtype, factors = stack.sample.corner.dtype, _factors(stack.sample, metadata, options)
    # Past 4 GB, ImageJ opens only a plain run of pixels.
    plain = "compressed" not in metadata.header or (options.get("imagej") and _is_large(layout, dtype))
    with camera.directories(path, attrs.evolve(stack.sample, metadata=metadata), options):
        if plain and not factors:
            stack.pour(path, _lay_out(path, layout, dtype, options), layout)
            return
        # The file's order need not be the frames', so they wait as a level of their own.
        with pyramids.building(layout, stack.sample, (1, *factors), path.parent) as pyramid:
            for index in track("writing", range(len(stack))):
                for page, image in zip(layout.pages(index), stack.read(index), strict=True):
                    for window, part in image.parts():
                        pyramid.add(page, window, part)
            full, *levels = pyramid.levels
            pixels = _tiles_of(full) if factors else _pages_of(full, options)
            _store(path, pixels, layout, dtype, levels, options | _tiling(bool(factors)), metadata)


def _as_stored(image: Image, metadata: Metadata, *, unpack: bool) -> Image:
    """The values that go in the file: white as zero if its input had it so, and if need be bits as bytes.

    Packed bits are no plain run of pixels, and tifffile garbles several to a pixel.
    """
    if unpack and image.corner.dtype == bool:
        return image.changed(lambda part: attrs.evolve(part, pixels=part.pixels.view(np.uint8)))
    if metadata.header.get("negative") == (image.corner.dtype, image.corner.ndim):
        return image.changed(lambda part: attrs.evolve(part, pixels=~part.pixels))
    return image


def _layout_of(image: Image) -> Layout:
    """Its channels as its own file had them, or else as each pixel's samples."""
    count, own = image.channels + image.alpha, image.metadata.header.get("layout")
    if own and own.size(CHANNEL_AXES) == count and not own.axes.endswith("C"):
        return Layout(own.axes, own.shape).resized(image.frame.shape)
    return Layout("YXS", (*image.frame.shape, count)) if count > 1 else Layout("YX", image.frame.shape)


def _is_ome(options: dict[str, Any]) -> bool:
    return bool((options.get("description") or b"")[-4:] == b"OME>")


def _factors(image: Image, metadata: Metadata, options: dict[str, Any]) -> tuple[int, ...]:
    """A viewer of slides cannot browse a huge OME-TIFF that has no pyramid."""
    shape = image.frame.shape
    factors = pyramids.factors_for(shape, metadata, always=is_huge(shape) and _is_ome(options))
    return () if options.get("imagej") else factors


def _tiling(tiled: bool) -> dict[str, Any]:
    return {"tile": (TILE, TILE)} if tiled else {}


def _is_large(layout: Layout, dtype: np.dtype, *, tiled: bool = False, levels: bool = False) -> bool:
    padded = layout.resized((layout.size("Y") + TILE * tiled, layout.size("X") + TILE * tiled))
    return math.prod(padded.shape) * dtype.itemsize * (1.5 if levels else 1) > BIGTIFF_BYTES


def _store(
    path: Path,
    pixels: Array | Iterator[Array],
    layout: Layout,
    dtype: np.dtype,
    levels: list[Level],
    options: dict[str, Any],
    metadata: Metadata,
) -> None:
    """Write the full-sized `pixels`, and then the `levels`, which are full once those have been drawn."""
    shared = {"dtype": dtype, "buffersize": BUFFER, **compression_for(metadata, dtype)}
    # OME and tifffile keep levels below their page. OpenSlide looks for them in the pages that follow.
    below = _is_ome(options) or options["metadata"] or metadata.header.get("subifds")
    large = _is_large(layout, dtype, tiled="tile" in options, levels=bool(levels))
    own = {key: value for key, value in options.items() if key not in ("ome", "imagej")}
    with tifffile.TiffWriter(path, bigtiff=large, ome=False, imagej=options.get("imagej", False)) as file:
        file.write(pixels, shape=layout.shape, subifds=len(levels) if below else None, **own, **shared)
        shared |= {key: options[key] for key in _OF_EVERY_LEVEL if key in options} | _tiling(True)
        for level in levels:
            file.write(_tiles_of(level), shape=level.layout.shape, subfiletype=1, metadata=None, **shared)


def _lay_out(path: Path, layout: Layout, dtype: np.dtype, options: dict[str, Any]) -> int:
    """Write a file whose pixels are one run of bytes, still to be filled in. Return where that starts."""
    # Past 4 GB, ImageJ keeps to classic TIFF and lists only the first page.
    options = options | {"truncate" if options.get("imagej") else "bigtiff": _is_large(layout, dtype)}
    start, _ = tifffile.imwrite(path, shape=layout.shape, dtype=dtype, returnoffset=True, **options) or (0, 0)
    return start


def _tiles(image: Image, layout: Layout, pyramid: Pyramid, folder: Path) -> Iterator[Array]:
    """The tiles in the file's order: plane by plane, and in each row by row. They also fill `pyramid`.

    Drawing a window gives all of its planes, so those after the first wait in a nameless file.
    """
    outer = layout.axes.index("Y")
    offsets: dict[int, list[int]] = {}
    with tempfile.TemporaryFile(dir=folder) as spool:
        for block in blocks(whole(image.frame.shape), (TILE, 4 * TILE)):
            pyramid.add((), block, part := image.crop(block))
            arranged = np.ascontiguousarray(layout.arranged(part.pixels))
            first, *others = arranged.reshape(-1, *arranged.shape[outer:])
            yield from _cut(first)
            for number, plane in enumerate(others):
                offsets.setdefault(number, []).append(spool.tell())
                np.save(spool, plane)
        for offset in (offset for plane in offsets.values() for offset in plane):
            spool.seek(offset)
            yield from _cut(np.load(spool))


def _tiles_of(level: Level) -> Iterator[Array]:
    return (tile for _, block in level.blocks((TILE, 16 * TILE)) for tile in _cut(block))


def _pages_of(level: Level, options: dict[str, Any]) -> Iterator[Array]:
    outer = level.layout.axes.index("Y") - (options.get("planarconfig") == "separate")
    return map(level.read, np.ndindex(level.layout.shape[:outer]))


def _cut(pixels: Array) -> Iterator[Array]:
    return (pixels[tile] for tile in blocks(whole(pixels.shape[:2]), (TILE, TILE)))
