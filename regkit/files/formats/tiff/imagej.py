"""ImageJ's dialect of TIFF: hyperstacks, with their calibration, lookup tables and labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from regkit.base.arrays import Array
from regkit.files.formats.header import IN_MM
from regkit.files.formats.tiff.pages import resolution_of
from regkit.files.layout import Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAME = "ImageJ"

_IN_A_TAG = ("Info", "Properties", "Plot", "ROI", "Overlays")  # The other keys are lines of ASCII text.
_OF_GRID = re.compile(r"[yz]?unit|spacing|[xyz]origin|ROI|Overlays")
# These give the file's shape, which tifffile writes by itself, or are kept by channel.
_LEFT_OUT = re.compile(r"ImageJ|images|channels|slices|frames|order|axes|lengths|scales|units|Labels")


def holds(layout: Layout, image: Image) -> bool:
    if not re.fullmatch("T?Z?C?YXS?", layout.axes):
        return False
    if "S" in layout.axes:
        return image.colour and image.corner.dtype == np.uint8
    return image.corner.dtype.name in ("uint8", "uint16", "int16", "float32")


def read(series: Any, planes: Array) -> tuple[PixelSize | None, Metadata] | None:
    page, stated = series.keyframe, series.keyframe.parent.imagej_metadata
    if not stated:
        return None
    kept = {key: value for key, value in stated.items() if key in _IN_A_TAG}
    kept |= {
        k: v for k, v in stated.items() if isinstance(v, str | int | float) and not _LEFT_OUT.fullmatch(k)
    }
    grid = {key: kept.pop(key) for key in list(kept) if _OF_GRID.fullmatch(key)}
    labels, luts = (dict(enumerate(_listed(stated.get(key, [])))) for key in ("Labels", "LUTs"))
    ranges, channels = stated.get("Ranges", ()), []
    for index, numbers in enumerate(planes.T.tolist()):
        own = {
            "lut": luts.get(index),
            "colormap": None if index else page.colormap,
            "range": ranges[2 * index : 2 * index + 2],
            "inverted": page.photometric == PHOTOMETRIC.MINISWHITE,
        }
        channels.append({NAME: own, f"{NAME} planes": list(map(labels.get, numbers))})
    unit, (x, y) = IN_MM.get(grid.get("unit", "")), resolution_of(page)
    size = PixelSize.stated(unit / x, unit / y) if unit and x and y else None
    return size, Metadata("TIFF", {NAME: kept}, tuple(channels), {NAME: grid})


def _listed(value: Any) -> list[Any]:
    """tifffile gives a list of one as its item."""
    return value if isinstance(value, list) else [value]


def options(
    metadata: Metadata, channels: Sequence[Mapping[str, Any]], planes: list[Any], size: PixelSize | None
) -> dict[str, Any]:
    stated = {**metadata.header.get(NAME, {}), **metadata.grid.get(NAME, {})}
    stated = {key: value if key in _IN_A_TAG else _ascii(value) for key, value in stated.items()}
    found: dict[str, Any] = {"imagej": True, "metadata": stated}
    if size:
        found["resolution"], stated["unit"] = (1e-3 / size.x, 1e-3 / size.y), "um"
    while planes and planes[-1] is None:
        planes.pop()
    if planes:
        stated["Labels"] = [label or "" for label in planes]
    if not (own := [channel[NAME] for channel in channels if NAME in channel]):
        return found
    if all(each["lut"] is not None for each in own):
        stated["LUTs"] = [each["lut"] for each in own]
    if all(len(each["range"]) == 2 for each in own):
        stated["Ranges"] = [end for each in own for end in each["range"]]
    colormap = own[0]["colormap"]
    if len(own) == 1:  # ImageJ takes a lone channel's display from elsewhere than a composite's.
        stated |= zip(("min", "max"), own[0]["range"], strict=False)
        colormap = colormap if own[0]["lut"] is None else own[0]["lut"].astype(np.uint16) << 8
    if np.shape(colormap) == (3, 256):
        found["colormap"] = colormap
    return found | ({"photometric": "miniswhite"} if own[0]["inverted"] else {})


def _ascii(value: Any) -> Any:
    """Text with other characters escaped, as ImageJ writes a micro sign."""
    return re.sub(r"[^\0-\x7f]", lambda c: f"\\u{ord(c[0]):04X}", value) if isinstance(value, str) else value
