"""Separable filter banks that compute only the samples they keep.

A level of any wavelet transform is a few long filters applied at a stride. Applied so, straight to the
image, a level costs two small matrix products for each row of samples, and no finer level is computed.
"""

from functools import lru_cache

import cv2
import numpy as np

from regkit.plugin import Array, Grey


def filter_blocks(image: Grey, taps: Array, step: int, group: int = 1) -> Array:
    """Correlate an image or a volume with every choice of one filter for each axis, once for each block.

    Args:
        image: It is mirrored at its borders, and extended to whole blocks.
        taps: (filters, length), float32, centred on the block: length - step is even.
        step: A block's side.
        group: How many consecutive filters along x lie side by side in each block column.

    Returns:
        An array indexed by the filter along each axis, which for x is a group, and then by the block.
    """
    values, ndim = np.asarray(image, np.float32), image.ndim
    shape: list[int] = []
    for side in image.shape[::-1]:  # each pass filters the last axis, and makes it the first
        values = _filter_and_transpose(values.reshape(-1, side), taps, step, group)
        shape[:0] = len(taps) // group, -(-side // step) * group
        group = 1
    return values.reshape(shape).transpose(*range(0, 2 * ndim, 2), *range(1, 2 * ndim, 2))


def _filter_and_transpose(rows: Array, taps: Array, step: int, group: int) -> Array:
    """Filter along each row: (rows, columns) becomes (groups, blocks, group, rows)."""
    (filters, length), (count, side) = taps.shape, rows.shape
    blocks, reach = -(-side // step), (length - step) // 2
    columns = np.empty((blocks * step + 2 * reach, count), np.float32)
    cv2.transpose(rows, columns[reach : reach + side])
    beyond, mirrored = _mirror(side, reach, len(columns))
    columns[beyond] = columns.take(mirrored, 0)
    down, across = columns.strides
    windows: Array = np.ndarray((blocks, length, count), np.float32, columns, 0, (step * down, down, across))
    if group > 1:
        return np.asarray(taps.reshape(-1, 1, group, length) @ windows)
    filtered = np.empty((filters, blocks, count), np.float32)
    np.matmul(taps, windows, out=filtered.swapaxes(0, 1))
    return filtered


@lru_cache(maxsize=1024)
def _mirror(side: int, reach: int, total: int) -> tuple[Array, Array]:
    """The padding's places and their sources, in a line of `total` whose own samples start at `reach`."""
    sources = np.pad(np.arange(side) + reach, (reach, total - side - reach), "symmetric")
    beyond = np.flatnonzero(sources != np.arange(total))
    return beyond, sources[beyond]


def spread(taps: Array, gap: int) -> Array:
    """The filter that does to every `gap`-th sample what `taps` does to neighbours."""
    wide = np.zeros((len(taps) - 1) * gap + 1)
    wide[::gap] = taps
    return wide


def trimmed(taps: Array, step: int, negligible: float = 1e-8) -> Array:
    """Filters as `filter_blocks` takes them, less outer taps that are a negligible share of the largest."""
    sizes = np.abs(taps).max(axis=0)
    matters = np.maximum(sizes, sizes[::-1]) > negligible * sizes.max()
    cut = min(int(matters.argmax()), (len(sizes) - step) // 2)
    return np.ascontiguousarray(taps[:, cut : len(sizes) - cut], np.float32)
