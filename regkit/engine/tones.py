"""Bringing grey values of any type and range to unit spread."""

import math

import numpy as np

from regkit.arrays import Array, Grey, Mask


def value_range(grey: Array, mask: Mask) -> tuple[float, float, float]:
    """The range to clip to, which leaves out hot pixels, and the values' spread."""
    stride = max(int(math.sqrt(np.count_nonzero(mask)) / 64), 1) | 1  # odd, so as not to beat with a mosaic
    values = np.sort(grey[::stride, ::stride][mask[::stride, ::stride]].astype(np.float64))
    if values.size:
        low, high = values[values.size // 200], values[-1 - values.size // 200]
        # Sparse content, such as stars, lies wholly in the tails: then the tails are kept.
        if high > low and np.count_nonzero(values != values[values.size // 2]) > values.size // 20:
            return 2 * low - high, 2 * high - low, (high - low) / 4
    values = grey[mask]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    return low, high, (high - low) / 4


def normalize(grey: Array, low: float, high: float, spread: float) -> Grey:
    """Clip to a `value_range`, and centre and scale by it."""
    spread = spread or 1.0
    # float32 holds what is left after the subtraction, but not a large offset or an extreme magnitude.
    narrow = grey.dtype.itemsize <= 2 or (grey.dtype == np.float32 and 1e-30 < spread < 1e30)
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.subtract(grey, (low + high) / 2, dtype=np.float32 if narrow else np.float64, order="C")
        values *= 1 / spread
    reach = (high - low) / 2 / spread
    return np.clip(values, -reach, reach, out=values).astype(np.float32, copy=False)
