"""Curved transforms: a linear map, and a smooth bend of the reference's plane or space."""

from typing import cast

import attrs
import cv2
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Matrix, Points, Shape
from regkit.base.errors import InputError
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.matrices import inverted, is_affine, lattice
from regkit.geometry.refinement import sampled
from regkit.geometry.spline import ControlGrid, Knots, cofactors
from regkit.geometry.transform import Linear, Transform, linear, numbers

GRAIN = 2.0**-9
"""Pixels: shifts in single precision are multiples of this, so that they are saved small and exactly."""

_SOLVED = 1e-9  # pixels
_NEARLY = 0.1  # pixels: a last step of Newton's that is shorter leaves about its square
_SEEN = (
    0.6  # cells between samples that still show all of a bend; at 1/2, the usual grids would sit on the edge
)
_UPRIGHT = 1e-5  # shear; a header in single precision leaves less
_MOST_STEPS = 100  # of Newton's method, halved ones included; about five are usual


def _as_shifts(value: ArrayLike) -> Array:
    if isinstance(value, np.ndarray) and value.dtype == np.float32:
        return np.asarray(np.rint(np.ascontiguousarray(value) * np.float32(1 / GRAIN)) * np.float32(GRAIN))
    return numbers(value, "a bend's shifts")


@attrs.frozen(eq=False)
class BSplineTransform(Transform):
    """A transform that takes the reference's point p back to `planar.inverse(p + bend(p))`.

    That way is the one that warping needs, so it is in closed form. The way forward is solved for.

    Attributes:
        planar: The transform without its bend.
        grid: The bend's control points, in the reference's pixels. Beyond them it stays as at their edge.
        shifts: (ndim, [slices,] rows, columns), their shifts along x, y and z.
    """

    planar: Linear
    grid: ControlGrid
    shifts: Array = attrs.field(converter=_as_shifts, repr=False)

    def __attrs_post_init__(self) -> None:
        if self.shifts.shape != self.grid.shape or not np.isfinite(self.shifts).all():
            raise InputError(f"a bend's shifts must be finite, and of shape {self.grid.shape}")
        if self.planar.ndim != len(self.grid.axes) or not (self.ndim == 2 or is_affine(self.planar.matrix)):
            raise InputError("a bend needs a 3x3 matrix for an image, and an affine 4x4 one for a volume")

    @property
    def ndim(self) -> int:
        return self.planar.ndim

    @property
    def least_area(self) -> float:
        """The least factor by which the bend changes an area, or a volume. At 0 or below it folds."""
        return float(self.grid.areas(self.shifts).min())

    @property
    def inverse(self) -> "InverseBSplineTransform":
        return InverseBSplineTransform(self, reference=self.moving, moving=self.reference)

    def _map(self, points: Points) -> Points:
        wanted = self.planar._map(points)
        return self._solved(wanted, wanted - self.grid.at(self.shifts, wanted), _SOLVED)

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        def moves(wanted: Points, guesses: Points) -> Points:
            return self._solved(wanted, wanted + guesses, _NEARLY) - wanted

        places, detail = (
            self.planar._map_pixels(shape, matrix),
            _SEEN * min(k.spacing for k in self.grid.axes),
        )
        places += sampled(moves, shape, self.planar.matrix @ matrix, detail)
        return places

    def _solved(self, wanted: Points, places: Points, within: float) -> Points:
        """The points that the bend takes to `wanted`, by Newton's method from `places`.

        It ends with the first step that is shorter than `within`.
        """
        (misses, steps), reach = self._newton(places, wanted), np.ones((len(places), 1))
        left = np.arange(len(places))
        for _ in range(_MOST_STEPS):
            far = np.linalg.norm(steps[left], axis=1) > within
            last, left = left[~far], left[far]
            places[last] -= steps[last]
            if not len(left):
                break
            trials = places[left] - reach[left] * steps[left]
            errors, further = self._newton(trials, wanted[left])
            better = errors < misses[left]
            moved = left[better]
            places[moved], misses[moved], steps[moved] = trials[better], errors[better], further[better]
            reach[left] = np.where(better[:, None], 1, reach[left] / 2)
        return places

    def _newton(self, places: Points, wanted: Points) -> tuple[Array, Points]:
        """By how much each place misses, and the move there that the bend turns into that miss."""
        bend, columns = self.grid.with_jacobian(self.shifts, places)
        misses, rows = (places + bend - wanted).T, np.array(cofactors(columns))
        steps = (rows * misses).sum(1) / np.maximum((rows[0] * columns[0]).sum(0), 1e-6)
        return np.linalg.norm(misses, axis=0), steps.T


