"""An image prepared for registration."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.engine.pyramid import Pyramid
from regkit.engine.reduced import Reduced, enlarged, factor_for, padding_in
from regkit.images.image import Image
from regkit.images.intensity import normalize, value_range
from regkit.images.windows import whole

T = TypeVar("T")

_REMEMBERED = 256  # views of one image; enough for the widest search, and a bound for endless batches
_SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.int32)
_STRIP = 3.0  # a strip counts as this many times its thickness across, or coarse views would lose it


class Picture:
    """An image as grey values of unit spread, with its padding masked, that can be sampled on any grid.

    A large one is held as a reduced copy, and its full size is read only where it is sampled.

    Attributes:
        image: What it was made from.
        shape: The image's (height, width).
        area: The number of valid pixels.
        blank: Whether there is nothing to align: no valid pixels, or all of one value.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self.shape: Shape = image.frame.shape
        self._factor = factor_for(self.shape)
        self._views: dict[Hashable, Any] = {}
        self._reduced = Reduced(image, self._factor) if self._factor > 1 else None
        if self._reduced:
            self._valid, self.area, self._tones = self._reduced.mask, self._reduced.area, self._reduced.tones
        else:
            grey, mask = image.grey(), np.ascontiguousarray(image.mask)
            padding = padding_in(grey, mask)
            self._valid = mask if padding is None else mask & ~padding
            self.area, self._tones = float(np.count_nonzero(self._valid)), value_range(grey, self._valid)
            self.pixels = normalize(grey, *self._tones)
        self.blank = self._tones[2] == 0

    @cached_property
    def pixels(self) -> Grey:
        """The grey values, float32. Those outside `mask` mean nothing. This reads a large image whole."""
        return normalize(self.image.grey(), *self._tones)

    @cached_property
    def mask(self) -> Mask:
        """True where the image is valid and not padding. This reads a large image whole."""
        if self._reduced is None:
            return self._valid
        padding, mask = self._reduced.padding, np.ascontiguousarray(self.image.mask)
        return mask if padding is None else mask & ~enlarged(padding, self._factor, whole(self.shape))

    @cached_property
    def outline(self) -> Points:
        """The corners of the valid area's convex hull."""
        outlines, _ = cv2.findContours(self._valid.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        hull = cv2.convexHull(np.concatenate(outlines))
        if self._reduced:  # each point is a square of pixels
            hull = cv2.convexHull((hull * self._factor + _SQUARE * (self._factor - 1)).reshape(-1, 1, 2))
        return hull[:, 0].astype(np.float64)

    @cached_property
    def size(self) -> float:
        """How many pixels across the valid area is."""
        thickness = min(cv2.minAreaRect(self.outline.astype(np.float32))[1]) + 1
        return min(math.sqrt(self.area), _STRIP * thickness)

    @cached_property
    def probes(self) -> Points:
        """About 200 points, spread evenly over the valid area."""
        factor = self._factor
        stride = max(int(min(math.sqrt(self.area) / 14, self.size / 6) / factor), 1)
        rows, columns = np.nonzero(self._valid[stride // 2 :: stride, stride // 2 :: stride])
        places = np.column_stack([columns, rows]) * float(stride) + stride // 2
        return places * factor + (factor - 1) / 2 if len(rows) else self.outline

    @cached_property
    def centre(self) -> Vector:
        """The middle of the valid area."""
        return np.asarray(self.probes.mean(0))

    @cached_property
    def _corners(self) -> Array:
        corners = cv2.approxPolyDP(self.outline.astype(np.float32), 0.5 * self._factor, closed=True)[:, 0]
        return np.vstack([corners.T, np.ones(len(corners))])

    def covers(self, points: Points) -> Array:
        """Whether each point is on a valid pixel."""
        height, width = self._valid.shape
        x, y = (points.T + 0.5) / self._factor
        inside: Array = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        inside[inside] = self._valid[y[inside].astype(int), x[inside].astype(int)]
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
        return (self._reduced or self._pyramid).sample(mapping, shape, stride, exact=exact)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, computed once. It must depend on `key` and this image alone."""
        value: T | None = self._views.get(key)
        if value is None:
            if len(self._views) >= _REMEMBERED:
                self._views = {}
            value = self._views[key] = make()
        return value
