"""Separable filter banks that compute only the samples they keep.

A level of any wavelet transform is a few long filters applied at a stride. Applied so, straight to the
image, a level costs two small matrix products for each row of samples, and no finer level is computed.
"""

import cv2
import numpy as np

from regkit.plugin import Array, Grey


def filter_blocks(image: Grey, taps: Array, step: int, group: int = 1) -> Array:
    """Correlate `image` with every pairing of a vertical and a horizontal filter, once for each block.

    Args:
        image: It is mirrored at its borders, and extended to whole blocks.
        taps: (filters, length), float32, centred on the block: length - step is even.
        step: A block's side.
        group: How many consecutive horizontal filters lie side by side in each block column.

    Returns:
        An array indexed by (vertical filter, horizontal group, block row, block column).
    """
    reach = (taps.shape[1] - step) // 2
    below, right = (reach + -side % step for side in image.shape)
    padded = cv2.copyMakeBorder(np.asarray(image, np.float32), reach, below, reach, right, cv2.BORDER_REFLECT)
    both = _filter_and_transpose(_filter_and_transpose(padded, taps, step, group), taps, step, 1)
    return both.reshape(len(taps), len(both) // len(taps), len(taps) // group, -1).swapaxes(1, 2)


def _filter_and_transpose(rows: Array, taps: Array, step: int, group: int) -> Array:
    """Filter along each row: (rows, columns) becomes (groups x blocks x group, rows)."""
    filters, length = taps.shape
    blocks = (rows.shape[1] - length) // step + 1
    columns = cv2.transpose(rows)
    down, across = columns.strides
    windows: Array = np.ndarray(
        (blocks, length, len(rows)), np.float32, columns, 0, (step * down, down, across)
    )
    if group > 1:
        return np.asarray(taps.reshape(-1, 1, group, length) @ windows).reshape(-1, len(rows))
    filtered = np.empty((filters, blocks, len(rows)), np.float32)
    np.matmul(taps, windows, out=filtered.swapaxes(0, 1))
    return filtered.reshape(-1, len(rows))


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
