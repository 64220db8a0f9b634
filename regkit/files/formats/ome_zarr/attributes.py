"""From a frame and metadata to the attributes that make a Zarr group an OME-Zarr image."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regkit.files.formats.header import IN_MM, in_unit
from regkit.files.formats.ome_zarr.reading import COLOURS
from regkit.geometry.frame import Frame
from regkit.images.image import Image
from regkit.images.metadata import Metadata

_TYPES = {"T": "time", "C": "channel"}
_UNITS = ("picometer", "angstrom", "nanometer", "micrometer", "millimeter", "centimeter", "meter")


def zarr_format_of(metadata: Metadata) -> Any:
    """The input's, or else 2, for version 0.4, which every viewer reads."""
    return metadata.header.get("zarr_format", 2)


def attributes_of(
    letters: str, image: Image, metadata: Metadata, factors: Sequence[int], ranges: Sequence[Sequence[float]]
) -> dict[str, Any]:
    """Those of levels by these `factors`, on these axes. `ranges` has each channel's extreme values."""
    header, labels = metadata.header, image.quantity.kind == "labels"
    axes, steps, origins = zip(*(_axis(letter, image.frame, header) for letter in letters), strict=True)
    datasets = []
    for number, factor in enumerate(factors):
        growth = np.array([factor if letter in "YX" else 1 for letter in letters])
        # A mean lies at the middle of its cell, and a label is that of the cell's first pixel.
        origin = origins + (growth - 1) * steps / 2 * (not labels)
        moves = [{"type": "scale", "scale": (growth * steps).tolist()}]
        moves += [{"type": "translation", "translation": origin.tolist()}] * bool(origin.any())
        datasets.append({"path": str(number), "coordinateTransformations": moves})
    scales = {"axes": list(axes), "datasets": datasets} | (
        {"name": header["title"]} if header.get("title") else {}
    )
    stated = {**header.get("own", {}), "multiscales": [scales]}
    if metadata.channels or image.colour:
        stated["omero"] = {**header.get("omero", {}), "channels": _channels(image, metadata, ranges)}
    if zarr_format_of(metadata) == 2:
        scales["version"] = "0.4"
        return stated
    return {**header.get("others", {}), "ome": stated | {"version": "0.5"}}


def _axis(letter: str, frame: Frame, header: Mapping[str, Any]) -> tuple[dict[str, Any], float, float]:
    """An axis's description, its step and its origin. Along x and y those are the frame's."""
    plain = {"name": letter.lower(), "type": _TYPES.get(letter, "space")}
    if letter in "YX":
        size, side = frame.pixel_size, "XY".index(letter)
        if not size or size.unit != "mm":
            return plain, 1, 0
        length = IN_MM[header.get("unit", "um")]
        unit = next(name for name in _UNITS if IN_MM[name] == length)
        origin = frame.physical.matrix[side, 2] if frame.physical else 0
        return plain | {"unit": unit}, in_unit((size.x, size.y)[side], unit), in_unit(origin, unit)
    if letter in header.get("axes", {}):
        axis, step, origin = header["axes"][letter]
        return plain | axis, step, origin
    if letter == "Z" and "z_step" in header:
        return plain | {"unit": "micrometer"}, in_unit(header["z_step"], "micrometer"), 0
    if letter == "T" and "interval" in header:
        return plain | {"unit": "second"}, header["interval"], 0
    return plain, 1, 0


def _channels(image: Image, metadata: Metadata, ranges: Sequence[Sequence[float]]) -> list[dict[str, Any]]:
    dtype, entries = image.corner.dtype, []
    given = metadata.channels if len(metadata.channels) == len(ranges) else [{}] * len(ranges)
    for number, (channel, (least, most)) in enumerate(zip(given, ranges, strict=True)):
        ends = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (least, most)
        start, end = ends if image.colour else (least, most)
        name = list(COLOURS)[number] if image.colour else channel.get("name", "")
        colour = COLOURS[name] if image.colour else bytes(channel.get("colour", (255,) * 3)).hex().upper()
        window = {"min": ends[0], "max": ends[1], "start": start, "end": end}
        usual = {"color": colour, "active": name != "alpha", "window": window} | (
            {"label": name} if name else {}
        )
        entries.append(channel.get("omero", usual))
    return entries
