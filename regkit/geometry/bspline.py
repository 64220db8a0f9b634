"""Curved transforms: a planar map, and a smooth bend of the reference's plane."""

import attrs
import cv2
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Matrix, Points, Shape
from regkit.base.errors import InputError
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import inverted, lattice
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Linear, Planar, Transform, linear, numbers

_SOLVED = 1e-9  # pixels
_MOST_STEPS = 100  # of Newton's method, halved ones included; about five are usual


def _as_shifts(value: ArrayLike) -> Array:
    return numbers(value, "a bend's shifts")


@attrs.frozen(eq=False)
class BSplineTransform(Transform):
    """A transform that takes the reference's point p back to `planar.inverse(p + bend(p))`.

    That way is the one that warping needs, so it is in closed form. The way forward is solved for.

    Attributes:
        planar: The transform without its bend.
        grid: The bend's control points, in the reference's pixels. Beyond them it stays as at their edge.
        shifts: (2, rows, columns), their shifts along x and y.
    """

    planar: Planar
    grid: ControlGrid
    shifts: Array = attrs.field(converter=_as_shifts, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.shifts.shape != self.grid.shape or not np.isfinite(self.shifts).all():
            raise InputError(f"a bend's shifts must be finite, and of shape {self.grid.shape}")

    @property
    def least_area(self) -> float:
        """The least factor by which the bend changes an area. At 0 or below it folds."""
        return float(self.grid.areas(self.shifts).min())

    @property
    def inverse(self) -> "InverseBSplineTransform":
        return InverseBSplineTransform(self, reference=self.moving, moving=self.reference)

    def _map(self, points: Points) -> Points:
        wanted = self.planar._map(points)
        places = wanted - self.grid.at(self.shifts, wanted)
        misses = places + self.grid.at(self.shifts, places) - wanted
        reach = np.ones((len(points), 1))
        for _ in range(_MOST_STEPS):
            (left,) = np.nonzero(np.hypot(*misses.T) > _SOLVED)
            if not len(left):
                break
            trials = places[left] - reach[left] * self._undone(places[left], misses[left])
            errors = trials + self.grid.at(self.shifts, trials) - wanted[left]
            better = np.hypot(*errors.T) < np.hypot(*misses[left].T)
            places[left[better]], misses[left[better]] = trials[better], errors[better]
            reach[left] = np.where(better[:, None], 1, reach[left] / 2)
        return places

    def _undone(self, places: Points, misses: Points) -> Points:
        """Newton's step: the move at each place that the bend turns into its miss."""
        a, c = (self.grid.at(self.shifts, places, (1, 0)) + np.array([1, 0])).T
        b, d = (self.grid.at(self.shifts, places, (0, 1)) + np.array([0, 1])).T
        x, y = misses.T / np.maximum(a * d - b * c, 1e-6)
        return np.column_stack([d * x - b * y, a * y - c * x])


@attrs.frozen(eq=False)
class InverseBSplineTransform(Transform):
    """The inverse of a `BSplineTransform` transform."""

    curved: BSplineTransform

    @property
    def inverse(self) -> BSplineTransform:
        return self.curved.between(reference=self.moving, moving=self.reference)

    def _map(self, points: Points) -> Points:
        curved = self.curved
        return curved.planar.inverse._map(points + curved.grid.at(curved.shifts, points))

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        if matrix[0, 1] or matrix[1, 0] or matrix[2, 0] or matrix[2, 1]:
            return super()._map_pixels(shape, matrix)
        x, y = (np.arange(shape[1 - axis]) * matrix[axis, axis] + matrix[axis, 2] for axis in (0, 1))
        bent = self.curved.grid.on_lattice(self.curved.shifts, x, y)
        bent[0] += x
        bent[1] += y[:, None]
        return cv2.perspectiveTransform(cv2.merge(list(bent)), self.curved.planar.inverse.matrix)


def linear_part(transform: Transform, shape: Shape) -> Matrix:
    """A transform's matrix without its bend or, for any other mapping, the nearest affine over an image."""
    if isinstance(transform, BSplineTransform):
        transform = transform.planar
    if isinstance(transform, Linear):
        return transform.matrix
    points = lattice(shape, 5)
    return fit_landmarks(points, transform(points))


def rescaled(transform: Transform, reference: Matrix, moving: Matrix) -> Transform:
    """The same mapping, between the coordinates that these matrices take its own to.

    A bend stays one if `reference` only scales and shifts each axis.
    """
    if not isinstance(transform, BSplineTransform):
        return linear(reference) @ transform @ linear(inverted(moving))
    factors, grid = reference.diagonal()[:-1], transform.grid
    knots = (
        Knots(old.first * factor + shift, old.spacing * factor, old.count)
        for old, factor, shift in zip((grid.x, grid.y), factors, reference[:-1, -1], strict=True)
    )
    planar = Planar(reference @ transform.planar.matrix @ inverted(moving))
    return BSplineTransform(planar, ControlGrid(*knots), transform.shifts * factors[:, None, None])
