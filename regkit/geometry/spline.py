"""Cubic B-splines on a grid: the one form that every bend takes, whichever model made it."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape, Vector
from regkit.base.errors import InputError
from regkit.geometry.places import number
from regkit.geometry.separable import Band, separably

# The four weights in a cell as polynomials of the place in it, a row for each power, and their derivatives.
_WEIGHTS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_DERIVATIVES = [_WEIGHTS, _WEIGHTS[1:] * [[1], [2], [3]], _WEIGHTS[2:] * [[2], [6]]]
_LOOKS = 4  # places along a cell's side at which a fold is looked for
_MOST_LOOKS = 2**21  # past which a grid gets two along a side
_TAPS_AT_ONCE = 2**17  # they then stay in the processor's cache


@attrs.frozen
class Knots:
    """Evenly spaced control points along one axis. The outermost ones stand for all those beyond."""

    first: float = attrs.field(converter=number)
    spacing: float = attrs.field(converter=number)
    count: int

    def __attrs_post_init__(self) -> None:
        if not (math.isfinite(self.first) and 0 < self.spacing < math.inf and self.count >= 4):
            raise InputError("a spline needs four or more control points a side, a finite distance apart")

    @classmethod
    def over(cls, low: float, high: float, cells: int) -> "Knots":
        """The control points that shape this many cells from `low` to `high`."""
        spacing = (high - low) / cells
        return cls(low - spacing, spacing, cells + 3)

    def places(self, per_cell: int, beyond: int = 0) -> Vector:
        """Even places over the cells, and over `beyond` more at each end. Two more reach all that varies."""
        steps = np.arange((1 - beyond) * per_cell, (self.count - 2 + beyond) * per_cell + 1)
        return self.first + self.spacing / per_cell * steps

    def taps(self, places: Vector, order: int = 0) -> tuple[Array, Array]:
        """The four control points about each place, and their weights in a derivative of this order."""
        cells = np.fmin(np.fmax((places - self.first) / self.spacing, -2), self.count + 1)
        whole = np.floor(cells)
        weights = np.vander(cells - whole, 4 - order, increasing=True) @ _DERIVATIVES[order]
        indices = np.clip(whole.astype(np.intp)[:, None] + np.arange(-1, 3), 0, self.count - 1)
        return indices, weights / self.spacing**order

    def basis(self, places: Vector, order: int = 0) -> Array:
        """(places, control points): the same weights as a matrix."""
        indices, weights = self.taps(places, order)
        indices += self.count * np.arange(len(places))[:, None]
        return np.bincount(indices.ravel(), weights.ravel(), len(places) * self.count).reshape(-1, self.count)


@lru_cache(64)
def even_basis(knots: Knots, first: float, step: float, count: int, dtype: type) -> tuple[slice, Band]:
    """The control points that bear on evenly spaced places, and their part of the `basis`."""
    basis = knots.basis(first + step * np.arange(count))
    (used,) = np.nonzero(basis.any(0))
    part = slice(int(used[0]), int(used[-1]) + 1)
    return part, Band(basis[:, part].astype(dtype))


def cofactors(columns: Sequence[Array]) -> list[Array]:
    """The rows of many matrices' inverses, times their determinants. Each column is (ndim, ...)."""
    if len(columns) == 2:
        (a, c), (b, d) = columns
        return [np.array([d, -b]), np.array([-c, a])]
    return [cross(columns[axis - 2], columns[axis - 1]) for axis in range(3)]


