"""Sampling one grey image on any grid, without aliasing."""

import math
from functools import cached_property

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Matrix, Shape
from regkit.geometry.matrices import is_affine, scaling
from regkit.images.padding import inpaint

_NATIVE = 0.25  # variance, in pixels squared, of the blur that any sharp image is taken to have
_WANTED = 0.5  # that of every sampled image: more loses detail, less lets interpolation bias a shift
_HALVED = 0.33  # that of a level made by pyrDown
_LONGEST = 32766  # pixels along a side, for cv2.remap


def pull(source: Array, mapping: Matrix | Array, shape: Shape, *, replicate: bool = False) -> Array:
    """Sample `source` where a matrix, or a (height, width, 2) array of points, says.

    Floats are interpolated linearly. Masks take the nearest value, which is over twice as quick.
    """
    size, border = shape[::-1], cv2.BORDER_REPLICATE if replicate else cv2.BORDER_CONSTANT
    method = cv2.INTER_NEAREST if source.dtype == np.uint8 else cv2.INTER_LINEAR
    flags = method | cv2.WARP_INVERSE_MAP
    if mapping.ndim == 3:
        return _remap(source, np.asarray(mapping, np.float32), border)
    if is_affine(mapping):
        return cv2.warpAffine(source, mapping[:2] / mapping[2, 2], size, flags=flags, borderMode=border)
    return cv2.warpPerspective(source, mapping, size, flags=flags, borderMode=border)


def _remap(source: Array, points: Array, border: int) -> Array:
    """OpenCV's remap, in pieces where a side is too long for it."""
    if max(*source.shape, *points.shape) > _LONGEST:
        low, high = reach_of(points, points.shape[:2])
        left, top = np.clip(low, 0, np.array(source.shape[::-1]) - 1).astype(int).tolist()
        right, bottom = np.clip(high + 2, 1, source.shape[::-1]).astype(int).tolist()
        source, points = source[top:bottom, left:right], points - np.array([left, top], np.float32)
    if max(*source.shape, *points.shape) > _LONGEST:
        axis = int(points.shape[1] > points.shape[0])
        return np.concatenate(
            [_remap(source, half, border) for half in np.array_split(points, 2, axis)], axis
        )
    return cv2.remap(source, points, None, cv2.INTER_LINEAR, borderMode=border)


def reach_of(mapping: Matrix | Array, shape: Shape) -> Array:
    """The least and greatest (x, y) that a grid of this shape is mapped to."""
    if mapping.ndim == 3:
        x, y = mapping[..., 0], mapping[..., 1]
    else:
        x, y, depth = mapping @ np.array([(x, y, 1) for x in (0, shape[1]) for y in (0, shape[0])]).T
        if depth.min() <= 0 <= depth.max():  # it crosses the horizon
            return np.array([[-np.inf] * 2, [np.inf] * 2])
        x, y = x / depth, y / depth
    ends = [[extreme.reduce(axis, None) for axis in (x, y)] for extreme in (np.fmin, np.fmax)]
    return np.nan_to_num(np.array(ends, np.float64))


def then(mapping: Matrix | Array, affine: Matrix) -> Matrix | Array:
    """Follow a matrix, or an array of points, by an affine matrix."""
    return cv2.transform(mapping, affine[:2]) if mapping.ndim == 3 else affine @ mapping


class Pyramid:
    """An image at halving sizes, each made when it is first needed."""

    def __init__(self, pixels: Grey, mask: Mask, matrix: Matrix) -> None:
        """`matrix` takes the coordinates that callers use to those of `pixels`."""
        self._matrix = matrix
        self._weights: list[Array] = [mask.view(np.uint8) * np.uint8(255)]
        if not mask.all():
            pixels = inpaint(np.where(mask, pixels, np.float32(0)), mask.astype(np.float32))
            # Pinholes are painted over well enough to count, and as gaps they would leave no window whole.
            self._weights = [cv2.morphologyEx(self._weights[0], cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))]
        self._levels = [pixels]
        self._blurred: dict[tuple[int, int], Grey] = {}

    @cached_property
    def _doubled(self) -> Grey:
        # Linear interpolation moves fine detail by up to 0.02 px; from a doubled copy, by an eighth of that.
        return cv2.pyrUp(self._levels[0])

    def _level(self, level: int) -> tuple[Grey, Array]:
        # Lists are replaced whole, so that threads that share a prepared image never see one half grown.
        levels, weights = self._levels, self._weights
        while min(len(levels), len(weights)) <= level:
            last = min(len(levels), len(weights))
            levels = [*levels[:last], cv2.pyrDown(levels[last - 1])]
            weights = [*weights[:last], cv2.pyrDown(weights[last - 1])]
            self._levels, self._weights = levels, weights
        return levels[level], weights[level]

    def sample(
        self, mapping: Matrix | Array, shape: Shape, stride: float, *, exact: bool = False
    ) -> tuple[Grey, Array]:
        """Sample at the places that `mapping` gives, which are about `stride` apart.

        Returns the pixels, and how valid each is, from 0 to 255. `exact` buys hundredths of a pixel.
        """
        stride *= self._matrix[0, 0]
        deepest = int(math.log2(max(min(self._levels[0].shape), 4) / 4))
        level = min(max(int(math.log2(stride) + (-0.5 if exact else 0.15)), 0), deepest)
        source, weight = self._level(level)
        mapping = then(mapping, scaling(0.5**level) @ self._matrix)
        valid = pull(weight, mapping, shape)
        variance = _WANTED * max(stride / 2**level, 1) ** 2 - (_HALVED if level else _NATIVE)
        if exact and level == 0 and variance < 0.4:
            return pull(self._doubled, then(mapping, scaling(2)), shape, replicate=True), valid
        key = level, round(2 * math.log2(max(variance, 0.1)))
        if key not in self._blurred:
            taps = _blur_taps(2 ** (key[1] / 2))
            self._blurred[key] = cv2.sepFilter2D(source, -1, taps, taps)
        return pull(self._blurred[key], mapping, shape, replicate=True), valid


def _blur_taps(variance: float) -> Array:
    if variance <= 0.5:  # a sampled Gaussian this narrow has less variance than it is asked for
        return np.array([variance / 2, 1 - variance, variance / 2], np.float32)
    return cv2.getGaussianKernel(
        2 * math.ceil(2.5 * math.sqrt(variance)) + 1, math.sqrt(variance), cv2.CV_32F
    )
