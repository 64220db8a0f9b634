"""Displacement fields as ITK and ANTs store them: at each of the reference's points, the way to its match.

Points and vectors are in ITK's physical space. SimpleITK reads and writes them, so they mean what ITK means.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.errors import InputError
from regkit.files.faults import require
from regkit.files.tfm import to_physical
from regkit.geometry.bspline import BSplineTransform, rescaled
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import homogeneous, identity, inverted, lattice, translation
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Transform, linear

ENDINGS = ".mha", ".mhd", ".nii", ".nii.gz", ".nrrd"
_MOST = 2**28  # numbers, as many as a saved transform may hold


def is_field_name(path: Path) -> bool:
    """Whether a name is that of a format that holds vectors."""
    return path.name.lower().endswith(ENDINGS)


def _itk() -> Any:
    require("SimpleITK", "a displacement field in this format")
    return import_module("SimpleITK")


def read_field(path: Path, reference: Frame | None, moving: Frame | None) -> Transform:
    """The transform that a field stands for: the spline that goes through all its vectors."""
    vectors, physical = _read(path)
    if reference is None or moving is None:
        raise InputError("a displacement field is in physical coordinates, so it needs both images' frames")
    if not reference.ndim == moving.ndim == vectors.shape[-1]:
        raise InputError(f"this field is between {'images' if vectors.shape[-1] == 2 else 'volumes'}")
    onto_reference, onto_moving = (inverted(to_physical(frame)) @ physical for frame in (reference, moving))
    bend = _through(vectors @ inverted(physical)[:-1, :-1].T.astype(vectors.dtype))
    return rescaled(bend, onto_reference, onto_moving).between(reference=reference, moving=moving)


def check_field(path: Path) -> Any:
    """Refuse a file whose header is not a field's, and return ITK's reader of it."""
    path.stat()  # ITK would blame a missing file on its format
    (reader := _itk().ImageFileReader()).SetFileName(str(path))
    with _damaged():
        reader.ReadImageInformation()
    ndim, sides = reader.GetDimension(), reader.GetSize()
    if ndim not in (2, 3) or reader.GetNumberOfComponents() != ndim:
        raise InputError("this is an image, where a transform or ITK's displacement field is expected")
    if min(sides) < 4 or ndim * math.prod(sides) > _MOST:
        raise InputError(f"a field needs 4 vectors a side and at most {_MOST:,} numbers, not {sides}")
    return reader


@contextmanager
def _damaged() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Its message is about ITK's source.
        raise InputError("it is truncated or damaged") from error


def _read(path: Path) -> tuple[Array, Matrix]:
    """The vectors, and the matrix from their indices to physical space."""
    reader, itk = check_field(path), _itk()
    reader.SetOutputPixelType(itk.sitkVectorFloat32)
    with _damaged():
        vectors, ndim = itk.GetArrayFromImage(reader.Execute()), reader.GetDimension()
    if not np.isfinite(vectors).all():
        raise InputError("some of its vectors are not finite")
    steps = np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing()
    return vectors, translation(*reader.GetOrigin()) @ homogeneous(steps)


def _through(shifts: Array) -> BSplineTransform:
    """The transform that takes each sample back by its shift, split into an affine map and a bend."""
    from scipy.ndimage import spline_filter

    shape, ndim = shifts.shape[:-1], shifts.shape[-1]
    some = np.rint(lattice(shape, 8))
    back = fit_landmarks(some, some + shifts[*some.astype(int).T[::-1]])
    flat = linear(back if np.linalg.cond(back[:-1, :-1]) < 100 else identity(ndim)).inverse
    # The bend at p is flat(p + shift) - p.
    bends = np.tensordot(flat.matrix[:-1, :-1].astype(np.float32), shifts, (1, -1))
    moves = (flat.matrix - identity(ndim)).astype(np.float32)
    places: tuple[Array, ...] = np.indices(shape, np.float32, sparse=True)[::-1]
    for bend, row in zip(bends, moves, strict=False):
        for factor, along in zip(row, places, strict=False):
            bend += factor * along
        bend[...] = spline_filter(bend + row[-1], output=np.float32, mode="reflect")
    return BSplineTransform(flat, ControlGrid(*(Knots(0, 1, side) for side in shape[::-1])), bends)


def write_vectors(path: Path, vectors: Array, physical: Matrix) -> None:
    """Write them as NIfTI or NRRD, by the name."""
    itk, steps = _itk(), physical[:-1, :-1]
    image, spacing = itk.GetImageFromArray(vectors, isVector=True), np.linalg.norm(steps, axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(physical[:-1, -1].tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    itk.WriteImage(image, str(path))
