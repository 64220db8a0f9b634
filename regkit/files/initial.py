"""The forms in which a user can say where to start."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Points
from regkit.base.errors import InputError
from regkit.files.saved import load_transform
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import project
from regkit.geometry.transform import Linear, Transform, linear, numbers
from regkit.warping.regridding import on_grids

InitialLike: TypeAlias = Transform | str | os.PathLike[str] | Mapping[str, ArrayLike] | ArrayLike
"""A transform, a matrix, the path of a saved transform or .tfm, or matching landmarks."""

_NEEDED = {
    2: "this is for volumes; images need a 3x3 matrix, or landmarks with rows (x, y)",
    3: "this is for images; volumes need a 4x4 matrix, or landmarks with rows (x, y, z)",
}


def as_initial(initial: InitialLike, *, reference: Frame, moving: Frame) -> Transform:
    """The transform, from `moving`'s pixels to `reference`'s, that `initial` stands for."""
    try:
        start = _convert(initial, reference, moving)
        if start.ndim != reference.ndim:
            raise InputError(_NEEDED[reference.ndim])
        return on_grids(start, reference=reference, moving=moving) if start.ndim == 3 else start
    except InputError as error:
        raise InputError(f"initial: {error}") from error


def _convert(initial: Any, reference: Frame, moving: Frame) -> Transform:
    if isinstance(initial, Transform):
        return initial
    if isinstance(initial, str | os.PathLike):
        return load_transform(initial, reference=reference, moving=moving)
    if landmarks := landmarks_in(initial):
        return _from_landmarks(*landmarks, reference, moving)
    try:
        return linear(numbers(initial, "a transform's matrix"))
    except InputError as error:
        raise InputError(f'{error}; give landmarks as {{"moving": points, "reference": points}}') from error


def landmarks_in(initial: Any) -> tuple[Points, Points] | None:
    """The moving image's landmarks and the reference's, if that is what a start is."""
    if isinstance(initial, Mapping):
        if set(initial) != {"moving", "reference"}:
            raise InputError(f"landmarks need the keys 'moving' and 'reference', not {list(initial)}")
        initial = initial["moving"], initial["reference"]
    elif not _is_pair_of_tables(initial):
        return None
    return numbers(initial[0], "landmarks"), numbers(initial[1], "landmarks")


def _is_pair_of_tables(value: Any) -> bool:
    """Two rows of a matrix are flat, and two sets of points are not."""
    try:
        return len(value) == 2 and all(np.ndim(part) == 2 for part in value)
    except (TypeError, ValueError):
        return False


def _from_landmarks(of: Points, to: Points, reference: Frame, moving: Frame) -> Transform:
    if reference.ndim == 3 and of.shape[1:] == to.shape[1:] == (3,):
        # A few points fix only a similarity, and that is one in millimetres, not in oblong voxels.
        world = fit_landmarks(project(moving.affine, of), project(reference.affine, to))
        return Linear.from_world(world, reference=reference, moving=moving)
    return linear(fit_landmarks(of, to))
