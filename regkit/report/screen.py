"""Images at the size of a screen. The cost follows that size, and not the images' own."""

from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Points, Shape
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import lattice, resizing, scaling, translation
from regkit.geometry.transform import Planar, Transform
from regkit.images.image import Image
from regkit.metrics import shared_points
from regkit.warping import warp

OVERSAMPLING = 2  # Pixels read, at the least, along each side of one that is shown. More alias less, slowly.
SATURATED = 0.3  # Percent of the pixels at each end of the grey scale, so that hot ones do not set it.
SURROUNDINGS = 0.25  # Shown on each side of the overlap, as a share of its size.
LEAST_SHOWN = 32  # Pixels on each side of it, however small it is.
PROBES = 17


@attrs.frozen(eq=False)
class Screen:
    """A grid on which a box in an image is shown.

    Attributes:
        shape: Its (height, width).
        place: From the image's pixels to its own.
        zoom: Its pixels for each of the image's.
    """

    shape: Shape
    place: Planar
    zoom: float

    @classmethod
    def of_box(cls, corner: Array, size: Array, side: int) -> Self:
        """A screen whose longer side is `side`, for the box of this (width, height) at this (x, y)."""
        zoom = side / float(size.max())
        width, height = np.maximum(np.rint(size * zoom), 2).astype(int).tolist()
        place = Planar(resizing(zoom) @ translation(*-corner), reference=Frame((height, width)))
        return cls((height, width), place, zoom)

    @classmethod
    def of_image(cls, shape: Shape, side: int) -> Self:
        return cls.of_box(np.zeros(2), np.array(shape[::-1]), side)

    @classmethod
    def of_overlap(cls, transform: Transform, shape: Shape, side: int) -> Self:
        """The part of a reference of this shape where the moving image lands, or all if it lands nowhere."""
        points = transform(shared_points(transform))
        if not len(points):
            return cls.of_image(shape, side)
        margin = max(SURROUNDINGS * np.ptp(points, axis=0).max(), LEAST_SHOWN)
        low = np.maximum(np.floor(points.min(axis=0) - margin), 0)
        return cls.of_box(low, np.minimum(np.ceil(points.max(axis=0) + margin), shape[::-1]) - low, side)

    def show(self, image: Image, transform: Transform | None = None) -> Grey:
        """The image, after `transform`, as greys from 0 to 1. They are NaN where it has no data."""
        place = self.place if transform is None else self.place @ transform
        probes = place.inverse(lattice(self.shape, PROBES))
        stride = self._stride(probes)
        probes = probes[np.isfinite(probes).all(axis=1)]
        # A curve can bulge between two probes.
        margin = np.ptp(probes, axis=0).max() / PROBES + 2 * stride if len(probes) else 0
        box = [probes.min(axis=0, initial=np.inf) - margin, probes.max(axis=0, initial=-np.inf) + margin]
        (left, top), (right, bottom) = np.clip(box, 0, image.frame.shape[::-1]).astype(int).tolist()
        part = (
            image.crop((slice(top, bottom), slice(left, right)), stride)
            if left < right and top < bottom
            else None
        )
        if part is None or not part.mask.any():
            return np.full(self.shape, np.nan, np.float32)
        greys = Image.of(_stretched(part), mask=part.mask)
        return warp(greys, place @ Planar(translation(left, top) @ scaling(stride)), fill=np.nan).pixels

    def _stride(self, probes: Points) -> int:
        """How many of the image's pixels to step over, given where the screen's probes fall in it."""
        rows = probes.reshape(PROBES, PROBES, 2)
        steps = [
            np.median(np.nan_to_num(np.linalg.norm(np.diff(rows, axis=axis), axis=2)))
            * (PROBES - 1)
            / (self.shape[axis] - 1)
            for axis in (0, 1)
        ]
        return max(int(min(steps) / OVERSAMPLING), 1)


def _stretched(image: Image) -> Grey:
    grey = np.where(image.mask, image.grey(), 0).astype(np.float64)
    return stretched(grey, *window_of(grey[image.mask]))


def window_of(values: Array) -> tuple[float, float]:
    """The values that are shown as black and as white."""
    low, high = np.percentile(values.astype(np.float64, copy=False), (SATURATED, 100 - SATURATED))
    if low == high:  # Sparse content, such as stars, lies wholly in the tails.
        low, high = values.min(), values.max()
    return float(low), float(high)


def stretched(grey: Array, low: float, high: float) -> Grey:
    shares = (grey - low) / (high - low) if high > low else np.full(grey.shape, 0.5)
    return np.asarray(shares.clip(0, 1), np.float32)
