"""The forms in which a user can say where to start."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regkit.base.errors import InputError
from regkit.files.saved import load_transform
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Planar, Transform

InitialLike: TypeAlias = Transform | str | os.PathLike[str] | Mapping[str, ArrayLike] | ArrayLike
"""A transform, a matrix, the path of a saved transform or .tfm, or matching landmarks."""


def as_initial(initial: InitialLike, *, reference: Frame, moving: Frame) -> Transform:
    """The transform, from `moving`'s pixels to `reference`'s, that `initial` stands for."""
    try:
        return _convert(initial, reference, moving)
    except InputError as error:
        raise InputError(f"initial: {error}") from error


def _convert(initial: Any, reference: Frame, moving: Frame) -> Transform:
    if isinstance(initial, Transform):
        return initial
    if isinstance(initial, str | os.PathLike):
        return load_transform(initial, reference=reference, moving=moving)
    if isinstance(initial, Mapping):
        if set(initial) != {"moving", "reference"}:
            raise InputError(f"landmarks need the keys 'moving' and 'reference', not {list(initial)}")
        return _from_landmarks(initial["moving"], initial["reference"])
    if _is_pair_of_tables(initial):
        return _from_landmarks(*initial)
    try:
        return Planar(initial)
    except InputError as error:
        raise InputError(f'{error}; give landmarks as {{"moving": points, "reference": points}}') from error


def _is_pair_of_tables(value: Any) -> bool:
    """Two rows of a matrix are flat, and two sets of points are not."""
    try:
        return len(value) == 2 and all(np.ndim(part) == 2 for part in value)
    except (TypeError, ValueError):
        return False


def _from_landmarks(moving_points: Any, reference_points: Any) -> Transform:
    return Planar(fit_landmarks(moving_points, reference_points))
