"""Transforms: mappings of points from the moving image to the reference."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Self

import attrs
import cv2
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Matrix, Points, Shape
from regkit.base.errors import InputError
from regkit.geometry import terms
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import centre_of, homogeneous, identity, indices, inverted, project, translation
from regkit.geometry.parameters import AXES


@attrs.frozen(eq=False)
class Transform(ABC):
    """A mapping of (x, y) points from the moving image to the reference.

    x is the column, y is the row, and pixel centres are at integers. Between volumes a point is a voxel's
    (x, y, z). `transform(points)` maps, `transform.inverse` goes back, and `a @ b` applies `b` and then `a`.

    Attributes:
        reference: The grid that points are mapped to, if known.
        moving: The grid that they come from, if known.
    """

    reference: Frame | None = attrs.field(default=None, kw_only=True)
    moving: Frame | None = attrs.field(default=None, kw_only=True)

    @abstractmethod
    def _map(self, points: Points) -> Points:
        """Map a checked (n, 2) array."""

    @property
    @abstractmethod
    def inverse(self) -> "Transform":
        """The mapping from the reference to the moving image."""

    @property
    def ndim(self) -> int:
        """The number of a point's coordinates: 2, or 3 between volumes."""
        return 2

    @property
    def unit(self) -> str:
        """That in which its errors are told: "px", or "mm" between volumes."""
        return "px" if self.ndim == 2 else "mm"

    @property
    def matrix(self) -> Matrix:
        """The matrix from moving (x, y[, z], 1) to reference. A curved transform has none."""
        raise InputError("this transform is curved, so it has no matrix; call it on points instead")

    @property
    def world(self) -> Matrix:
        """The matrix from the moving scene's coordinates to the reference's: LPS millimetres, for volumes."""
        if self.reference is None or self.moving is None:
            raise InputError("this transform does not know its grids, so it has no place in the world")
        return np.asarray(self.reference.affine @ self.matrix @ np.linalg.inv(self.moving.affine))

    def __call__(self, points: ArrayLike) -> Points:
        """Map points of shape (..., 2), or (..., 3) between volumes."""
        array = numbers(points, "points")
        if array.shape[-1:] != (self.ndim,):
            row = ", ".join(AXES[: self.ndim])
            raise InputError(f"points must have shape (n, {self.ndim}), each row ({row}), not {array.shape}")
        return self._map(array.reshape(-1, self.ndim)).reshape(array.shape)

    def map_pixels(self, shape: Shape) -> Array:
        """(height, width, 2): where each pixel of a grid of this shape goes. A bend does this quickly."""
        return self._map_pixels(shape, identity(self.ndim))

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        """The same, for pixels that `matrix` has moved first."""
        points = indices(shape)
        moved = points if (matrix == identity(self.ndim)).all() else project(matrix, points)
        return self._map(moved).reshape(*shape, self.ndim)

    def __matmul__(self, first: "Transform") -> "Transform":
        if not isinstance(first, Transform):
            return NotImplemented
        if self.ndim != first.ndim:
            raise InputError("a transform between images and one between volumes cannot be combined")
        if isinstance(self, Linear) and isinstance(first, Linear):
            return linear(self.matrix @ first.matrix, reference=self.reference, moving=first.moving)
        return Chain((first, self), reference=self.reference, moving=first.moving)

    def between(self, *, reference: Frame | None, moving: Frame | None) -> Self:
        """The same mapping, remembering these grids."""
        return attrs.evolve(self, reference=reference, moving=moving)


def numbers(value: ArrayLike, what: str) -> Array:
    """A float64 copy of what a user gave."""
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers") from error


def _as_matrix(value: ArrayLike) -> Matrix:
    matrix = numbers(value, "a transform's matrix")
    if matrix.shape in ((2, 3), (3, 4)):
        matrix = np.vstack([matrix, identity(len(matrix))[-1]])
    if matrix.shape not in ((3, 3), (4, 4)):
        raise InputError(
            f"a transform's matrix must be 3x3 or 2x3, or 4x4 for volumes, not of shape {matrix.shape}"
        )
    if not 0 < abs(cv2.determinant(matrix)) < math.inf:
        raise InputError("a transform's matrix must be finite and invertible")
    if matrix[-1, -1] not in (0, 1):
        matrix /= matrix[-1, -1]
    return matrix


