"""Zeiss's CZI, through Zeiss's own pylibCZIrw. A scene's tiles come joined, as the stage placed them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import open_czi

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.faults import reading
from regkit.files.formats import cubes
from regkit.files.formats.header import IN_MM, MICRONS, ReadOptions
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

_PLANES = "TVIRHBZC"  # Time, view, illumination, rotation, phase, block, depth and channel.


def read(path: Path, request: ReadOptions) -> Image:
    return cubes.read(_scenes(path), request)


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: None = None) -> Iterator[Stack]:
    with reading(path, "CZI (is it truncated or damaged?)"):
        stack = cubes.stack(_scenes(path), axis)
    yield stack


def _scenes(path: Path) -> list[cubes.Cube]:
    with open_czi(str(path.resolve())) as file:
        bounds, kinds = file.total_bounding_box_no_pyramid, set(file.pixel_types.values())
        boxes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        stated = ElementTree.fromstring(file.raw_metadata)
    if len(kinds) != 1:
        raise InputError(f"its channels are of several types ({', '.join(sorted(kinds))}); export one type")
    colour = kinds.pop().startswith("Bgr")
    ranges = {axis: range(*bounds[axis]) for axis in _PLANES if axis in bounds}
    ranges.setdefault("C", range(1))
    size, metadata = _described(stated, 0 if colour else len(ranges["C"]))
    found = []
    for scene, (left, top, width, height) in sorted(boxes.items()):
        layout = Layout(
            "".join(ranges) + "YXS", (*map(len, ranges.values()), height, width, 3 if colour else 1)
        )
        take = partial(_take, path.resolve(), scene, (left, top), ranges)
        frame, rgb = Frame((height, width), pixel_size=size), colour and len(ranges["C"]) == 1
        found.append(cubes.Cube(path, take, layout, frame, metadata, colour=rgb))
    return found


def _take(
    path: Path, scene: int | None, corner: tuple[int, int], ranges: dict[str, range], index: tuple[Any, ...]
) -> Array:
    *page, _, rows, columns, _ = index
    plane = {axis: values[at] for (axis, values), at in zip(ranges.items(), page, strict=False)}
    box = (
        corner[0] + columns.start,
        corner[1] + rows.start,
        columns.stop - columns.start,
        rows.stop - rows.start,
    )
    with open_czi(str(path)) as file:
        planes = [file.read(box, plane | {"C": channel}, scene) for channel in ranges["C"]]
    return np.stack(planes)[..., ::-1]  # It keeps blue first.


def _described(root: ElementTree.Element, count: int) -> tuple[PixelSize | None, Metadata]:
    """The pixel size, and the metadata with that of `count` channels."""

    def number(place: str) -> float:
        return float(root.findtext(f"Metadata/{place}") or 0)

    x, y, z = (number(f"Scaling/Items/Distance[@Id='{axis}']/Value") * IN_MM["m"] for axis in "XYZ")
    size, axes = PixelSize.stated(x, y), "Information/Image/Dimensions"
    shared = {
        "unit": size and MICRONS,
        "z_step": z,
        "interval": number(f"{axes}/T/Positions/Interval/Increment"),
    }
    header = {"about": ("other CZI metadata",), **{key: value for key, value in shared.items() if value}}
    listed = root.findall(f"Metadata/{axes}/Channels/Channel")
    shown = {each.get("Id"): each for each in root.iterfind("Metadata/DisplaySetting/Channels/Channel")}
    channels = []
    for channel in listed[:count] if len(listed) >= count else ():
        entries: dict[str, Any] = {"name": channel.get("Name")} if channel.get("Name") else {}
        tint = shown.get(channel.get("Id"), channel).findtext("Color") or ""
        if re.fullmatch("#([0-9A-Fa-f]{2}){3,4}", tint):  # Opacity comes first.
            entries["colour"] = tuple(bytes.fromhex(tint[-6:]))
        channels.append(entries)
    return size, Metadata("CZI", header, tuple(channels))
