"""An image's grid without its pixels."""

import math
from collections.abc import Iterable
from typing import Literal, Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix, Shape
from regkit.base.errors import InputError
from regkit.geometry.matrices import centre_of, identity, project, scale_of, scaling, translation
from regkit.geometry.places import Anatomy, GroundControl, Sky, floats, number

SAME_SIZE = 1e-4
"""Pixel sizes this near are one size, rounded differently."""

_POLAR = 0.1  # the cosine of the latitude past which no one shape suits a raster's pixels


def _shape(value: Iterable[int]) -> Shape:
    sides = tuple(value)
    if len(sides) not in (2, 3) or not all(isinstance(side, int | np.integer) and side > 0 for side in sides):
        raise InputError(
            f"a shape is (height, width) or (depth, height, width), in whole pixels, not {sides}"
        )
    return tuple(map(int, sides))


@attrs.frozen
class PixelSize:
    """How much of the scene one pixel spans. Print resolution is not this.

    Attributes:
        x: Its width.
        y: Its height.
        unit: "mm", or "deg" on the sky.
    """

    x: float = attrs.field(converter=number, validator=attrs.validators.gt(0))
    y: float = attrs.field(converter=number, validator=attrs.validators.gt(0))
    unit: Literal["mm", "deg"] = "mm"

    @classmethod
    def stated(cls, x: float, y: float, unit: Literal["mm", "deg"] = "mm") -> Self | None:
        """The size that a header states, or None if it holds a placeholder such as 0."""
        return cls(x, y, unit) if 0 < x < math.inf and 0 < y < math.inf else None


@attrs.frozen
class Georeference:
    """Where a raster lies on the ground.

    Attributes:
        geotransform: GDAL's six numbers, which count from the outer corner of the first pixel.
        crs: The coordinate system as WKT, if the file names one.
    """

    geotransform: tuple[float, ...] = attrs.field(converter=floats)
    crs: str | None = attrs.field(default=None, repr=False)

    @property
    def matrix(self) -> Matrix:
        """Pixel centres (x, y, 1) to map coordinates."""
        left, a, b, top, c, d = self.geotransform
        return np.array([[a, b, left + (a + b) / 2], [c, d, top + (c + d) / 2], [0.0, 0.0, 1.0]])

    def with_matrix(self, matrix: Matrix) -> Self:
        """The same coordinate system, with pixel centres placed by an affine `matrix`."""
        (a, b, left), (c, d, top), _ = matrix @ translation(-0.5, -0.5)
        return attrs.evolve(self, geotransform=(left, a, b, top, c, d))


@attrs.frozen
class Physical:
    """Where ITK puts an image's pixels: in millimetres, LPS. ITK takes print resolution for spacing.

    Attributes:
        affine: All rows of `matrix` but the last.
    """

    affine: tuple[float, ...] = attrs.field(converter=floats, default=(1.0, 0.0, 0.0, 0.0, 1.0, 0.0))

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        return cls(matrix[: matrix.shape[1] - 1].ravel())

    @classmethod
    def spaced(cls, x: float, y: float) -> Self:
        return cls((x, 0.0, 0.0, 0.0, y, 0.0))

    @property
    def matrix(self) -> Matrix:
        """Pixel centres (x, y[, z], 1) to physical coordinates."""
        ndim = math.isqrt(len(self.affine))
        return np.vstack([np.reshape(self.affine, (ndim, ndim + 1)), identity(ndim)[-1]])


@attrs.frozen
class Frame:
    """What a transform remembers of an image.

    Attributes:
        shape: (height, width), or (depth, height, width) for a volume.
        pixel_size: The size of a pixel in the scene, if the file states it.
        geo: Its georeferencing, if it has any.
        physical: Its place in ITK's space, if that is not the pixel grid itself.
        control: Its ground control points or RPCs, if it has any.
        sky: Its FITS world coordinates, likewise.
        anatomy: Its place in a patient, if it has one. A volume with only a voxel size has just `physical`.
    """

    shape: Shape = attrs.field(converter=_shape)
    pixel_size: PixelSize | None = attrs.field(default=None, kw_only=True)
    geo: Georeference | None = attrs.field(default=None, kw_only=True)
    physical: Physical | None = attrs.field(default=None, kw_only=True)
    control: GroundControl | None = attrs.field(default=None, kw_only=True)
    sky: Sky | None = attrs.field(default=None, kw_only=True)
    anatomy: Anatomy | None = attrs.field(default=None, kw_only=True)

    @property
    def ndim(self) -> int:
        """2 for an image, and 3 for a volume."""
        return len(self.shape)

    @property
    def affine(self) -> Matrix:
        """Indices (x, y[, z], 1) to the scene: map coordinates or millimetres, never print size."""
        if self.ndim == 3:
            place = self.anatomy or self.physical
            return place.matrix if place else identity(3)
        if self.geo:
            return self.geo.matrix
        return scaling(self.pixel_size.x, self.pixel_size.y) if self.pixel_size else identity(2)

    @property
    def spacing(self) -> tuple[float, ...]:
        """How far apart its samples are in the scene, along (x, y[, z])."""
        return floats(np.linalg.norm(self.affine[:-1, :-1], axis=0))

    @property
    def squaring(self) -> Array | None:
        """The linear map that makes its pixels square, or its voxels cubes. None if their shape is not known.

        A pixel keeps its shorter side, so that no detail is lost. A voxel keeps its volume, since thick
        slices would otherwise multiply the work.
        """
        steps = self.affine[:-1, :-1]
        if self.ndim == 3:
            upper = np.linalg.cholesky(steps.T @ steps).T
            squaring = upper / scale_of(upper)
        elif self.geo or self.pixel_size:
            if self.geo and (self.geo.crs or "").startswith("GEOG"):  # degrees of longitude shrink poleward
                latitude = project(self.affine, centre_of(self.shape))[1]
                steps = steps * [[max(math.cos(math.radians(latitude)), _POLAR)], [1]]
            sides = np.hypot(*steps)
            squaring = np.diag(sides / sides.min()) if sides.min() > 0 else np.eye(2)
        else:
            return None
        return np.eye(self.ndim) if np.abs(squaring - np.eye(self.ndim)).max() < SAME_SIZE else squaring

    def regridded(self, shape: Shape, to_old: Matrix) -> "Frame":
        """Another grid over the same scene, whose pixels the affine `to_old` maps to this one's."""
        size = self.pixel_size
        if size:
            x, y = np.hypot(to_old[0, :2] * size.x, to_old[1, :2] * size.y)
            size = PixelSize(x, y, size.unit)
        return Frame(
            shape,
            pixel_size=size,
            geo=self.geo and self.geo.with_matrix(self.geo.matrix @ to_old),
            physical=self.physical and Physical.of(self.physical.matrix @ to_old),
            control=self.control and self.control.regridded(to_old),
            sky=self.sky and self.sky.regridded(to_old),
            anatomy=self.anatomy and self.anatomy.regridded(to_old),
        )
