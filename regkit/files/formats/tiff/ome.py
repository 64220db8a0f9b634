"""OME's dialect of TIFF. The XML is not copied, as it ties each plane to the old file: tifffile writes it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import tifffile

from regkit.base.arrays import Array
from regkit.files.formats.header import IN_MM
from regkit.files.layout import Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAME = "OME"


def holds(layout: Layout, image: Image) -> bool:
    samples, last = layout.size("S"), layout.axes.endswith("S")
    height, width = image.frame.shape
    stored = layout.plane_numbers().size, 1 if last else samples, 1, height, width, samples if last else 1
    try:
        tifffile.OmeXml().addimage(image.corner.dtype, layout.shape, stored, axes=layout.axes)
    except (tifffile.OmeXmlError, ValueError):
        return False
    return True


def read(series: Any, planes: Array) -> tuple[PixelSize | None, Metadata] | None:
    file = series.keyframe.parent
    found = ElementTree.fromstring(file.ome_metadata).findall("{*}Image[{*}Pixels]") if file.is_ome else []
    if not found:
        return None
    number = next((n for n, other in enumerate(file.series) if other is series), 0)
    image = found[number if series.kind == "ome" and number < len(found) else 0]
    pixels = image.findall("{*}Pixels")[0]
    header = _matching(image, "Name") | _matching(pixels, "TimeIncrement|SignificantBits")
    header |= {
        tag: text for tag in ("AcquisitionDate", "Description") if (text := image.findtext(f"{{*}}{tag}"))
    }
    listed, channels = _planes(pixels, series), []
    for channel, numbers in zip(pixels.iterfind("{*}Channel"), planes.T.tolist(), strict=False):
        own = _matching(channel, "(?!ID|SamplesPerPixel)")
        name = {"name": own.pop("Name")} if "Name" in own else {}
        channels.append({**name, NAME: own, f"{NAME} planes": list(map(listed.get, numbers))})
    x, y = (
        float(pixels.get(name, 0)) * IN_MM.get(pixels.get(f"{name}Unit", "um"), 0)
        for name in ("PhysicalSizeX", "PhysicalSizeY")
    )
    grid = {NAME: _matching(pixels, "PhysicalSize")}
    return PixelSize.stated(x, y), Metadata("TIFF", {NAME: header}, tuple(channels), grid)


def _matching(attributes: Any, start: str) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if re.match(start, name)}


def _planes(pixels: ElementTree.Element, series: Any) -> dict[int, dict[str, str]]:
    """Each plane's times and stage position, by its number, if all are listed."""
    axes = re.sub("[YXS]", "", series.axes)
    slowest_first = axes if set(axes) <= set("TZC") else pixels.get("DimensionOrder", "XYCZT")[:1:-1]
    listed = sorted(
        pixels.iterfind("{*}Plane"), key=lambda plane: [int(plane.get(f"The{n}", 0)) for n in slowest_first]
    )
    return dict(enumerate(plane.attrib for plane in listed)) if len(listed) == len(series) else {}


def options(
    metadata: Metadata, channels: Sequence[Mapping[str, Any]], planes: list[Any], size: PixelSize | None
) -> dict[str, Any]:
    stated = {**metadata.header.get(NAME, {}), **metadata.grid.get(NAME, {})}
    if size:
        stated |= {"PhysicalSizeX": size.x * 1e3, "PhysicalSizeY": size.y * 1e3}
    if channels:
        stated["Channel"] = [{"Name": channel.get("name"), **channel.get(NAME, {})} for channel in channels]
    if None not in planes:
        # A stage's position says where the pixels were before they were moved.
        kept = "DeltaT|ExposureTime" + "|Position" * bool(metadata.grid)
        stated["Plane"] = [_matching(plane, kept) for plane in planes]
    return {"ome": True, "metadata": stated}
