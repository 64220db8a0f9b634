"""An image prepared for registration."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np

from regkit.arrays import Array, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.engine.fill import find_padding
from regkit.engine.pyramid import Pyramid
from regkit.image import Image

T = TypeVar("T")

_REMEMBERED = 256  # views of one image; enough for the widest search, and a bound for endless batches
_STRIP = 3.0  # a strip counts as this many times its thickness across, or coarse views would lose it


class Picture:
    """An image as grey values of unit spread, with its padding masked, that can be sampled on any grid.

    Attributes:
        image: What it was made from.
        shape: The image's (height, width).
        pixels: The grey values, float32. Those outside `mask` mean nothing.
        mask: True where the image is valid and not padding.
        area: The number of valid pixels.
        blank: Whether there is nothing to align: no valid pixels, or all of one value.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self.shape: Shape = image.frame.shape
        grey, mask = image.grey(), np.ascontiguousarray(image.mask)
        padding = find_padding(grey, None if mask.all() else mask) if min(self.shape) > 8 else None
        self.mask: Mask = mask if padding is None else mask & ~padding
        self.area = float(np.count_nonzero(self.mask))
        low, high, spread = _value_range(grey, self.mask)
        self.blank = spread == 0
        self.pixels = _normalize(grey, low, high, spread or 1.0)
        self._views: dict[Hashable, Any] = {}

    @cached_property
    def outline(self) -> Points:
        """The corners of the valid area's convex hull."""
        outlines, _ = cv2.findContours(self.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.convexHull(np.concatenate(outlines))[:, 0].astype(np.float64)

    @cached_property
    def size(self) -> float:
        """How many pixels across the valid area is."""
        thickness = min(cv2.minAreaRect(self.outline.astype(np.float32))[1]) + 1
        return min(math.sqrt(self.area), _STRIP * thickness)

    @cached_property
    def probes(self) -> Points:
        """About 200 points, spread evenly over the valid area."""
        stride = max(int(min(math.sqrt(self.area) / 14, self.size / 6)), 1)
        rows, columns = np.nonzero(self.mask[stride // 2 :: stride, stride // 2 :: stride])
        return np.column_stack([columns, rows]) * float(stride) + stride // 2 if len(rows) else self.outline

    @cached_property
    def centre(self) -> Vector:
        """The middle of the valid area."""
        return np.asarray(self.probes.mean(0))

    @cached_property
    def _corners(self) -> Array:
        corners = cv2.approxPolyDP(self.outline.astype(np.float32), 0.5, closed=True)[:, 0]
        return np.vstack([corners.T, np.ones(len(corners))])

    def covers(self, points: Points) -> Array:
        """Whether each point is on a valid pixel."""
        height, width = self.shape
        x, y = points[:, 0] + 0.5, points[:, 1] + 0.5
        inside: Array = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        inside[inside] = self.mask[y[inside].astype(int), x[inside].astype(int)]
        return inside

    def bounds(self, matrix: Matrix) -> tuple[Array, Array]:
        """The least and greatest (x, y) of the valid area, after `matrix`."""
        mapped = matrix @ self._corners
        if matrix[2, 0] or matrix[2, 1]:  # a corner past the horizon goes far away, and not to the other side
            mapped *= np.sign(matrix[2, :2] @ self.centre + matrix[2, 2])
            mapped[2] = np.maximum(mapped[2], 1e-3 * mapped[2].max())
        places = mapped[:2] / mapped[2]
        return places.min(1), places.max(1)

    @cached_property
    def _pyramid(self) -> Pyramid:
        return Pyramid(self.pixels, self.mask, np.eye(3))

    def sample(
        self, mapping: Matrix | Array, shape: Shape, stride: float, *, exact: bool = False
    ) -> tuple[Grey, Array]:
        """Sample on a grid. See `Pyramid.sample`."""
        return self._pyramid.sample(mapping, shape, stride, exact=exact)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, computed once. It must depend on `key` and this image alone."""
        value: T | None = self._views.get(key)
        if value is None:
            if len(self._views) >= _REMEMBERED:
                self._views = {}
            value = self._views[key] = make()
        return value


def _value_range(grey: Array, mask: Mask) -> tuple[float, float, float]:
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


def _normalize(grey: Array, low: float, high: float, spread: float) -> Grey:
    # float32 holds what is left after the subtraction, but not a large offset or an extreme magnitude.
    narrow = grey.dtype.itemsize <= 2 or (grey.dtype == np.float32 and 1e-30 < spread < 1e30)
    with np.errstate(invalid="ignore", over="ignore"):
        values = np.subtract(grey, (low + high) / 2, dtype=np.float32 if narrow else np.float64, order="C")
        values *= 1 / spread
    reach = (high - low) / 2 / spread
    return np.clip(values, -reach, reach, out=values).astype(np.float32, copy=False)
