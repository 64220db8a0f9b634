"""Choosing a few patches to stand for an overlap that is too large to score whole."""

import itertools

import cv2
import numpy as np

from regkit.base.arrays import Array
from regkit.engine.picture import Picture
from regkit.geometry.matrices import scaling, translation
from regkit.geometry.transform import Transform

MOST_SAMPLES = 560**2
"""Past this many pixels on the grid, patches are scored: more would cost time and add little accuracy."""

_ACROSS = 3  # patches along each side
_SIDE = 160  # pixels on the grid along a patch's side
_SKETCH = 96  # samples across the sketch in which patches are chosen


def choose_patches(
    reference: Picture, moving: Picture, pose: Transform, zoom: float, low: Array, high: Array
) -> tuple[list[tuple[Array, Array]], float]:
    """The most detailed patch in each part of a box of the zoomed reference, and the area of the overlap.

    The box, the patches' bounds and the area are all in zoomed pixels.
    """
    stride = float(np.sqrt(np.prod(high - low))) / _SKETCH
    width, height = np.maximum((high - low) / stride, _ACROSS).astype(int).tolist()
    to_zoomed = translation(*(low + stride / 2)) @ scaling(stride)
    sketch, valid = reference.sample(scaling(1 / zoom) @ to_zoomed, (height, width), stride / zoom)
    rows, columns = np.indices((height, width)).reshape(2, -1)
    places = (np.column_stack([columns, rows]) + 0.5) * stride + low
    shared = (valid > 127) & moving.covers(pose.inverse(places / zoom)).reshape(height, width)
    detail: Array = (np.abs(cv2.Laplacian(sketch, -1)) + 1e-6) * shared
    detail = cv2.blur(detail, (int(_SIDE / stride) | 1,) * 2, borderType=cv2.BORDER_CONSTANT) * shared
    patches = []
    parts = (np.array_split(np.arange(length), _ACROSS) for length in (height, width))
    for down, across in itertools.product(*parts):
        part = detail[down[0] : down[-1] + 1, across[0] : across[-1] + 1]
        if part.max() > 0.05 * detail.max():
            row, column = np.unravel_index(part.argmax(), part.shape)
            corner = (np.array([across[column], down[row]]) + 0.5) * stride + low - _SIDE / 2
            corner = np.maximum(np.minimum(corner, high - _SIDE), low)
            patches.append((corner, np.minimum(corner + _SIDE - 1, high)))
    return patches, float(np.count_nonzero(shared)) * stride**2
