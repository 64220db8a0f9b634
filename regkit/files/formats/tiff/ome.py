"""OME's dialect of TIFF. Its <Pixels> tie each plane to the old file, so tifffile writes those anew."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from regkit.base.arrays import Array
from regkit.files.formats.header import IN_MM, IN_SECONDS, MICRONS, in_unit
from regkit.files.formats.tiff import ome_document
from regkit.files.layout import Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAME = "OME"

_ALWAYS_TRUE = (
    "DeltaT|ExposureTime|PositionZ"  # Of a plane. X and Y say where the pixels were before they moved.
)
_UNITS = ("pm", "\N{LATIN CAPITAL LETTER A WITH RING ABOVE}", "nm", "mm", "cm", "m")  # besides microns


def holds(layout: Layout, image: Image) -> bool:
    try:
        _xml(layout, image, {})
    except (tifffile.OmeXmlError, ValueError):
        return False
    return True


def _xml(layout: Layout, image: Image, stated: Mapping[str, Any]) -> str:
    samples, last = layout.size("S"), layout.axes.endswith("S")
    height, width = image.frame.shape
    stored = layout.plane_numbers().size, 1 if last else samples, 1, height, width, samples if last else 1
    xml = tifffile.OmeXml()
    xml.addimage(image.corner.dtype, layout.shape, stored, axes=layout.axes, **stated)
    return xml.tostring()


def read(series: Any, planes: Array) -> tuple[PixelSize | None, Metadata] | None:
    file = series.keyframe.parent
    root = ome_document.parsed(file.ome_metadata) if file.is_ome else ElementTree.Element("OME")
    if not (found := root.findall("Image[Pixels]")):
        return None
    number = next((n for n, other in enumerate(file.series) if other is series), 0)
    image = found[number if series.kind == "ome" and number < len(found) else 0]
    pixels = image.findall("Pixels")[0]
    listed = _planes(pixels, series)
    channels = tuple(
        _channel(channel) | {f"{NAME} planes": list(map(listed.get, numbers))}
        for channel, numbers in zip(pixels.iterfind("Channel"), planes.T.tolist(), strict=False)
    )
    x, y, z = (_amount(pixels, f"PhysicalSize{axis}", IN_MM, MICRONS) for axis in "XYZ")
    size, placed = PixelSize.stated(x, y), any(_matching(plane, "Position[XY]") for plane in listed.values())
    shared = {
        "unit": pixels.get("PhysicalSizeXUnit", MICRONS) if size else None,
        "z_step": z,
        "interval": _amount(pixels, "TimeIncrement", IN_SECONDS, "s"),
    }
    grid = {
        NAME: _matching(pixels, "PhysicalSize[XY]"),
        "document": ome_document.kept(root, image),
        "about": ("stage positions",) * placed + ("regions",) * (image.find("ROIRef") is not None),
    }
    header = {
        NAME: _matching(pixels, "TimeIncrement|SignificantBits|PhysicalSizeZ"),
        "document": ome_document.unplaced(root),
        "about": ("OME metadata",) * (ome_document.says_more(root) or bool(listed) or _said(channels)),
        **{key: value for key, value in shared.items() if value},
    }
    return size, Metadata("TIFF", header, channels, grid)


def _said(channels: Sequence[Mapping[str, Any]]) -> bool:
    return any(channel[NAME].keys() - {"Color"} for channel in channels)


def _amount(element: Any, name: str, units: Mapping[str, float], usual: str) -> float:
    return float(element.get(name, 0)) * units.get(element.get(f"{name}Unit", usual), 0)


def _channel(channel: ElementTree.Element) -> dict[str, Any]:
    own = _matching(channel, "(?!ID|SamplesPerPixel)")
    entries: dict[str, Any] = {NAME: own, "settings": tuple(map(ElementTree.tostring, channel))}
    if "Name" in own:
        entries["name"] = own.pop("Name")
    if re.fullmatch(r"-?\d+", own.get("Color", "")):  # red, green, blue and alpha in a signed number
        entries["colour"] = tuple((int(own["Color"]) % 2**32).to_bytes(4)[:3])
    return entries


def _matching(attributes: Any, start: str) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if re.match(start, name)}


def _planes(pixels: ElementTree.Element, series: Any) -> dict[int, dict[str, str]]:
    """Each plane's times and stage position, by its number."""
    axes = re.sub("[YXS]", "", series.axes)
    axes = axes if set(axes) <= set("TZC") else pixels.get("DimensionOrder", "XYCZT")[:1:-1]
    counts = {**{n: int(pixels.get(f"Size{n}", 1)) for n in "TZC"}, "C": len(pixels.findall("Channel")) or 1}
    shape, listed = [counts[axis] for axis in axes], {}
    for plane in pixels.iterfind("Plane"):
        index = [int(plane.get(f"The{axis}", 0)) for axis in axes]
        if all(0 <= at < count for at, count in zip(index, shape, strict=True)):
            listed[int(np.ravel_multi_index((0, *index), (1, *shape)))] = plane.attrib
    return listed


def options(
    layout: Layout,
    image: Image,
    metadata: Metadata,
    channels: Sequence[Mapping[str, Any]],
    planes: list[Any],
    size: PixelSize | None,
) -> dict[str, Any]:
    header = metadata.header
    stated = {**header.get(NAME, {}), **metadata.grid.get(NAME, {})}
    if _amount(stated, "PhysicalSizeZ", IN_MM, MICRONS) != header.get("z_step", 0):
        stated = _matching(stated, "(?!PhysicalSizeZ)")  # A volume takes the reference's.
    if "z_step" in header and "PhysicalSizeZ" not in stated:
        stated["PhysicalSizeZ"] = in_unit(header["z_step"], MICRONS)
    if text := header.get("description", header.get("quoted")):  # a plain TIFF's
        stated["Description"] = text
    if "interval" in header:
        stated.setdefault("TimeIncrement", header["interval"])
    if size:
        unit = header["unit"] if header.get("unit") in _UNITS else MICRONS
        for axis, length in (("X", size.x), ("Y", size.y)):
            stated |= {f"PhysicalSize{axis}": in_unit(length, unit), f"PhysicalSize{axis}Unit": unit}
    if any(planes):
        kept = _ALWAYS_TRUE + "|Position" * bool(metadata.grid)
        stated["Plane"] = [_matching(plane or {}, kept) for plane in planes]
    old = metadata.grid.get("document", header.get("document"))
    own = [(_attributes(channel), channel.get("settings", ())) for channel in channels]
    return {"description": ome_document.merged(_xml(layout, image, stated), old, own), "metadata": None}


def _attributes(channel: Mapping[str, Any]) -> dict[str, str]:
    stated = {"Name": channel["name"]} if "name" in channel else {}
    if "colour" in channel:
        stated["Color"] = str(int.from_bytes(bytes((*channel["colour"], 255)), signed=True))
    return {**stated, **channel.get(NAME, {})}
