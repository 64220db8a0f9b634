"""Frames as bare arrays of one shape and unit, for the work that takes many of them at once."""

import math
from typing import NamedTuple

import attrs
import numpy as np

from regkit.base.arrays import Grey, Mask, Matrix, Shape
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import resizing
from regkit.geometry.transform import Linear, Transform, linear
from regkit.images.image import Image
from regkit.images.intensity import intensity_range
from regkit.images.padding import inpaint, padding_in
from regkit.images.volume import Volume
from regkit.kernels import kernels_for


class Plane(NamedTuple):
    """Grey values, which are zero where they are not valid. A volume's have three axes."""

    values: Grey
    mask: Mask

    def painted(self) -> Grey:
        """The values, continued smoothly over the gaps."""
        return self.values if self.mask.all() else inpaint(self.values, self.mask.astype(np.float32))

    def brightness(self) -> float:
        """The mean of the valid values."""
        return float(self.values.sum() / max(np.count_nonzero(self.mask), 1))

    def pooled(self, shape: Shape) -> "Plane":
        """The means over the cells of a coarser grid."""
        if shape == self.mask.shape:
            return self
        kernels = kernels_for(len(shape))
        values = kernels.pool(self.values, shape)
        if self.mask.all():
            return Plane(values, np.ones(shape, bool))
        cover = kernels.pool(self.mask.astype(np.float32), shape)
        return Plane(values * (cover > 0.5) / np.maximum(cover, np.float32(0.5)), cover > 0.5)

    def moved(self, transform: Transform, shape: Shape) -> "Plane":
        """On a grid of this shape, to which the transform leads."""
        back = transform.inverse
        mapping = back.matrix if isinstance(back, Linear) else back.map_pixels(shape)
        sources = self.painted(), self.mask.view(np.uint8) * np.uint8(255)
        values, weight = kernels_for(len(shape)).resample(sources, mapping, shape)
        return Plane(values * (mask := weight > 127), mask)

    def on(self, frame: Frame) -> Image | Volume:
        """As an image or a volume."""
        if frame.ndim == 3:
            return Volume.of(self.values, frame, mask=self.mask)
        return Image(self.values, self.mask, frame)


@attrs.frozen
class Levels:
    """One offset and one unit for all frames, under which single precision loses nothing.

    Attributes:
        padded: Whether to look for padding in each, which takes as long as all the rest.
    """

    offset: float
    unit: float
    padded: bool

    @classmethod
    def of(cls, *frames: Image | Volume) -> "Levels":
        """Those that suit these frames, of which some may be blank."""
        ranges = (intensity_range(frame.grey(), frame.mask) for frame in frames)
        low, high, spread = max(ranges, key=lambda each: each[2] > 0)
        padded = any(padding_in(frame.grey(), frame.mask) is not None for frame in frames)
        return cls((low + high) / 2, spread or abs(high) or 1.0, padded)

    def plane(self, frame: Image | Volume) -> Plane:
        """A frame in these terms, with its padding masked."""
        grey, mask = frame.grey(), np.ascontiguousarray(frame.mask)
        if self.padded and (padding := padding_in(grey, mask)) is not None:
            mask = mask & ~padding
        dtype = np.float32 if grey.dtype.itemsize <= 2 else np.float64
        with np.errstate(invalid="ignore", over="ignore"):  # masked pixels may hold anything
            values = (np.subtract(grey, self.offset, dtype=dtype) / self.unit).astype(np.float32, order="C")
        return Plane(values if mask.all() else np.where(mask, values, np.float32(0)), mask)


class Sum:
    """Planes on one grid, added up."""

    def __init__(self, shape: Shape) -> None:
        self.total, self.count = np.zeros((2, *shape), np.float32)

    def add(self, plane: Plane) -> None:
        self.total += plane.values
        self.count += plane.mask

    def mean(self, *others: "Sum") -> Plane:
        """The mean of these and any others' planes, over those that are valid at each pixel."""
        total = sum((other.total for other in others), self.total)
        count = sum((other.count for other in others), self.count)
        return Plane(total / np.maximum(count, 1), count > 0)


def reduced(frame: Frame, across: int) -> tuple[Shape, Matrix]:
    """A grid about this many samples across, and never finer than the frame's, and the matrix on to it."""
    lengths = np.multiply(frame.shape, frame.spacing[::-1] if frame.ndim == 3 else 1)
    step = math.prod(lengths.tolist()) ** (1 / frame.ndim) / across
    shape = tuple(np.clip(np.rint(lengths / step), 1, frame.shape).astype(int).tolist())
    return shape, resizing(*np.divide(shape, frame.shape)[::-1])


def still(frame: Frame) -> Linear:
    """The transform that leaves a frame where it is."""
    return linear(np.eye(frame.ndim + 1), reference=frame, moving=frame)
