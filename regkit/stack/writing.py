"""Writing an aligned stack, one plane at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.files.atomic import atomic_write
from regkit.files.formats import named_by
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import Image
from regkit.stack.frames import CHANNEL_AXES, Layout, Stack
from regkit.warping import warp

_IMAGEJ_DTYPES = ("uint8", "uint16", "float32")
_NOT_IN_OME = ("int64", "uint64", "float16")


def rehearse(path: Path, stack: Stack, **drawing: Any) -> None:
    """Meet now whatever would stop this stack from being written."""
    if named_by(path).name not in ("TIFF", "NumPy"):
        raise InputError(f"{path}: end an aligned stack's name with .tif or .npy")
    if "canvas" in drawing:
        raise InputError("canvas: all of a stack's frames are drawn on the reference's grid")
    _blank(stack.sample, Frame((2, 2)), drawing)


def write_stack(
    path: Path, stack: Stack, transforms: Sequence[Transform], grid: Frame, *, overwrite: bool, **drawing: Any
) -> None:
    """Write every plane of each frame through its transform, atomically."""
    sides = dict(zip("YX", grid.shape, strict=True))
    layout = attrs.evolve(stack.layout, shape=tuple(map(sides.get, stack.layout.axes, stack.layout.shape)))
    with atomic_write(path, overwrite=overwrite) as draft:
        if named_by(path).name == "TIFF":
            layout, start = _empty_tiff(draft, layout, stack.sample)
        else:
            start = np.lib.format.open_memmap(draft, "w+", stack.sample.pixels.dtype, layout.shape).offset
        with draft.open("rb+") as file:
            for index, transform in enumerate(track("writing", transforms)):
                planes = _drawn(stack, index, transform, grid, drawing)
                for page, pixels in zip(layout.pages(index), planes, strict=False):
                    _put(file, start, layout, page, pixels)


def _drawn(stack: Stack, index: int, transform: Transform, grid: Frame, drawing: Any) -> Iterator[Array]:
    """A frame that cannot be read has been flagged, and keeps its place as a blank."""
    planes, sample = None, stack.sample.pixels
    with suppress(InputError):
        planes = stack.read(index)
    if planes is None:
        yield from [_blank(stack.sample, grid, drawing)] * len(stack.layout.pages(index))
    for plane in planes or ():
        if (plane.pixels.dtype, plane.pixels.shape[2:]) != (sample.dtype, sample.shape[2:]):
            raise InputError(
                f"frame {index} is {plane.pixels.dtype} of shape {plane.pixels.shape}, but the first is "
                f"{sample.dtype} of shape {sample.shape}; one file cannot hold both"
            )
        yield warp(plane, transform, **drawing).pixels


def _blank(sample: Image, grid: Frame, drawing: Any) -> Array:
    hidden = attrs.evolve(sample, mask=np.zeros_like(sample.mask))
    return warp(hidden, Planar(reference=grid, moving=sample.frame), **drawing).pixels


def _empty_tiff(path: Path, layout: Layout, sample: Image) -> tuple[Layout, int]:
    """Lay out a TIFF whose pixels are one run of bytes. Return its layout, and where that run starts."""
    import tifffile

    from regkit.files.formats.tiff import BIGTIFF_BYTES
    from regkit.files.formats.tiff_tags import NODATA_TAG

    dtype = np.dtype(np.uint8) if sample.pixels.dtype == bool else sample.pixels.dtype  # TIFF packs bits
    layout = layout if layout.tags else _tagged(layout, sample, ome=".ome." in path.name.lower())
    colour = sample.colour and "S" in layout.axes
    tags = {"photometric": "rgb" if colour else "minisblack", "ome": False, **(layout.tags or {})}
    # Past 4 GB, ImageJ keeps to classic TIFF and lists only the first page.
    large = np.prod(layout.shape, dtype=float) * dtype.itemsize > BIGTIFF_BYTES
    tags["truncate" if tags.get("imagej") else "bigtiff"] = bool(large)
    if sample.nodata is not None:
        tags["extratags"] = [(NODATA_TAG, "s", 0, str(sample.nodata), True)]
    start, _ = tifffile.imwrite(path, shape=layout.shape, dtype=dtype, returnoffset=True, **tags) or (0, 0)
    return layout, start


def _tagged(layout: Layout, sample: Image, *, ome: bool) -> Layout:
    """A layout for frames that came with no TIFF's metadata: ImageJ's if it can hold them, or else OME's."""
    layout, size, dtype = layout.ordered("TZCYXS"), sample.frame.pixel_size, sample.pixels.dtype.name
    x, y = (size.x * 1e3, size.y * 1e3) if size and size.unit == "mm" else (None, None)
    metadata: dict[str, Any] = {"axes": layout.axes}
    tags: dict[str, Any] = {"metadata": metadata}
    if not ome and dtype in (_IMAGEJ_DTYPES[:1] if "S" in layout.axes else _IMAGEJ_DTYPES):
        tags["imagej"] = True
        if x and y:
            tags["resolution"], metadata["unit"] = (1 / x, 1 / y), "um"
    elif dtype not in _NOT_IN_OME:
        tags["ome"] = True
        metadata |= {"PhysicalSizeX": x, "PhysicalSizeY": y} if x and y else {}
    return attrs.evolve(layout, tags=tags)


def _put(file: BinaryIO, start: int, layout: Layout, page: tuple[int, ...], pixels: Array) -> None:
    """Write a plane's channels, each where the layout has it."""
    held = [axis for axis in layout.axes if axis in f"YX{CHANNEL_AXES}"]
    block = pixels.reshape(*pixels.shape[:2], *layout.sizes(lambda axis: axis in CHANNEL_AXES))
    block = np.moveaxis(block, (0, 1), (held.index("Y"), held.index("X")))
    outer = layout.axes[: layout.axes.index("Y")]
    for channel in np.ndindex(block.shape[: held.index("Y")]):
        pages, channels = iter(page), iter(channel)
        place = [next(channels if axis in CHANNEL_AXES else pages) for axis in outer]
        run = np.ascontiguousarray(block[channel])
        file.seek(start + int(np.ravel_multi_index(place, layout.shape[: len(outer)])) * run.nbytes)
        file.write(run.data)
