"""Opening the transform that a command is given, which may be another tool's."""

from pathlib import Path
from typing import Any

from regkit.base.errors import InputError
from regkit.files.points import holds_points
from regkit.files.rasters import read_raster
from regkit.files.saved import is_foreign, load_transform
from regkit.geometry.transform import Transform


def open_transform(
    path: Path,
    reference: Path | None,
    moving: Path | None,
    *,
    inverse: bool,
    source: Path | None = None,
    **reading: Any,
) -> Transform:
    """The transform, or its inverse. Another tool's does not know its two grids, so these images give them.

    A `source` image that is to be moved stands for the one whose grid it is on, and is read with `reading`.
    """
    images = {"reference": reference, "moving": moving}
    if not is_foreign(path):
        if given := next(filter(images.get, images), None):
            raise InputError(f"--{given} is for another tool's transform; this one knows its own grids")
        mapping = load_transform(path)
    else:
        own, frames = "reference" if inverse else "moving", {}
        for role, image in images.items():
            if image:
                frames[role] = read_raster(image).frame
            elif role == own and source and not holds_points(source):
                frames[role] = read_raster(source, **reading).frame
            else:
                raise InputError(f"{path} does not know its grids; name the {role} image with --{role}")
        mapping = load_transform(path, **frames)
    return mapping.inverse if inverse else mapping
