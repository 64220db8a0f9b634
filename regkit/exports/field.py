"""Any transform as a displacement field, which is how ITK takes one that is curved or has perspective."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Shape
from regkit.base.errors import InputError
from regkit.exports.itk import spacing_and_direction
from regkit.exports.needs import frames_for
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike
from regkit.files.fields import write_vectors
from regkit.files.mha import write_mha
from regkit.files.tfm import to_physical
from regkit.geometry.matrices import inverted, translation
from regkit.geometry.spline import determinants, plus_identity
from regkit.geometry.transform import Transform, linear
from regkit.images.image import Image
from regkit.images.volume import Volume

_AT_ONCE = 2**20  # pixels, so that a huge image's field is never in memory whole


def _rows(transform: Transform, top: int, count: int) -> Array:
    reference, _ = frames_for("ITK", transform)
    return _vectors(transform, [*[0] * (transform.ndim - 1), top], (count, *reference.shape[1:]))


def _vectors(transform: Transform, corner: Sequence[int], shape: Shape) -> Array:
    """From a window of the reference to where it is in the moving image, in physical units."""
    (reference, moving), window = frames_for("ITK", transform), linear(translation(*corner))
    there = linear(to_physical(moving)) @ transform.inverse @ window
    return np.asarray(there.map_pixels(shape) - (linear(to_physical(reference)) @ window).map_pixels(shape))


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
    """Write that vector image for ITK or ANTs: as .mha or, through SimpleITK, as .nii.gz, .nii or .nrrd."""
    if not Path(path).name.endswith(endings := (".mha", ".nii.gz", ".nii", ".nrrd")):
        raise InputError(f"{path}: a displacement field needs a name that ends with {', '.join(endings)}")
    reference, _ = frames_for("ITK", transform)
    shape, physical = (*reference.shape, transform.ndim), to_physical(reference)
    parts = (_rows(transform, top, count) for top, count in _strips(reference.shape))
    with atomic_write(path, overwrite=overwrite) as draft:
        if Path(path).suffix == ".mha":
            write_mha(draft, shape, np.dtype(float), physical, parts, {})
        else:
            write_vectors(draft, np.concatenate([part.astype(np.float32) for part in parts]), physical)


def jacobian_determinant(transform: Transform) -> Image | Volume:
    """At each of the reference's pixels, how many times larger that part is in the moving image.

    It is ITK's and ANTs' figure for the displacement field: in physical units, by central differences, and
    with the linear map included. At 0 or below the mapping folds.
    """
    reference, _ = frames_for("ITK", transform)
    ndim, found = transform.ndim, np.empty(reference.shape, np.float32)
    to_samples, beyond = inverted(to_physical(reference))[:-1, :-1], [-1] * (ndim - 1)
    for top, count in _strips(reference.shape):
        shape = tuple(side + 2 for side in (count, *reference.shape[1:]))
        shifts = np.tensordot(to_samples, _vectors(transform, [*beyond, top - 1], shape), (1, -1))
        columns = [np.gradient(shifts, axis=ndim - axis)[:, *[slice(1, -1)] * ndim] for axis in range(ndim)]
        found[top : top + count] = determinants(plus_identity(columns))
    return Volume.of(found, reference) if ndim == 3 else attrs.evolve(Image.of(found), frame=reference)


def _strips(shape: Shape) -> list[tuple[int, int]]:
    """The first row or slice of each, and their number."""
    count = max(_AT_ONCE // math.prod(shape[1:]), 4)
    return [(top, min(count, shape[0] - top)) for top in range(0, shape[0], count)]
