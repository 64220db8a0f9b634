"""Cubic B-splines on a grid: the one form that every bend takes, whichever model made it."""

import math
from functools import cached_property

import attrs
import numpy as np

from regkit.base.arrays import Array, Points, Vector
from regkit.base.errors import InputError

# The four weights in a cell as polynomials of the place in it, a row for each power, and their derivatives.
_WEIGHTS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_DERIVATIVES = [np.polynomial.polynomial.polyder(_WEIGHTS, order) for order in range(3)]
_LOOKS = 4  # places along a cell's side at which a fold is looked for
_AT_ONCE = 16_384  # points; their control points then stay in the processor's cache


@attrs.frozen
class Knots:
    """Evenly spaced control points along one axis. The outermost ones stand for all those beyond."""

    first: float = attrs.field(converter=float)
    spacing: float = attrs.field(converter=float)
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


@attrs.frozen(slots=False)
class ControlGrid:
    """A grid of control points. Their shifts, (2, rows, columns) with x first, make a smooth field."""

    x: Knots
    y: Knots

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the shifts."""
        return 2, self.y.count, self.x.count

    def at(self, shifts: Array, points: Points, orders: tuple[int, int] = (0, 0)) -> Points:
        """The field at any points, or its derivative of these orders along x and y."""
        packed, values = (shifts[0] + 1j * shifts[1]).ravel(), np.empty(len(points), complex)
        for start in range(0, len(points), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            columns, across = self.x.taps(points[part, 0], orders[0])
            rows, down = self.y.taps(points[part, 1], orders[1])
            near = packed[rows[:, :, None] * self.x.count + columns[:, None]]
            values[part] = np.einsum("ni,ni->n", np.einsum("nij,nj->ni", near, across), down)
        return values.view(np.float64).reshape(-1, 2)

    def on_lattice(self, shifts: Array, x: Vector, y: Vector) -> Array:
        """(2, len(y), len(x)): the field where these columns and rows cross. It is far quicker than `at`."""
        field: Array = self.y.basis(y) @ shifts @ self.x.basis(x).T
        return field

    @cached_property
    def nodes(self) -> Points:
        """The points at which `fit` wants a field's values."""
        return np.stack(np.meshgrid(self.x.places(2), self.y.places(2)), axis=2).reshape(-1, 2)

    @cached_property
    def _fitters(self) -> list[Array]:
        return [np.linalg.pinv(knots.basis(knots.places(2))) for knots in (self.x, self.y)]

    def fit(self, values: Points) -> Array:
        """The shifts whose field is nearest to these values at the `nodes`. It is exact for a cubic."""
        across, down = self._fitters
        shifts: Array = down @ values.T.reshape(2, down.shape[1], -1) @ across.T
        return shifts

    @cached_property
    def _looks(self) -> list[list[Array]]:
        return [[k.basis(k.places(_LOOKS, beyond=2), order) for order in (0, 1)] for k in (self.x, self.y)]

    def areas(self, shifts: Array) -> Array:
        """The factor by which the field changes areas, all over the plane. It folds where that is below 0."""
        (x, dx), (y, dy) = self._looks
        along_x, along_y = y @ shifts @ dx.T, dy @ shifts @ x.T
        areas: Array = (1 + along_x[0]) * (1 + along_y[1]) - along_x[1] * along_y[0]
        return areas

    def shaping(self, where: Array) -> Array:
        """(rows, columns): True for the control points that bear on the marked ones of the `areas`."""
        (x, _), (y, _) = self._looks
        return np.asarray(y.T @ where @ x > 0)
