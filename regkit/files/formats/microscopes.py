"""Leica's LIF and Nikon's ND2, through bioio and its plugin for each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from bioio import BioImage

from regkit.base.arrays import Array
from regkit.files.faults import reading
from regkit.files.formats import cubes, identify
from regkit.files.formats.header import IN_MM, MICRONS, ReadOptions
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata


def read(path: Path, request: ReadOptions) -> Image:
    return cubes.read(_scenes(path), request)


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: None = None) -> Iterator[Stack]:
    with reading(path, f"{identify(path).name} (is it truncated or damaged?)"):
        stack = cubes.stack(_scenes(path), axis)
    yield stack


@attrs.frozen(eq=False, slots=False)
class _Scene:
    """Gives the values of one scene. It can be sent to another process."""

    path: Path
    number: int

    @cached_property
    def image(self) -> Any:
        # The path is absolute, so that it cannot be taken for an address.
        image = BioImage(self.path, reader=import_module(str(identify(self.path).library)).Reader)
        if self.number:
            image.set_scene(self.number)
        return image

    def __call__(self, index: tuple[Any, ...]) -> Array:
        axes = self.image.dims.order
        places = {
            axis: slice(*at.indices(length)) if isinstance(at, slice) else at
            for axis, at, length in zip(axes, index, self.image.dims.shape, strict=True)
        }
        kept = "".join(axis for axis in axes if isinstance(places[axis], slice))
        return np.asarray(self.image.get_image_dask_data(kept, **places))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Scene, (self.path, self.number)


def _scenes(path: Path) -> list[cubes.Cube]:
    image = _Scene(path.resolve(), 0).image
    return [_cube(path, image, number) for number in range(len(image.scenes))]


def _cube(path: Path, image: Any, number: int) -> cubes.Cube:
    image.set_scene(number)
    name, layout = identify(path).name, Layout(image.dims.order, tuple(map(int, image.dims.shape)))
    z, y, x = (abs(length or 0) * IN_MM[MICRONS] for length in image.physical_pixel_sizes)
    size = PixelSize.stated(x, y)
    shared = {"unit": size and MICRONS, "z_step": z}
    with suppress(Exception):  # Each plugin has its own way to say that it cannot tell.
        shared["interval"] = image.time_interval.total_seconds()
    header = {"about": (f"other {name} metadata",), **{key: value for key, value in shared.items() if value}}
    channels = tuple({"name": str(each)} for each in image.channel_names) if "S" not in layout.axes else ()
    frame = Frame((layout.size("Y"), layout.size("X")), pixel_size=size)
    colour = layout.size("S") == layout.size("CS") == 3
    take = _Scene(path.resolve(), number)
    return cubes.Cube(path, take, layout, frame, Metadata(name, header, channels), colour=colour)
