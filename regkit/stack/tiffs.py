"""Stacks in TIFFs, with ImageJ's and OME's axes and metadata."""

import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import attrs
import tifffile

from regkit.base.errors import InputError, unknown
from regkit.files.faults import reading
from regkit.files.formats import tiff
from regkit.files.formats.header import ReadOptions
from regkit.images.image import Image
from regkit.stack.frames import CHANNEL_AXES, Layout, Stack, stack_of

_DAMAGED = "TIFF (is it truncated or damaged?)"
# ImageJ's keys that describe the file's shape, which tifffile writes by itself.
_IMAGEJ_SHAPE = ("ImageJ", "images", "channels", "slices", "frames")
_OME_KEPT = re.compile(r"PhysicalSize|TimeIncrement|SignificantBits")
_OME_PER_PLANE = re.compile(r"DeltaT|ExposureTime|Position")


@contextmanager
def open_tiff(path: Path, axis: str | None) -> Iterator[Stack]:
    """The stack in a TIFF, which stays open. Its frames lie along `axis`, or else the likeliest one."""
    with ExitStack() as closing:
        with reading(path, _DAMAGED):
            file = closing.enter_context(tiff.opened(path))
            found = tiff.main_series(file)
            stack = _of_series(file, found[0], axis) if len(found) == 1 else _of_pages(file, found, axis)

        def read(index: int) -> Any:
            with reading(path, _DAMAGED):
                return stack.read(index)

        yield attrs.evolve(stack, read=read, files=[path])


def _of_pages(file: tifffile.TiffFile, found: list[Any], axis: str | None) -> Stack:
    """Frames that were appended one by one are a series each."""
    if axis is not None or any(set(tiff.axes_of(series)) - {*"YX", *CHANNEL_AXES} for series in found):
        raise InputError(f"it holds {len(found)} separate series; save the one to align as a file of its own")
    return stack_of(
        len(found), lambda n: tiff.read_page(file, found[n], tiff.axes_of(found[n]), (), ReadOptions())
    )


def _of_series(file: tifffile.TiffFile, series: Any, axis: str | None) -> Stack:
    layout = Layout(_labelled(series, axis), series.shape, _tags(file, series))
    sample = tiff.read_page(file, series, layout.axes, layout.pages(0)[0], ReadOptions())
    # A turned page's frame is that of the upright image, and would be turned again.
    frame = sample.frame if series.keyframe.tags.valueof("Orientation", 1) == 1 else None

    def read(index: int) -> list[Image]:
        return [
            tiff.read_page(file, series, layout.axes, at, ReadOptions(), frame) for at in layout.pages(index)
        ]

    stack, stored = Stack(read, layout, sample), layout.sizes(lambda axis: axis in f"YX{CHANNEL_AXES}")
    if sample.pixels.size == math.prod(stored) and sample.pixels.dtype == series.dtype:
        return stack
    # A palette or inks have become red, green and blue.
    return attrs.evolve(stack, layout=Layout.of(len(stack), sample, planes=len(layout.pages(0))))


def _labelled(series: Any, axis: str | None) -> str:
    """The series' axes, with T for the frames' and C for an unnamed one that can only be channels."""
    axes = tiff.axes_of(series)
    # tifffile calls a bare third axis C in ImageJ's files, and S if it is three or four long.
    choices = [name for name in axes[: axes.index("Y")] if name != "S" or axes[0] == "S"]
    if not choices:
        raise InputError("it holds one image, not a stack")
    if axis is not None and axis.upper() not in choices:
        raise InputError(unknown("axis", axis, choices))
    chosen = axis.upper() if axis else min(choices, key=lambda name: (name != "T", name in CHANNEL_AXES))
    axes = axes.replace("T", "t").replace(chosen.replace("T", "t"), "T", 1)
    return axes if set(axes) & set(CHANNEL_AXES) else re.sub("Q(?=YX)", "C", axes)


def _tags(file: tifffile.TiffFile, series: Any) -> dict[str, Any]:
    page = series.keyframe
    tags: dict[str, Any] = {"metadata": {"axes": series.axes}}
    if "XResolution" in page.tags and all(page.resolution):
        tags |= {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
    if page.samplesperpixel > 1:
        tags["planarconfig"] = page.planarconfig
    if series.kind == "ome":
        tags["ome"] = True
        tags["metadata"] |= _ome_metadata(file.ome_metadata or "", len(series))
    elif series.kind == "imagej":
        tags["imagej"] = True
        tags["metadata"] |= {k: v for k, v in (file.imagej_metadata or {}).items() if k not in _IMAGEJ_SHAPE}
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            tags |= {"colormap": page.colormap, "photometric": None}
    return tags


def _ome_metadata(xml: str, planes: int) -> dict[str, Any]:
    """Sizes, times and channels. The XML itself is not copied, as it ties each plane to the old file."""
    pixels = ElementTree.fromstring(xml).findall(".//{*}Pixels")[0]
    kept: dict[str, Any] = {name: value for name, value in pixels.items() if _OME_KEPT.match(name)}
    kept["Channel"] = [
        {name: value for name, value in channel.items() if name not in ("ID", "SamplesPerPixel")}
        for channel in pixels.iterfind("{*}Channel")
    ]
    slowest_first = pixels.get("DimensionOrder", "XYCZT")[:1:-1]
    listed = sorted(
        pixels.iterfind("{*}Plane"), key=lambda plane: [int(plane.get(f"The{n}", 0)) for n in slowest_first]
    )
    if len(listed) == planes:
        kept["Plane"] = [{k: v for k, v in plane.items() if _OME_PER_PLANE.match(k)} for plane in listed]
    return kept
