"""Choosing a few patches to stand for an overlap that is too large to score whole."""

import itertools

import numpy as np

from regkit.base.arrays import Array
from regkit.engine.picture import Picture
from regkit.geometry.matrices import indices, scaling, translation
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for

MOST_SAMPLES = {2: 560**2, 3: 128**3}
"""Past this many pixels on the grid, patches are scored: more would cost time and add little accuracy."""

_ACROSS = 3  # patches along each side
_SIDE = {2: 160, 3: 36}  # pixels on the grid along a patch's side
_SKETCH = {2: 96, 3: 32}  # samples across the sketch in which patches are chosen
_LOOKS = {2: 16, 3: 6}  # points along a patch's side, at which its valid share is measured
_BEND = np.array([1, -2, 1], np.float32)


def choose_patches(
    reference: Picture, moving: Picture, pose: Transform, zoom: float, low: Array, high: Array
) -> tuple[list[tuple[Array, Array]], float]:
    """The most detailed patch in each part of a box of the zoomed reference, and their share of the overlap.

    The box and the patches' bounds are in zoomed pixels.
    """
    ndim, kernels, side = reference.ndim, kernels_for(reference.ndim), _SIDE[reference.ndim]
    stride = float(np.prod(high - low) ** (1 / ndim)) / _SKETCH[ndim]
    shape = tuple(np.maximum((high - low) / stride, _ACROSS).astype(int).tolist()[::-1])
    to_zoomed = translation(*(low + stride / 2)) @ scaling(stride, ndim=ndim)
    sketch, _ = reference.sample(scaling(1 / zoom, ndim=ndim) @ to_zoomed, shape, stride / zoom)

    def are_shared(places: Array) -> Array:  # point by point, as a thin mask would blur away in the sketch
        return reference.covers(places / zoom) & moving.covers(pose.inverse(places / zoom))

    shared = are_shared((indices(shape) + 0.5) * stride + low).reshape(shape)
    detail: Array = (np.abs(sum(kernels.along(sketch, axis, _BEND) for axis in range(ndim))) + 1e-6) * shared
    detail = kernels.mean(detail, int(side / stride) | 1, zeros=True) * shared
    patches = []
    for ranges in itertools.product(*(np.array_split(np.arange(length), _ACROSS) for length in shape)):
        part = detail[np.ix_(*ranges)]
        if part.max() > 0.05 * detail.max():
            best = np.add(np.unravel_index(part.argmax(), part.shape), [span[0] for span in ranges])
            corner = np.maximum(np.minimum((best[::-1] + 0.5) * stride + low - side / 2, high - side), low)
            patches.append((corner, np.minimum(corner + side - 1, high)))
    within = (indices((_LOOKS[ndim],) * ndim) + 0.5) / _LOOKS[ndim]
    held = sum(np.prod(b - a) * are_shared(a + within * (b - a)).mean() for a, b in patches)
    return patches, float(max(held, 1) / max(np.count_nonzero(shared) * stride**ndim, 1))
