"""Sampling a large image: from a reduced copy where that is fine enough, and otherwise from small crops."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Matrix, Shape, Window
from regkit.engine.pyramid import Pyramid
from regkit.geometry.matrices import resizing, translation
from regkit.images.image import Image
from regkit.images.intensity import intensity_range, normalize
from regkit.images.padding import padding_in
from regkit.images.windows import cells, shape_of
from regkit.kernels.interface import followed_by, reach_of

LEAST_SIDE = 700
"""Pixels across the reduced copy, which has up to twice as many. With fewer, the search would need crops."""

_THINNEST = 32  # pixels across the reduced copy of a long strip
_MARGIN = 16  # pixels of a crop around what is sampled, for blurring and halving to reach into
_SNAP = 32  # crops end on multiples of this: more lets more poses share one, and makes each larger
_PATCH = 640**2  # pixels; many crops up to this size are kept, and few larger ones
_KEPT = 32, 2
_CHECKS = 9  # places where an edge of padding is looked at closely; a third must bear it out
_CLOSE = 32  # pixels that are then seen on each side of its squares


def factor_for(shape: Shape) -> int:
    """The power of two by which an image of this shape is reduced. It is 1 unless the image is large."""
    return 1 << int(math.log2(max(min(math.sqrt(math.prod(shape)) / LEAST_SIDE, min(shape) / _THINNEST), 1)))


class _Cells(NamedTuple):
    """A window in squares: the mean of each one's valid pixels, their share, and one pixel as it is."""

    means: Array
    shares: Array
    picks: Array
    picked: Mask

    def valid(self, padding: Mask | None) -> Mask:
        # Judged against the usual square, so that a mask of thin lines or scattered gaps is not lost.
        valid: Mask = self.shares > 0.49 * np.median(self.shares[self.shares >= min(self.shares.max(), 1e-6)])
        return valid if padding is None else valid & ~padding


def _means(values: Array, factor: int) -> Array:
    values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
    for _ in range(factor.bit_length() - 1):  # OpenCV's halving is quicker than its other factors
        values = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return values


