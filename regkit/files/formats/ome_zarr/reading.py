"""From a store's attributes to its axes, its place and its metadata."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.faults import reading
from regkit.files.formats import cubes
from regkit.files.formats.header import IN_MM, IN_SECONDS, ReadOptions
from regkit.files.formats.pyramids import factors_of
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame, Physical, PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAME = "OME-Zarr"
COLOURS = {"red": "FF0000", "green": "00FF00", "blue": "0000FF", "alpha": "FFFFFF"}
"""The format has no colour images: they are channels with these names."""

_LETTERS = {"time": "T", "channel": "C"}
_WRITTEN_ANEW = ("multiscales", "omero", "version")


def read(path: Path, request: ReadOptions) -> Image:
    return cubes.read(_cubes(path, request.channel_axis, stack=request.page is not None), request)


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: int | None = None) -> Iterator[Stack]:
    with reading(path, f"{NAME} (is it truncated or damaged?)"):
        stack = cubes.stack(_cubes(path, channel_axis, stack=True), axis)
    yield stack


def _cubes(path: Path, channel_axis: int | None, *, stack: bool) -> list[cubes.Cube]:
    root = zarr.open(zarr.storage.LocalStore(path.resolve(), read_only=True), mode="r")
    if isinstance(root, zarr.Array):
        layout = cubes.unnamed_layout(root.shape, channel_axis, stack=stack)
        frame, said = Frame((layout.size("Y"), layout.size("X"))), Metadata(NAME, {"compressed": True})
        return [cubes.Cube(path, root.__getitem__, layout, frame, said)]  # type: ignore[arg-type]
    stated = _stated(root)
    if "multiscales" in stated:
        return [_cube(path, root, ())]
    if "bioformats2raw.layout" in stated and "plate" not in stated:
        series = sorted(filter(str.isdecimal, root.group_keys()), key=int)
        if series:
            return [_cube(path, root[name], ("OME-XML",)) for name in series]
    inside = [f"{well['path']}/0" for well in stated.get("plate", {}).get("wells", ())] or sorted(root.keys())
    advice = f"; name one inside it, such as {path.name}/{inside[0]}" if inside else ""
    raise InputError(f"this group is not an image{advice}")


def _stated(group: Any) -> Mapping[str, Any]:
    """From version 0.5 on, OME's attributes have a key of their own."""
    attributes = group.attrs.asdict()
    stated: Mapping[str, Any] = attributes.get("ome", attributes)
    return stated


def _cube(path: Path, group: Any, lost: tuple[str, ...]) -> cubes.Cube:
    stated = _stated(group)
    scales = stated["multiscales"][0]
    if "coordinateSystems" in scales:
        raise InputError(f"it is OME-NGFF {stated.get('version')}, but regkit reads up to version 0.5")
    levels = [group[level["path"]] for level in scales["datasets"]]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in scales.get("axes", "tczyx")]
    layout = Layout(_letters(axes), levels[0].shape)
    step, origin = _placement(scales, len(axes))
    along = {letter: number for number, letter in enumerate(layout.axes)}

    def amount(letter: str, values: Array, units: Mapping[str, float]) -> float:
        at = along.get(letter)
        return 0 if at is None else float(values[at]) * units.get(axes[at].get("unit", ""), 0)

    size = PixelSize.stated(amount("X", step, IN_MM), amount("Y", step, IN_MM))
    left, top = (amount(letter, origin, IN_MM) for letter in "XY")
    place = Physical((size.x, 0, left, 0, size.y, top)) if size else None
    shared = {
        "unit": size and axes[-1]["unit"],
        "z_step": amount("Z", step, IN_MM),
        "interval": amount("T", step, IN_SECONDS),
        "pyramid": factors_of(level.shape[-1] for level in levels),
    }
    omero = dict(stated.get("omero", {}))
    channels = tuple(map(_channel, omero.pop("channels", ())))
    others = {key: value for key, value in group.attrs.asdict().items() if key not in ("ome", *stated)}
    own = {key: value for key, value in stated.items() if key not in _WRITTEN_ANEW}
    header = {
        "zarr_format": group.metadata.zarr_format,
        "axes": {letter: (axes[at], float(step[at]), float(origin[at])) for letter, at in along.items()},
        "single": [letter for letter, at in along.items() if layout.shape[at] == 1],
        "title": scales.get("name"),
        "omero": omero,
        "own": own,
        "others": others,
        "compressed": True,
        "about": ("display settings",) * bool(channels) + ("attributes",) * bool(own or others),
        **{key: value for key, value in shared.items() if value},
    }
    metadata = Metadata(NAME, header, channels).losing(*lost)
    if inner := [name for name in group.group_keys() if name in ("labels", "tables")]:
        metadata = metadata.losing(f"{' and '.join(sorted(inner))} (align each on its own)")
    names = [channel.get("name") for channel in channels]
    return cubes.Cube(
        path,
        levels[0].__getitem__,
        layout,
        Frame((layout.size("Y"), layout.size("X")), pixel_size=size, physical=place),
        metadata,
        colour=layout.size("C") == len(names) >= 3 and names == list(COLOURS)[: len(names)],
        labels="image-label" in stated,
    )


def _letters(axes: list[Mapping[str, Any]]) -> str:
    """The last two axes are y and x, whatever they are called."""
    letters = ""
    for axis in axes[:-2]:
        letter = _LETTERS.get(
            axis.get("type", ""), "Z" if axis.get("type") == "space" else axis["name"].upper()
        )
        letters += letter if letter in ("T", "C", "Z") and letter not in letters else "Q"
    return letters + "YX"


def _placement(scales: Mapping[str, Any], count: int) -> tuple[Array, Array]:
    """The first level's step and origin along each axis."""
    step, origin = np.ones(count), np.zeros(count)
    for owner in (scales["datasets"][0], scales):
        for each in owner.get("coordinateTransformations", ()):
            factor = each.get("scale", 1)
            step, origin = step * factor, origin * factor + each.get("translation", 0)
    return step, origin


def _channel(stated: Mapping[str, Any]) -> dict[str, Any]:
    entries: dict[str, Any] = {"omero": stated}
    if stated.get("label"):
        entries["name"] = stated["label"]
    if re.fullmatch("[0-9A-Fa-f]{6}", stated.get("color", "")):
        entries["colour"] = tuple(bytes.fromhex(stated["color"]))
    return entries
