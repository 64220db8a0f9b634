"""Warping one tile at a time, so that neither image need fit in memory or within OpenCV's 32,767 px."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

import attrs
import numpy as np

from regkit.base.arrays import Array, Mask, Shape, Window
from regkit.geometry.matrices import is_affine, lattice, translation
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import nodata_range, present
from regkit.images.windows import blocks, is_huge, shape_of, whole
from regkit.warping import sampling
from regkit.warping.canvas import Canvas
from regkit.warping.footprint import areas, by_matrix, by_points

Reader: TypeAlias = Callable[[Window], tuple[Array, Mask | None]]
"""Gives a window of the moving image: its pixels, channels last, and its mask, or None if all is valid."""

# Larger tiles cost fewer calls, and more memory. A matrix needs no array of positions.
MATRIX_TILE = 4096
POINTS_TILE = 512

# A tile that would read more than this a side is split.
LARGEST_WINDOW = 8192

# Both at once where either image is huge: then memory counts for more than calls.
HUGE_TILE, HUGE_WINDOW = 1024, 2048


def has_gaps(mask: Mask) -> bool:
    """Whether any pixel is not valid. One value spread over the image is not read again and again."""
    return not (mask if any(mask.strides) else mask[:1, :1]).all()


def is_still(transform: Transform, shape: Shape, canvas: Canvas) -> bool:
    """Whether this canvas is the very grid of a moving image of this shape."""
    if canvas.frame.shape != shape or not isinstance(transform, Planar):
        return False
    return np.array_equal(transform.matrix, translation(canvas.left, canvas.top))


def _keep_off(nodata: float, result: Array, valid: Mask, source: Array, back: Transform) -> None:
    """Move what has been blended or clipped to `nodata` one step off it, towards the nearest source pixel."""
    if math.isnan(nodata):
        return
    planes = np.atleast_3d(result)
    lost = valid[..., None] > present(planes, nodata)
    if not lost.any():
        return
    rows, columns, channels = np.unravel_index(np.flatnonzero(lost), lost.shape)
    x, y = back(np.column_stack([columns, rows])).T
    own = sampling.nearest(np.atleast_3d(source), x, y)[np.arange(len(x)), channels]
    if result.dtype.kind == "f":
        low, high = nodata_range(nodata, result.dtype)
        step = max(float(high - low), float(np.finfo(result.dtype).tiny))
    else:
        step = 1
    # In 8 bits, one channel of a good pixel may be at that value already.
    moved = np.where(own > nodata, nodata + step, nodata - step)
    planes[rows, columns, channels] = np.where(present(own, nodata), moved, nodata)


@attrs.frozen(eq=False, slots=False)
class Resampler:
    """A warp that is ready to give any window of its canvas.

    A pixel of the result is valid if its centre falls in a valid pixel of the moving image.

    Attributes:
        transform: From the moving image to the reference.
        shape: The moving image's (height, width).
        canvas: The grid to draw on.
        fill: The value of pixels that are not valid, of shape () or (channels,), in the image's dtype.
        interpolation: How to read between pixels.
        antialias: Whether to blur first where the image shrinks. "nearest" never blurs.
        area_power: Values are multiplied by this power of the number of pixels that one of the canvas covers.
        flags: Whether the values are bits, of which a pixel gets all that linear interpolation would mix.
        labels: Whether they are labels, as the caller, the header or the pixels themselves have said.
        nodata: The value that a pixel with data must not come to have.
    """

    transform: Transform
    shape: Shape
    canvas: Canvas
    fill: Array
    interpolation: sampling.Interpolation = "linear"
    antialias: bool = True
    area_power: float = attrs.field(default=0.0, kw_only=True)
    flags: bool = attrs.field(default=False, kw_only=True)
    labels: bool = attrs.field(default=False, kw_only=True)
    nodata: float | None = attrs.field(default=None, kw_only=True)

    @cached_property
    def _back(self) -> Transform:
        """From the canvas to the moving image."""
        return self.transform.inverse @ Planar(translation(self.canvas.left, self.canvas.top))

    @property
    def still(self) -> bool:
        """Whether every pixel stays where it is."""
        return is_still(self.transform, self.shape, self.canvas)

    @cached_property
    def _direct(self) -> bool:
        exact = self.interpolation == "linear" and sampling.working_type(self.fill.dtype) == np.float32
        return exact and not self.flags and isinstance(self._back, Planar)

    @cached_property
    def _native(self) -> bool:
        """Whether OpenCV can do it all in the pixels' own type."""
        alone = self.interpolation == "linear" and not self.area_power and not any(self._sigmas)
        return alone and self.fill.dtype in sampling.NATIVE

    @cached_property
    def _sigmas(self) -> tuple[float, float]:
        """The blur along x and y. It is one for the whole image, so that tiles leave no seams."""
        if not self.antialias or self.interpolation == "nearest":
            return 0.0, 0.0
        strides = np.minimum(self._strides(), self.shape[::-1])
        x, y = map(sampling.blur_for, strides.tolist())
        return x, y

    def _strides(self) -> Array:
        """How many of the moving image's pixels one of the canvas spans, along its x and its y."""
        if isinstance(self._back, Planar) and is_affine(self._back.matrix):
            return np.array([math.hypot(a, b) for a, b, _ in self._back.matrix[:2]])
        points = lattice(self.shape, 5)
        with np.errstate(divide="ignore", invalid="ignore"):
            here, right, below = (self.transform(points + step) for step in ((0, 0), (1, 0), (0, 1)))
            forward = np.stack([right - here, below - here], axis=2)
        back = np.linalg.pinv(forward[np.isfinite(forward).all(axis=(1, 2))])
        return np.median(np.linalg.norm(back, axis=2), axis=0) if len(back) else np.ones(2)

    @cached_property
    def _huge(self) -> bool:
        return is_huge(self.shape) or is_huge(self.canvas.frame.shape)

    def windows(self, within: Window | None = None) -> Iterator[Window]:
        """Windows of a good size that cover the canvas, or a part of it, row by row."""
        # One band that goes through floats and back is quickest in tiles that the cache holds.
        small = self._huge or not (self.fill.ndim or self._native or self.fill.dtype == np.float32)
        side = (HUGE_TILE if small else MATRIX_TILE) if self._direct else POINTS_TILE
        return blocks(within or whole(self.canvas.frame.shape), (side, side))

    def tile(self, read: Reader, window: Window) -> tuple[Array, Mask]:
        """The pixels and the validity of one window of the canvas. Only what it needs is read."""
        (rows, columns), shape = window, shape_of(window)
        back = self._back @ Planar(translation(columns.start, rows.start))
        picks = self.interpolation == "nearest" and isinstance(back, Planar) and is_affine(back.matrix)
        found = by_matrix(back.matrix, shape, self.shape) if self._direct or picks else None
        found = found or by_points(back, shape, self.shape)
        if not found.inside.any():
            return np.full(shape + self.fill.shape, self.fill), found.inside
        margin = sampling.REACH[self.interpolation] + 2 * sampling.blur_reach(max(self._sigmas))
        left, top = np.maximum(np.floor(found.low) - margin, 0).astype(int).tolist()
        right, bottom = np.minimum(np.ceil(found.high) + margin + 1, self.shape[::-1]).astype(int).tolist()
        largest = HUGE_WINDOW if self._huge else LARGEST_WINDOW
        if max(shape) > 1 and max(*(found.high - found.low), *shape) > largest:
            return self._halves(read, window, axis=int(shape[1] > shape[0]))
        pixels, mask = read((slice(top, bottom), slice(left, right)))
        valid, holes = found.inside, mask is not None and has_gaps(mask)
        x, y = np.empty((2, 0))
        if picks:  # An affine's positions are all finite, and are sums of a row's part and a column's.
            across, down = np.arange(shape[1]), np.arange(shape[0])[:, None]
            x, y = (a * across + (b * down + c) for a, b, c in (translation(-left, -top) @ back.matrix)[:2])
        elif (points := found.points) is not None:
            x, y = np.where(valid, points[..., 0] - left, 0), np.where(valid, points[..., 1] - top, 0)
        if holes and mask is not None:
            if len(x):
                valid = valid & sampling.nearest(mask, x, y)
            else:
                valid = sampling.valid_through(mask, translation(-left, -top) @ back.matrix, valid)
            if self.interpolation != "nearest" and valid.any() and not self.flags:
                near = self.interpolation == "linear" and not any(self._sigmas)
                pixels = (sampling.spread_once if near else sampling.spread_valid)(pixels, mask)
        if not valid.any():
            return np.full(shape + self.fill.shape, self.fill), valid
        if self.flags:
            result = sampling.any_bits(pixels, x, y, (round(self._sigmas[0]), round(self._sigmas[1])))
        elif self.interpolation == "nearest" and not self.area_power:
            result = sampling.nearest(pixels, x, y)
        else:
            own = self._native and pixels.dtype == self.fill.dtype
            values = pixels if own else pixels.astype(sampling.working_type(pixels.dtype), copy=False)
            values = sampling.blur(values, self._sigmas) if any(self._sigmas) else values
            if self.interpolation == "nearest":
                values = sampling.nearest(values, x, y)
            elif found.rim is not None:
                matrix = translation(-left, -top) @ back.matrix
                values = sampling.through_matrix(values, matrix, shape, found.rim, valid)
            else:
                values = sampling.at_points(values, x, y, self.interpolation)
            if self.area_power:
                np.atleast_3d(values)[...] *= np.atleast_3d(areas(back, shape)) ** self.area_power
            result = sampling.restore(values, self.fill.dtype)
            if self.nodata is not None:
                _keep_off(self.nodata, result, valid, pixels, Planar(translation(-left, -top)) @ back)
        if holes or picks or found.rim is None or self.fill.any():
            np.copyto(result, self.fill, where=~valid if result.ndim == 2 else ~valid[..., None])
        return result, valid

    def _halves(self, read: Reader, window: Window, axis: int) -> tuple[Array, Mask]:
        start, stop = window[axis].start, window[axis].stop
        halves = slice(start, (start + stop) // 2), slice((start + stop) // 2, stop)
        tiles = [self.tile(read, (window[0], half) if axis else (half, window[1])) for half in halves]
        return np.concatenate([t[0] for t in tiles], axis), np.concatenate([t[1] for t in tiles], axis)