def _reduce(image: Image, window: Window, factor: int) -> _Cells:
    """Read a window, whose sides are multiples of `factor`, a block at a time."""
    shape, dtype = shape_of(window, factor), image.crop((slice(1), slice(1))).grey().dtype
    means, shares = np.empty(shape, np.result_type(dtype, np.float32)), np.ones(shape, np.float32)
    picks, picked = np.empty(shape, dtype), np.ones(shape, bool)
    middles = (slice(factor // 2, None, factor),) * 2
    for block, place in cells(window, factor):
        part = image.crop(block)
        grey = part.grey()
        if part.mask.all():
            means[place] = _means(grey, factor)
        else:
            grey, share = np.where(part.mask, grey, dtype.type(0)), _means(part.mask, factor)
            total = _means(grey.astype(means.dtype, copy=False), factor)
            means[place] = total / np.maximum(share, 0.5 / factor**2)
            shares[place], picked[place] = share, part.mask[middles]
        picks[place] = grey[middles]
    return _Cells(means, shares, picks, picked)


def _padding(image: Image, window: Window, squares: _Cells, factor: int) -> Mask | None:
    """Which of a window's squares are padding. It is sought in the picks, as means would blur its edge."""
    found = padding_in(squares.picks, squares.picked)
    if found is None or factor == 1:
        return found
    # Picks far apart make any edge abrupt, even a star's, so the edge must also be abrupt at full size.
    edge = np.argwhere(found > cv2.erode(found.view(np.uint8), np.ones((3, 3), np.uint8)))
    places = edge[:: len(edge) // _CHECKS + 1] * factor + [side.start for side in window]
    reach, abrupt = 2 * factor + _CLOSE, 0
    for place in places.tolist():
        rows, columns = (slice(max(at - reach, 0), at + reach) for at in place)
        part = image.crop((rows, columns))
        abrupt += padding_in(np.where(part.mask, part.grey(), 0), part.mask) is not None
    return found if 3 * abrupt >= len(places) else None


def enlarged(mask: Mask, factor: int, window: Window, stride: int = 1) -> Mask:
    """A reduced mask at every `stride`th pixel of a window. Its last squares stand for what was left over."""
    rows, columns = (
        np.minimum(np.arange(side.start + stride // 2, side.stop, stride) // factor, length - 1)
        for side, length in zip(window, mask.shape, strict=True)
    )
    return np.asarray(mask[rows][:, columns])


class Reduced:
    """A large image, read once. It is sampled like a `Pyramid`, in memory that follows the samples' number.

    Attributes:
        mask: True where the reduced copy is valid and not padding.
        padding: Where the reduced copy is padding, if anywhere.
        area: About how many of the image's pixels are valid.
        range: Its `intensity_range`.
    """

    def __init__(self, image: Image, factor: int, to_image: Matrix) -> None:
        """`to_image` takes the coordinates that callers use to the image's pixels."""
        self._to_image = to_image
        self._shape, self._factor = image.frame.shape, factor
        rows, columns = (slice(0, side // factor * factor) for side in self._shape)
        squares = _reduce(image, (rows, columns), factor)
        self.padding = _padding(image, (rows, columns), squares, factor)
        self.mask = squares.valid(self.padding)
        self.area = float(squares.shares.sum(where=self.mask, dtype=np.float64)) * factor**2
        self.range = intensity_range(squares.picks, squares.picked & self.mask)
        if not self.range[2]:  # the picks may miss content as sparse as a few stars
            self.range = intensity_range(squares.means, self.mask)
        self._whole = Pyramid(
            normalize(squares.means, *self.range), self.mask, resizing(1 / factor) @ to_image
        )
        crop = partial(_crop, image, to_image, self.range, self.padding, factor)
        self._patch, self._large = (lru_cache(count)(crop) for count in _KEPT)

    def sample(
        self, mapping: Matrix | Array, shape: Shape, stride: float, *, exact: bool = False
    ) -> tuple[Grey, Array]:
        """See `Pyramid.sample`."""
        # Means of squares alias, so they must be somewhat finer than the samples.
        factor = 1 << max(int(math.log2(stride * self._to_image.diagonal().min()) - 0.5), 0)
        if factor >= self._factor:
            return self._whole.sample(mapping, shape, stride, exact=exact)
        # The crop depends on this request alone, so that no earlier one can change the answer.
        low, high = reach_of(followed_by(mapping, self._to_image), shape) / factor
        ends = np.array(self._shape[::-1]) // factor
        low = np.clip(np.floor((low - _MARGIN) / _SNAP) * _SNAP, 0, np.maximum(ends - _SNAP, 0))
        high = np.minimum(np.maximum(np.ceil((high + _MARGIN) / _SNAP) * _SNAP, low + _SNAP), ends)
        crop = self._patch if np.prod(high - low) <= _PATCH else self._large
        box = (np.concatenate([low, high]).astype(int) * factor).tolist()
        return crop(factor, *box).sample(mapping, shape, stride, exact=exact)


def _crop(
    image: Image,
    to_image: Matrix,
    levels: tuple[float, float, float],
    padding: Mask | None,
    coarse: int,
    factor: int,
    *box: int,
) -> Pyramid:
    """A box of the image, reduced by `factor`. `padding` is that of the copy reduced by `coarse`."""
    (left, top, right, bottom), (height, width) = box, image.frame.shape
    window = slice(top, bottom), slice(left, right)
    squares = _reduce(image, window, factor)
    # A margin of padding may be too narrow to show in the reduced copy.
    at_edge = min(left, top, width - right, height - bottom) < factor
    valid = squares.valid(_padding(image, window, squares, factor) if at_edge else None)
    if padding is not None:
        valid &= ~enlarged(padding, coarse, window, factor)
    matrix = resizing(1 / factor) @ translation(-left, -top) @ to_image
    return Pyramid(normalize(squares.means, *levels), valid, matrix)