@attrs.frozen(eq=False)
class Linear(Transform):
    """A transform that is a matrix: 3x3 between images, and 4x4 between volumes."""

    _matrix: Matrix = attrs.field(converter=_as_matrix, factory=lambda: np.eye(3))

    @classmethod
    def from_world(cls, world: ArrayLike, *, reference: Frame, moving: Frame) -> "Linear":
        """The transform between two grids, such as `volume.frame`, whose `world` is this matrix."""
        matrix = _as_matrix(world)
        if not reference.ndim == moving.ndim == len(matrix) - 1:
            raise InputError("a 4x4 matrix goes between two volumes, and a 3x3 one between two images")
        return linear(
            np.linalg.inv(reference.affine) @ matrix @ moving.affine, reference=reference, moving=moving
        )

    def _map(self, points: Points) -> Points:
        return project(self._matrix, points)

    @property
    def ndim(self) -> int:
        return len(self._matrix) - 1

    @property
    def matrix(self) -> Matrix:
        """The matrix, moving (x, y[, z], 1) to reference."""
        return self._matrix.copy()

    @property
    def inverse(self) -> Self:
        return type(self)(np.linalg.inv(self._matrix), reference=self.moving, moving=self.reference)

    @property
    def parameters(self) -> dict[str, float]:
        """The angle, scales, shears, shifts and tilts, in the terms that `limits` uses.

        They are taken about the moving image's centre, and shifts count from centres aligned. If the
        grids are not known, they are taken about (0, 0). Oblong pixels do not distort the angle.

        Between volumes they are those of `world`, about the moving volume's centre, along the LPS axes: a
        rotation vector in degrees, and shifts in millimetres from where the headers put that centre.
        """
        if self.reference is None or self.moving is None:
            return terms.decompose(self._matrix)
        if self.ndim == 3:
            centre = project(self.moving.affine, centre_of(self.moving.shape))
            return terms.decompose(translation(*-centre) @ self.world @ translation(*centre))
        to_centre, from_centre = -centre_of(self.reference.shape), centre_of(self.moving.shape)
        matrix = translation(*to_centre) @ self._matrix @ translation(*from_centre)
        if (squaring := self.reference.squaring) is None:
            return terms.decompose(matrix)
        found = terms.decompose(homogeneous(squaring) @ matrix @ inverted(homogeneous(squaring)))
        return found | {name: value for name, value in terms.decompose(matrix).items() if "shift" in name}


@attrs.frozen(eq=False)
class Planar(Linear):
    """A transform that is a 3x3 matrix: a translation, similarity, affine or homography."""

    def __attrs_post_init__(self) -> None:
        if len(self._matrix) != 3:
            raise InputError(f"a transform's matrix must be 3x3 or 2x3, not of shape {self._matrix.shape}")


def linear(matrix: Matrix, *, reference: Frame | None = None, moving: Frame | None = None) -> Linear:
    """The transform with this matrix: a `Planar` if it is between images."""
    return (Planar if matrix.shape[-1:] == (3,) else Linear)(matrix, reference=reference, moving=moving)


@attrs.frozen(eq=False)
class Chain(Transform):
    """Transforms applied one after another, the first first."""

    steps: tuple[Transform, ...]

    @property
    def ndim(self) -> int:
        return self.steps[0].ndim if self.steps else 2

    def _map(self, points: Points) -> Points:
        for step in self.steps:
            points = step._map(points)
        return points

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        steps = list(self._flat())
        while len(steps) > 1 and isinstance(steps[0], Linear):
            matrix = steps.pop(0).matrix @ matrix
        points = steps[0]._map_pixels(shape, matrix)
        return Chain(tuple(steps[1:]))._map(points.reshape(-1, self.ndim)).reshape(points.shape)

    def _flat(self) -> Iterator[Transform]:
        for step in self.steps:
            yield from step._flat() if isinstance(step, Chain) else [step]

    @property
    def inverse(self) -> "Chain":
        steps = tuple(step.inverse for step in reversed(self.steps))
        return Chain(steps, reference=self.moving, moving=self.reference)
