"""Any transform as a displacement field, which is how ITK takes one that is curved or has perspective."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.exports.itk import spacing_and_direction
from regkit.exports.needs import frames_for
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike
from regkit.files.mha import write_mha
from regkit.files.tfm import to_physical
from regkit.geometry.matrices import translation
from regkit.geometry.transform import Transform, linear

_AT_ONCE = 2**20  # pixels, so that a huge image's field is never in memory whole


def _rows(transform: Transform, top: int, count: int) -> Array:
    """From these rows or slices of the reference to where they are in the moving image, in physical units."""
    reference, moving = frames_for("ITK", transform)
    down, shape = linear(translation(*[0] * (transform.ndim - 1), top)), (count, *reference.shape[1:])
    there = linear(to_physical(moving)) @ transform.inverse @ down
    return np.asarray(there.map_pixels(shape) - (linear(to_physical(reference)) @ down).map_pixels(shape))


def to_field(transform: Transform) -> dict[str, Any]:
    """The "field", a vector at each of the reference's pixels, and its "origin", "spacing" and "direction".

    They make the vector image that `sitk.DisplacementFieldTransform` takes.
    """
    reference, _ = frames_for("ITK", transform)
    spacing, direction = spacing_and_direction(reference)
    return {
        "field": _rows(transform, 0, reference.shape[0]),
        "origin": to_physical(reference)[:-1, -1].tolist(),
        "spacing": spacing.tolist(),
        "direction": direction.ravel().tolist(),
    }


def write_field(path: PathLike, transform: Transform, *, overwrite: bool = False) -> None:
    """Write that vector image as a MetaImage, whose name ends with .mha, for `sitk.ReadImage`."""
    if Path(path).suffix != ".mha":
        raise InputError(f"{path}: a displacement field needs a name that ends with .mha")
    reference, _ = frames_for("ITK", transform)
    height, *rest = reference.shape
    count = max(_AT_ONCE // math.prod(rest), 1)
    parts = (_rows(transform, top, min(count, height - top)) for top in range(0, height, count))
    with atomic_write(path, overwrite=overwrite) as draft:
        write_mha(
            draft, (*reference.shape, transform.ndim), np.dtype(float), to_physical(reference), parts, {}
        )
