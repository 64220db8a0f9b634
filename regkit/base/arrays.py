"""Names for the kinds of array that cross regkit's interfaces."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""Any array."""

Grey: TypeAlias = NDArray[Any]
"""(height, width), float32."""

Bands: TypeAlias = NDArray[Any]
"""(bands, height, width), float32."""

Mask: TypeAlias = NDArray[np.bool_]
"""(height, width), True where valid."""

Matrix: TypeAlias = NDArray[Any]
"""(3, 3), float64, acting on columns (x, y, 1)."""

Points: TypeAlias = NDArray[Any]
"""(n, 2), float64, each row (x, y)."""

Vector: TypeAlias = NDArray[Any]
"""(n,), float64."""

Shape: TypeAlias = tuple[int, int]
"""(height, width)."""

Window: TypeAlias = tuple[slice, slice]
"""Rows and columns, each with a start and a stop."""
