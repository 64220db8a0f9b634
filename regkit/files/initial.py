"""The forms in which a user can say where to start."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Points
from regkit.base.errors import InputError
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import project
from regkit.geometry.transform import Linear, Transform, linear, numbers
from regkit.warping.regridding import on_grids

InitialLike: TypeAlias = Transform | str | os.PathLike[str] | Mapping[str, ArrayLike] | ArrayLike
"""A transform, a matrix, the path of a saved transform or .tfm, or matching landmarks, or their CSV."""

_COLUMNS = {
    ndim: tuple(f"{role}_{axis}" for role in ("moving", "reference") for axis in "xyz"[:ndim])
    for ndim in (2, 3)
}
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
    if landmarks := landmarks_in(initial):
        return _from_landmarks(*landmarks, reference, moving)
    if isinstance(initial, str | os.PathLike):
        from regkit.files.saved import load_transform

        return load_transform(initial, reference=reference, moving=moving)
    try:
        return linear(numbers(initial, "a transform's matrix"))
    except InputError as error:
        raise InputError(f'{error}; give landmarks as {{"moving": points, "reference": points}}') from error


def landmarks_in(initial: Any) -> tuple[Points, Points] | None:
    """The moving image's landmarks and the reference's, if that is what a start is."""
    if isinstance(initial, str | os.PathLike):
        return read_landmarks(Path(initial)) if Path(initial).suffix.lower() == ".csv" else None
    if isinstance(initial, Mapping):
        if set(initial) != {"moving", "reference"}:
            raise InputError(f"landmarks need the keys 'moving' and 'reference', not {list(initial)}")
        initial = initial["moving"], initial["reference"]
    elif not _is_pair_of_tables(initial):
        return None
    return numbers(initial[0], "landmarks"), numbers(initial[1], "landmarks")


def read_landmarks(path: Path) -> tuple[Points, Points]:
    """The same, from a table with the columns moving_x, moving_y, reference_x, reference_y, and any for z."""
    from regkit.files.tables import read_table

    table = read_table(path, _COLUMNS[2])
    columns = _COLUMNS[3 if set(_COLUMNS[3]) <= set(table.header) else 2]
    points = np.reshape(table.numbers(columns), (-1, 2, len(columns) // 2))
    if not points.size or np.isnan(points).any():
        count = "four" if len(columns) == 4 else "six"
        raise InputError(f"{path}: it needs a row of {count} numbers for each landmark")
    return points[:, 0], points[:, 1]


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