@attrs.frozen(eq=False)
class InverseBSplineTransform(Transform):
    """The inverse of a `BSplineTransform` transform."""

    curved: BSplineTransform

    @property
    def ndim(self) -> int:
        return self.curved.ndim

    @property
    def inverse(self) -> BSplineTransform:
        return self.curved.between(reference=self.moving, moving=self.reference)

    def _map(self, points: Points) -> Points:
        curved = self.curved
        return curved.planar.inverse._map(points + curved.grid.at(curved.shifts, points))

    def _map_pixels(self, shape: Shape, matrix: Matrix) -> Array:
        order = np.abs(matrix[:-1, :-1]).argmax(1)  # the grid's axis that runs along each of the bend's
        if len(set(order)) < self.ndim or not _is_upright(upright := matrix[:, [*order, -1]]):
            return super()._map_pixels(shape, matrix)
        axes = self.ndim - 1 - order[::-1]
        places = self._on_lattice(tuple(shape[axis] for axis in axes), upright)
        return places.transpose(*np.argsort(axes), -1)

    def _on_lattice(self, shape: Shape, matrix: Matrix) -> Array:
        """The same, for a matrix that only scales and shifts each axis."""
        grid, shifts, back = self.curved.grid, self.curved.shifts, inverted(self.curved.planar.matrix)
        flat = is_affine(back)
        if flat:  # it is cheaper to map the control points than the pixels
            back /= back[-1, -1]
            shifts = np.tensordot(back[:-1, :-1].astype(shifts.dtype), shifts, 1)
        places = grid.on_lattice(shifts, shape, matrix)
        *slow, fast = np.indices(shape, sparse=True)
        for place, (a, *others, offset) in zip(places, back @ matrix if flat else matrix, strict=False):
            rows = sum(factor * index for factor, index in zip(others, slow[::-1], strict=True)) + offset
            place += (a * fast).astype(place.dtype) + rows.astype(place.dtype)
        if self.ndim == 3:
            return np.moveaxis(places, 0, -1)
        return cv2.merge(list(places)) if flat else cv2.perspectiveTransform(cv2.merge(list(places)), back)


def _is_upright(matrix: Matrix, slack: float = 1e-12) -> bool:
    """Whether a matrix only scales and shifts each axis."""
    part = np.abs(matrix[:-1, :-1])
    return is_affine(matrix) and bool(part.sum() - part.trace() <= slack * part.trace())


def linear_part(transform: Transform, shape: Shape) -> Matrix:
    """A transform's matrix without its bend or, for any other mapping, the nearest affine over an image."""
    if isinstance(transform, BSplineTransform):
        transform = transform.planar
    if isinstance(transform, Linear):
        return transform.matrix
    points = lattice(shape, 5)
    return fit_landmarks(points, transform(points))


def unbent(transform: Transform, within: float) -> Transform:
    """The transform or, if it bends by under `within` pixels, its linear part: that maps far sooner."""
    slight = isinstance(transform, BSplineTransform) and np.abs(transform.shifts).max() < within
    return cast(BSplineTransform, transform).planar if slight else transform


def rescaled(transform: Transform, reference: Matrix, moving: Matrix) -> Transform:
    """The same mapping, between the coordinates that these matrices take its own to.

    A bend stays one if `reference` only scales and shifts each axis.
    """
    if not isinstance(transform, BSplineTransform) or not _is_upright(reference, _UPRIGHT):
        return linear(reference) @ transform @ linear(inverted(moving))
    factors, grid = reference.diagonal()[:-1], transform.grid
    knots = (
        Knots(old.first * factor + shift, old.spacing * factor, old.count)
        for old, factor, shift in zip(grid.axes, factors, reference[:-1, -1], strict=True)
    )
    planar = linear(reference @ transform.planar.matrix @ inverted(moving))
    return BSplineTransform(
        planar, ControlGrid(*knots), (transform.shifts.T * factors.astype(transform.shifts.dtype)).T
    )
