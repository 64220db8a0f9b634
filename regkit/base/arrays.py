"""Names for the kinds of array that cross regkit's interfaces, and two small operations on them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
"""Any array."""

Grey: TypeAlias = NDArray[Any]
"""(height, width), float32. A volume's arrays have a depth before their height."""

Bands: TypeAlias = NDArray[Any]
"""(bands, height, width), float32."""

Mask: TypeAlias = NDArray[np.bool_]
"""(height, width), True where valid."""

Matrix: TypeAlias = NDArray[Any]
"""(3, 3), float64, acting on columns (x, y, 1); for volumes (4, 4), on (x, y, z, 1)."""

Points: TypeAlias = NDArray[Any]
"""(n, 2), float64, each row (x, y); for volumes (n, 3)."""

Vector: TypeAlias = NDArray[Any]
"""(n,), float64."""

Shape: TypeAlias = tuple[int, ...]
"""(height, width), or (depth, height, width)."""

Window: TypeAlias = tuple[slice, slice]
"""Rows and columns, each with a start and a stop."""


def trailing(values: Array, *index: object) -> Array:
    """`values[..., i, j]`, for any number of indices."""
    whole: Any = (..., *index)
    return np.asarray(values[whole])


def quantile(values: Array, shares: ArrayLike = 0.5) -> Array:
    """`np.quantile` along the last axis, of one or more finite values, but quicker; by default the median."""
    ordered, places = np.sort(values), np.multiply(shares, values.shape[-1] - 1)
    below, above = (ordered[..., ends(places).astype(int)] for ends in (np.floor, np.ceil))
    return np.asarray(below + np.subtract(above, below, dtype=np.float64) * (places % 1))
