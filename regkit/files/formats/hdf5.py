"""HDF5, through h5py. A path may lead on into the file, to a dataset: scan.h5/raw."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.faults import reading, require
from regkit.files.formats import cubes
from regkit.files.formats.header import IN_MM, MICRONS, ReadOptions
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.files.stores import container
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAMES_SHOWN = 8

_SIZE = "element_size_um"  # (z, y, x), as Fiji's and ilastik's plugins write it
_AXES = ("axistags", "DIMENSION_LABELS")


def read(path: Path, request: ReadOptions) -> Image:
    return cubes.read([_cube(path, request.channel_axis, stack=request.page is not None)], request)


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: int | None = None) -> Iterator[Stack]:
    with reading(path, "HDF5 (is it truncated or damaged?)"):
        stack = cubes.stack([_cube(path, channel_axis, stack=True)], axis)
    yield stack


def _cube(path: Path, channel_axis: int | None, *, stack: bool) -> cubes.Cube:
    holder = container(path)
    with h5py.File(holder, "r") as file:
        dataset = _chosen(file, path.relative_to(holder).as_posix(), holder)
        _check_filters(dataset)
        axes = _named_axes(dataset)
        layout = (
            Layout(axes, dataset.shape)
            if axes
            else cubes.unnamed_layout(dataset.shape, channel_axis, stack=stack)
        )
        *slices, y, x = [0.0, 0.0, *np.ravel(dataset.attrs.get(_SIZE, ())) * IN_MM[MICRONS]]
        size, others = PixelSize.stated(x, y), {*dataset.attrs, *file.attrs} - {_SIZE, *_AXES}
        take = partial(_take, holder.resolve(), dataset.name)
    header: dict[str, Any] = {"about": ("HDF5 attributes",) * bool(others)}
    header |= {"unit": MICRONS} if size else {}
    header |= {"z_step": slices[-1]} if slices and slices[-1] > 0 else {}
    frame = Frame((layout.size("Y"), layout.size("X")), pixel_size=size)
    colour = layout.axes.endswith("C") and layout.shape[-1] == 3
    return cubes.Cube(path, take, layout, frame, Metadata("HDF5", header), colour=colour)


def _take(path: Path, name: str, index: tuple[Any, ...]) -> Array:
    with h5py.File(path, "r") as file:
        return np.asarray(file[name][index])


def _chosen(file: Any, name: str, path: Path) -> Any:
    """The dataset that is named, or else the only one at or below that name that could be an image."""
    start = file.get(name)
    if isinstance(start, h5py.Dataset):
        return start
    found: list[str] = []
    (start or file).visititems(lambda _, item: found.append(item.name) if _is_image(item) else None)
    if start is not None and len(found) == 1:
        return file[found[0]]
    if not found:
        raise InputError("it holds no array that could be an image")
    names = ", ".join(found[:NAMES_SHOWN]) + ", ..." * (len(found) > NAMES_SHOWN)
    cause = "it holds several arrays" if start is not None else f"it has no dataset {name!r}"
    raise InputError(f"{cause}; name one after the file, as in {path.name}{found[0]}; there are {names}")


def _is_image(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim >= 2 and item.dtype.kind in "biufc"


def _check_filters(dataset: Any) -> None:
    """Detectors' compressions are plugins, which hdf5plugin registers as it is imported."""
    storage = dataset.id.get_create_plist()
    filters = [storage.get_filter(number)[0] for number in range(storage.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, filters)):
        require("hdf5plugin", "its compression")
        import hdf5plugin  # noqa: F401


def _named_axes(dataset: Any) -> str | None:
    """Its axes, if its dimensions' labels or ilastik's tags name them all."""
    names = [dimension.label for dimension in dataset.dims]
    if "axistags" in dataset.attrs:
        names = [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    axes = "".join(names).upper()
    fits = len(names) == len(axes) == len({*axes}) == dataset.ndim
    return axes if fits and {*"YX"} <= {*axes} <= {*"TZCYX"} else None
