"""An image or a volume, prepared for registration."""

import copy
from collections.abc import Callable, Hashable
from functools import cache, cached_property
from typing import Any, TypeVar, cast

import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Matrix, Points, Shape, Vector
from regkit.base.wording import Ruler
from regkit.engine.binning import binned, factors_for
from regkit.engine.pyramid import Pyramid
from regkit.engine.reduced import Reduced, enlarged, factor_for
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import (
    centre_of,
    homogeneous,
    identity,
    indices,
    inverted,
    is_affine,
    project,
    resizing,
    scale_of,
    translation,
)
from regkit.images.image import Image
from regkit.images.intensity import intensity_range, normalize
from regkit.images.padding import padding_in
from regkit.images.raster import Raster
from regkit.images.volume import Volume
from regkit.images.windows import whole
from regkit.kernels import kernels_for

T = TypeVar("T")

_REMEMBERED = 256  # views of one image; enough for the widest search, and a bound for endless batches
_STRIP = 3.0  # a strip counts as this many times its thickness across, or coarse views would lose it
_PROBES = 196


class Picture:
    """An image as grey values of unit spread, with its padding masked, that can be sampled on any grid.

    Its pixels are square, and all coordinates in a stage count them. So they are the image's own, unless
    the file says that those are oblong. A large one is held as a reduced copy, and its full size is read
    only where it is sampled. A large volume is held only as means of blocks.

    Attributes:
        image: What it was made from.
        shape: Its (height, width), or a volume's (depth, height, width).
        ndim: 2 or 3.
        from_image: The matrix from the image's pixels to its own.
        area: The number of valid pixels.
        unit: How much of the image's own values one unit of its grey is.
        is_redrawn: Whether it came from `redrawn`.
        blank: Whether there is nothing to align: no valid pixels, or all of one value.
    """

    def __init__(self, image: Raster, reference: Frame | None = None) -> None:
        """A moving image is given its `reference`'s frame, which sets the space that both are in."""
        _keep_freed_memory()
        frame = image.frame
        self.image, self.ndim, self._kernels = image, frame.ndim, kernels_for(frame.ndim)
        self.shape, self.from_image = _squared(frame, reference or frame)
        bins = factors_for(image) if isinstance(image, Volume) else (1, 1)
        self._from_held = self.from_image @ resizing(*bins)
        self._to_image, self._square = (
            inverted(self._from_held),
            bool((self._from_held == identity(self.ndim)).all()),
        )
        self._factor = factor_for(frame.shape) if isinstance(image, Image) else 1
        self._views: dict[Hashable, Any] = {}
        self._reduced = (
            Reduced(cast(Image, image), self._factor, self._to_image) if self._factor > 1 else None
        )
        if self._reduced:
            self._valid, count, self._range = self._reduced.mask, self._reduced.area, self._reduced.range
        else:
            grey, mask = binned(image, bins) if isinstance(image, Volume) else (image.grey(), image.mask)
            mask = np.ascontiguousarray(mask)
            padding = padding_in(grey, mask)
            self._valid = mask if padding is None else mask & ~padding
            count, self._range = float(np.count_nonzero(self._valid)), intensity_range(grey, self._valid)
            self._grey = normalize(grey, *self._range)
        self.area: float = count * float(self._from_held.diagonal().prod())
        self.unit = self._range[2]
        self.blank, self.is_redrawn = self.unit == 0, False

    @cached_property
    def pixels(self) -> Grey:
        """The grey values, float32. Those outside `mask` mean nothing. This reads a large image whole."""
        if not self._square or self.is_redrawn:
            return self.sample(identity(self.ndim), self.shape, 1)[0]
        return normalize(self.image.grey(), *self._range) if self._reduced else self._grey

    @cached_property
    def mask(self) -> Mask:
        """True where the image is valid and not padding. This reads a large image whole."""
        if not self._square or self.is_redrawn:
            return self.sample(identity(self.ndim), self.shape, 1)[1] > 127
        if self._reduced is None:
            return self._valid
        padding, mask = self._reduced.padding, np.ascontiguousarray(self.image.mask)
        return mask if padding is None else mask & ~enlarged(padding, self._factor, whole(self.shape))

    @cached_property
    def to_world(self) -> Matrix:
        """From its pixels to the space that its header names."""
        return np.asarray(self.image.frame.affine @ inverted(self.from_image))

    @cached_property
    def ruler(self) -> Ruler:
        """What puts its lengths into words."""
        return Ruler(scale_of(self.to_world[:-1, :-1]) if self.ndim == 3 else None)

    @cached_property
    def outline(self) -> Points:
        """The corners of the valid area's convex hull."""
        hull = self._kernels.hull(self._valid)
        if self._reduced:  # each point is a square of pixels
            corners = hull[:, None] * self._factor + indices((2,) * self.ndim) * (self._factor - 1)
            hull = self._kernels.simplified(corners.reshape(-1, self.ndim), 0).astype(np.float64)
        return self._own(hull)

    @cached_property
    def size(self) -> float:
        """How many pixels across the valid area is."""
        return float(min(self.area ** (1 / self.ndim), _STRIP * (self._kernels.thickness(self.outline) + 1)))

    @cached_property
    def probes(self) -> Points:
        """About 200 points, spread evenly over the valid area."""
        factor, apart = self._factor, min((self.area / _PROBES) ** (1 / self.ndim), self.size / 6)
        strides = np.maximum((apart / factor * self._to_image.diagonal()[:-1]).astype(int), 1)
        some = self._valid[tuple(slice(stride // 2, None, stride) for stride in strides[::-1])]
        places = np.argwhere(some)[:, ::-1] * strides.astype(np.float64) + strides // 2
        return self._own(places * factor + (factor - 1) / 2) if len(places) else self.outline

    @cached_property
    def centre(self) -> Vector:
        """The middle of the valid area."""
        return np.asarray(self.probes.mean(0))

    @cached_property
    def _corners(self) -> Array:
        corners = self._kernels.simplified(self.outline, 0.5 * self._factor)
        return np.vstack([corners.T, np.ones(len(corners))])

    def _own(self, points: Points) -> Points:
        return points if self._square else project(self._from_held, points)

    def covers(self, points: Points) -> Array:
        """Whether each point is on a valid pixel."""
        places = ((points if self._square else project(self._to_image, points)).T[::-1] + 0.5) / self._factor
        inside = np.asarray(((places >= 0) & (places < np.array(self._valid.shape)[:, None])).all(0))
        inside[inside] = self._valid[tuple(places[:, inside].astype(int))]
        return inside

    def bounds(self, matrix: Matrix | None = None) -> tuple[Array, Array]:
        """The least and greatest (x, y) of the valid area, after `matrix` if there is one."""
        if matrix is None:
            return self._extent
        mapped = matrix @ self._corners
        if not is_affine(matrix):
            # A corner past the horizon goes far away, and not to the other side.
            mapped *= np.sign(matrix[-1, :-1] @ self.centre + matrix[-1, -1])
            mapped[-1] = np.maximum(mapped[-1], 1e-3 * mapped[-1].max())
        places = mapped[:-1] / mapped[-1]
        places.sort()
        return places[:, 0], places[:, -1]

    @cached_property
    def _extent(self) -> tuple[Array, Array]:
        low, high = self.bounds(identity(self.ndim))
        low.flags.writeable = high.flags.writeable = False
        return low, high

    @cached_property
    def _pyramid(self) -> Pyramid:
        return Pyramid(self._grey, self._valid, self._to_image)

    def sample(
        self, mapping: Matrix | Array, shape: Shape, stride: float, *, exact: bool = False
    ) -> tuple[Grey, Array]:
        """Sample at the places that a matrix, or an array of points, gives. They are about `stride` apart.

        Returns the pixels, and how valid each is, from 0 to 255. `exact` buys hundredths of a pixel.
        """
        source = self._reduced if self._reduced and not self.is_redrawn else self._pyramid
        return source.sample(mapping, shape, stride, exact=exact)

    def redrawn(self, pixels: Grey, mask: Mask, matrix: Matrix) -> "Picture":
        """A picture of the same area with other grey values, whose samples `matrix` takes to its pixels."""
        other = copy.copy(self)
        for name in "pixels", "mask":
            vars(other).pop(name, None)
        other._pyramid = Pyramid(normalize(pixels, *intensity_range(pixels, mask)), mask, inverted(matrix))
        other._views, other.is_redrawn = {}, True
        return other

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return `make()`, computed once. It must depend on `key` and this image alone."""
        value: T | None = self._views.get(key)
        if value is None:
            if len(self._views) >= _REMEMBERED:
                self._views = {}
            value = self._views[key] = make()
        return value


def _squared(frame: Frame, reference: Frame) -> tuple[Shape, Matrix]:
    """The shape of a grid of square pixels over a frame, centre on centre, and the matrix on to it.

    A frame that does not say what shape its pixels are has the reference's. If that does not, none counts.
    """
    own, theirs = frame.squaring, reference.squaring
    linear = theirs if own is None or theirs is None else own
    if linear is None or (linear == np.eye(frame.ndim)).all():
        return frame.shape, identity(frame.ndim)
    shape = tuple(np.maximum(np.rint(np.abs(linear) @ frame.shape[::-1]), 1).astype(int).tolist()[::-1])
    return shape, translation(*centre_of(shape)) @ homogeneous(linear) @ translation(*-centre_of(frame.shape))


@cache
def _keep_freed_memory() -> None:
    """Free two large blocks, never touched, which saves a fifth of a registration's time on Linux.

    Until glibc has seen one freed, it hands memory back to the system, to be faulted in again by the next
    array. So it keeps the second, which numpy has marked for huge pages, and later arrays are cut from that.
    """
    for _ in range(2):
        np.empty(30 << 20, np.uint8)