def cross(a: Array, b: Array) -> Array:
    """The cross product along the first axis, at several times numpy's speed."""
    return np.array([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


def determinants(columns: Sequence[Array]) -> Array:
    """Those of many matrices. Each column is (ndim, ...)."""
    if len(columns) == 2:
        (a, c), (b, d) = columns
        return np.asarray(a * d - b * c)
    return np.asarray((columns[0] * cross(columns[1], columns[2])).sum(0))


@attrs.frozen(slots=False)
class ControlGrid:
    """A grid of control points. Their shifts, (ndim, [slices,] rows, columns) with x first, make a field."""

    x: Knots
    y: Knots
    z: Knots | None = None

    @cached_property
    def axes(self) -> tuple[Knots, ...]:
        """x first."""
        return (self.x, self.y, self.z) if self.z else (self.x, self.y)

    @property
    def shape(self) -> Shape:
        """That of the shifts."""
        return len(self.axes), *(knots.count for knots in self.axes[::-1])

    def at(self, shifts: Array, points: Points) -> Points:
        """The field at any points."""
        return np.asarray(self._near(shifts, points, slopes=False)[0].T)

    def with_jacobian(self, shifts: Array, points: Points) -> tuple[Points, list[Array]]:
        """The same, and the columns, each (ndim, n), of the derivative of a point plus the field there."""
        values, *columns = self._near(shifts, points, slopes=True)
        return values.T, plus_identity(columns)

    def _near(self, shifts: Array, points: Points, *, slopes: bool) -> Array:
        """The field, and then its slope along each axis if they are wanted: each is (ndim, n)."""
        ndim, flat = len(self.axes), shifts.reshape(len(shifts), -1)
        found, at_once = np.empty((1 + ndim * slopes, ndim, len(points))), _TAPS_AT_ONCE // 4**ndim
        for start in range(0, len(points), at_once):
            places, near = points[start : start + at_once].T, np.zeros(1, np.intp)
            taps = [knots.taps(along) for knots, along in zip(self.axes, places, strict=True)]
            for knots, (indices, _) in zip(self.axes[::-1], taps[::-1], strict=True):
                near = near[..., None, :] * knots.count + indices.T
            sums = [flat.take(near, axis=1)]
            for knots, along, (_, weights) in zip(self.axes, places, taps, strict=True):
                rises = [_summed(sums[0], knots.taps(along, 1)[1])] if slopes else []
                sums = [*(_summed(each, weights) for each in sums), *rises]
            found[..., start : start + at_once] = sums
        return found

    def on_lattice(self, shifts: Array, shape: Shape, matrix: Matrix) -> Array:
        """(ndim, *shape): the field at a grid's samples, which `matrix` only scales and shifts.

        It is far quicker than `at`.
        """
        parts, bases = self.bases(shape, matrix, shifts.dtype.type)
        return separably(shifts[:, *parts], bases)

    def bases(self, shape: Shape, matrix: Matrix, dtype: type) -> tuple[tuple[slice, ...], list[Band]]:
        """The window of control points that bears on such a grid, and their weights along each axis."""
        found = [
            even_basis(knots, matrix[axis, -1], matrix[axis, axis], shape[-1 - axis], dtype)
            for axis, knots in enumerate(self.axes)
        ]
        return tuple(part for part, _ in found[::-1]), [basis for _, basis in found]

    @cached_property
    def nodes(self) -> Points:
        """The points at which `fit` wants a field's values."""
        places = np.meshgrid(*(knots.places(2) for knots in self.axes[::-1]), indexing="ij")
        return np.stack(places[::-1], axis=-1).reshape(-1, len(self.axes))

    def fit(self, values: Points) -> Array:
        """The shifts whose field is nearest to these values at the `nodes`. It is exact for a cubic."""
        fitters = [_fitter(knots.count) for knots in self.axes]
        return separably(values.T.reshape(len(fitters), *(f.shape[1] for f in fitters[::-1])), fitters)

    def refitted(self, other: "ControlGrid", shifts: Array) -> Array:
        """The shifts whose field is nearest to that of another grid's."""
        pairs = zip(self.axes, other.axes, strict=True)
        changes = [(_fitter(new.count) @ old.basis(new.places(2))).astype(shifts.dtype) for new, old in pairs]
        return shifts if other == self else separably(shifts, changes)

    @cached_property
    def _looks(self) -> list[list[Array]]:
        looks = _LOOKS if math.prod(self.shape) * _LOOKS ** len(self.axes) < _MOST_LOOKS else 2
        return [[k.basis(k.places(looks, beyond=2), order) for order in (0, 1)] for k in self.axes]

    def areas(self, shifts: Array) -> Array:
        """The factor by which the field changes areas or volumes, everywhere. Below 0 it folds."""
        slopes = [
            separably(
                shifts, [Band(looks[at == axis].astype(shifts.dtype)) for at, looks in enumerate(self._looks)]
            )
            for axis in range(len(self.axes))
        ]
        return determinants(plus_identity(slopes))


@lru_cache(32)
def _fitter(count: int) -> Array:
    knots = Knots(0, 1, count)
    basis = knots.basis(knots.places(2))
    return np.linalg.solve(basis.T @ basis, basis.T)


def _summed(values: Array, weights: Array) -> Array:
    return np.asarray(np.einsum("...in,in->...n", values, np.ascontiguousarray(weights.T)))


def plus_identity(slopes: list[Array]) -> list[Array]:
    """Turn a field's slopes, in place, into the columns of its mapping's derivative."""
    for axis, column in enumerate(slopes):
        column[axis] += 1
    return slopes
