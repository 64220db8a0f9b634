"""Bringing grey values of any type and range to unit spread."""

import numpy as np

from regkit.base.arrays import Array, Grey, Mask

_LOOKED_AT = 4096  # values, about
_SHARES = np.array([0.005, 0.05, 0.95, 0.995])
_SPARSE = 0.3  # if nine tenths of the values span less than this share of nearly all, the content is sparse


def intensity_range(grey: Array, mask: Mask) -> tuple[float, float, float]:
    """The range to clip to, which leaves out hot pixels, and the values' spread."""
    stride = max(int((np.count_nonzero(mask) / _LOOKED_AT) ** (1 / mask.ndim)), 1)
    some = (slice(None, None, stride | 1),) * mask.ndim  # odd, so as not to beat with a mosaic
    values = np.sort(grey[some][mask[some]].astype(np.result_type(grey.dtype, np.float32)))
    if not values.size:
        values = np.sort(grey[mask].astype(np.float64)) if mask.any() else np.zeros(1)
    low, bulk_low, bulk_high, high = values[(_SHARES * (len(values) - 1)).round().astype(int)].tolist()
    if bulk_high - bulk_low > _SPARSE * (high - low):
        return 2 * low - high, 2 * high - low, (high - low) / 4
    # Sparse content, such as stars, lies in the tails. Unlike a hot pixel, it has a bright neighbour.
    paired = mask[..., 1:] & mask[..., :-1]
    if paired.any():
        left, right = grey[..., 1:][paired], grey[..., :-1][paired]
        low, high = (
            min(low, float(np.maximum(left, right).min())),
            max(high, float(np.minimum(left, right).max())),
        )
    if high == low and mask.any():
        low, high = float(grey[mask].min()), float(grey[mask].max())
    return 2 * low - high, 2 * high - low, (high - low) / 4


def normalize(grey: Array, low: float, high: float, spread: float) -> Grey:
    """Clip to a `intensity_range`, and centre and scale by it."""
    spread = spread or 1.0
    # float32 holds what is left after the subtraction, but not a large offset or an extreme magnitude.
    narrow = grey.dtype.itemsize <= 2 or (grey.dtype == np.float32 and 1e-30 < spread < 1e30)
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.subtract(grey, (low + high) / 2, dtype=np.float32 if narrow else np.float64, order="C")
        values *= 1 / spread
    reach = (high - low) / 2 / spread
    return np.clip(values, -reach, reach, out=values).astype(np.float32, copy=False)
