"""Writing an image or a stack as a TIFF: whole, tile by tile, or into a file that was laid out first."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tifffile

from regkit.base.arrays import Array
from regkit.files.formats.gdal import geotiff
from regkit.files.formats.gdal.writing import is_needed
from regkit.files.formats.tiff.options import options_for
from regkit.files.layout import CHANNEL_AXES, Layout
from regkit.files.stacks import Stack
from regkit.images.image import Image
from regkit.images.windows import blocks, is_huge, whole

# Classic TIFF's offsets end at 4 GiB; the margin is for tags.
BIGTIFF_BYTES = 2**32 - 2**25

TILE = 256  # Pixels along the side of a huge image's tiles. It divides the sides of a block.

# Lossless whatever the input's was, and read everywhere. Higher levels take far longer, and save little.
COMPRESSED = {"compression": "zlib", "compressionargs": {"level": 2}}


def write(path: Path, image: Image) -> None:
    if is_needed(image):
        geotiff.write(path, image)
        return
    if image.channels + image.alpha > 1:
        image = _unpacked(image)
    layout, options = options_for(path.name, _layout_of(image), image, image.metadata)
    tiled = is_huge(image.frame.shape)
    if tiled and options.get("imagej"):  # It opens no tiles.
        start = _lay_out(path, layout, image.corner.dtype, options)
        with path.open("rb+") as file:
            for window, part in image.parts():
                layout.put(file, start, (), window, part.pixels)
        return
    if tiled:
        options |= {"shape": layout.shape, "dtype": image.corner.dtype, "tile": (TILE, TILE)}
    if image.metadata.header.get("compressed"):
        options |= COMPRESSED
    # The last tiles are stored whole.
    large = math.prod(side + TILE * tiled for side in image.frame.shape) * image.corner.nbytes > BIGTIFF_BYTES
    pixels = _tiles(image, layout, path.parent) if tiled else layout.arranged(image.pixels)
    tifffile.imwrite(path, pixels, bigtiff=large, **options)


def write_stack(path: Path, stack: Stack) -> None:
    if is_needed(stack.sample):
        geotiff.write_stack(path, stack)
        return
    sample = _unpacked(stack.sample)
    layout, options = options_for(path.name, stack.layout, sample, stack.metadata)
    stack.pour(path, _lay_out(path, layout, sample.corner.dtype, options), layout)


def _unpacked(image: Image) -> Image:
    """Bits as bytes. Packed, they are no plain run of pixels, and tifffile garbles several to a pixel."""
    if image.corner.dtype != bool:
        return image
    return image.changed(lambda part: attrs.evolve(part, pixels=part.pixels.view(np.uint8)))


def _layout_of(image: Image) -> Layout:
    """Its channels as its own file had them, or else as each pixel's samples."""
    count, own = image.channels + image.alpha, image.metadata.header.get("layout")
    if own and own.size(CHANNEL_AXES) == count and not own.axes.endswith("C"):
        return Layout(own.axes, own.shape).resized(image.frame.shape)
    return Layout("YXS", (*image.frame.shape, count)) if count > 1 else Layout("YX", image.frame.shape)


def _lay_out(path: Path, layout: Layout, dtype: np.dtype, options: dict[str, Any]) -> int:
    """Write a file whose pixels are one run of bytes, still to be filled in. Return where that starts."""
    # Past 4 GB, ImageJ keeps to classic TIFF and lists only the first page.
    large = math.prod(layout.shape) * dtype.itemsize > BIGTIFF_BYTES
    options = options | {"truncate" if options.get("imagej") else "bigtiff": large}
    start, _ = tifffile.imwrite(path, shape=layout.shape, dtype=dtype, returnoffset=True, **options) or (0, 0)
    return start


def _tiles(image: Image, layout: Layout, folder: Path) -> Iterator[Array]:
    """The tiles in the file's order: plane by plane, and in each row by row.

    Drawing a window gives all of its planes, so those after the first wait in a nameless file.
    """
    outer = layout.axes.index("Y")
    offsets: dict[int, list[int]] = {}
    with tempfile.TemporaryFile(dir=folder) as spool:
        for block in blocks(whole(image.frame.shape), (TILE, 4 * TILE)):
            arranged = np.ascontiguousarray(layout.arranged(image.crop(block).pixels))
            first, *others = arranged.reshape(-1, *arranged.shape[outer:])
            yield from _cut(first)
            for number, plane in enumerate(others):
                offsets.setdefault(number, []).append(spool.tell())
                np.save(spool, plane)
        for offset in (offset for plane in offsets.values() for offset in plane):
            spool.seek(offset)
            yield from _cut(np.load(spool))


def _cut(pixels: Array) -> Iterator[Array]:
    return (pixels[tile] for tile in blocks(whole(pixels.shape[:2]), (TILE, TILE)))
