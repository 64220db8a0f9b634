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
from regkit.geometry.matrices import centre_of, project, translation


@attrs.frozen(eq=False)
class Transform(ABC):
    """A mapping of (x, y) points from the moving image to the reference.

    x is the column, y is the row, and pixel centres are at integers. `transform(points)` maps,
    `transform.inverse` goes back, and `a @ b` applies `b` and then `a`.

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
    def matrix(self) -> Matrix:
        """The 3x3 matrix, moving (x, y, 1) to reference. Only planar transforms have one."""
        raise InputError("this transform is curved, so it has no matrix; call it on points instead")

    def __call__(self, points: ArrayLike) -> Points:
        """Map points of shape (..., 2)."""
        array = numbers(points, "points")
        if array.shape[-1:] != (2,):
            raise InputError(f"points must have shape (n, 2), each row (x, y), not {array.shape}")
        return self._map(array.reshape(-1, 2)).reshape(array.shape)

    def map_pixels(self, shape: Shape) -> Array:
        """(height, width, 2): where each pixel of a grid of this shape goes. A bend does this quickly."""
        return self._map_pixels(shape, np.eye(3))

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        """The same, for pixels that `matrix` has moved first."""
        pixels = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=2).reshape(-1, 2)
        points = pixels.astype(np.float64)
        return self._map(points if (matrix == np.eye(3)).all() else project(matrix, points)).reshape(
            *shape, 2
        )

    def __matmul__(self, first: "Transform") -> "Transform":
        if not isinstance(first, Transform):
            return NotImplemented
        if isinstance(self, Planar) and isinstance(first, Planar):
            return Planar(self.matrix @ first.matrix, reference=self.reference, moving=first.moving)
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
    if matrix.shape == (2, 3):
        matrix = np.vstack([matrix, [0.0, 0.0, 1.0]])
    if matrix.shape != (3, 3):
        raise InputError(f"a transform's matrix must be 3x3 or 2x3, not of shape {matrix.shape}")
    if not 0 < abs(cv2.determinant(matrix)) < math.inf:
        raise InputError("a transform's matrix must be finite and invertible")
    if matrix[2, 2] != 0:
        matrix /= matrix[2, 2]
    return matrix


@attrs.frozen(eq=False)
class Planar(Transform):
    """A transform that is a 3x3 matrix: a translation, similarity, affine or homography."""

    _matrix: Matrix = attrs.field(converter=_as_matrix, factory=lambda: np.eye(3))

    def _map(self, points: Points) -> Points:
        return project(self._matrix, points)

    @property
    def matrix(self) -> Matrix:
        """The 3x3 matrix, moving (x, y, 1) to reference."""
        return self._matrix.copy()

    @property
    def inverse(self) -> "Planar":
        return Planar(np.linalg.inv(self._matrix), reference=self.moving, moving=self.reference)

    @property
    def parameters(self) -> dict[str, float]:
        """The angle, scales, shears, shifts and tilts, in the terms that `limits` uses.

        They are taken about the moving image's centre, and shifts count from centres aligned. If the
        grids are not known, they are taken about (0, 0).
        """
        if self.reference is None or self.moving is None:
            return terms.decompose(self._matrix)
        to_centre, from_centre = -centre_of(self.reference.shape), centre_of(self.moving.shape)
        return terms.decompose(translation(*to_centre) @ self._matrix @ translation(*from_centre))


@attrs.frozen(eq=False)
class Chain(Transform):
    """Transforms applied one after another, the first first."""

    steps: tuple[Transform, ...]

    def _map(self, points: Points) -> Points:
        for step in self.steps:
            points = step._map(points)
        return points

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        steps = list(self._flat())
        while len(steps) > 1 and isinstance(steps[0], Planar):
            matrix = steps.pop(0).matrix @ matrix
        points = steps[0]._map_pixels(shape, matrix)
        return Chain(tuple(steps[1:]))._map(points.reshape(-1, 2)).reshape(points.shape)

    def _flat(self) -> Iterator[Transform]:
        for step in self.steps:
            yield from step._flat() if isinstance(step, Chain) else [step]

    @property
    def inverse(self) -> "Chain":
        steps = tuple(step.inverse for step in reversed(self.steps))
        return Chain(steps, reference=self.moving, moving=self.reference)
