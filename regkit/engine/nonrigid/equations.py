"""Newton's equations for a grid of control points, from which those for a model's own motions follow.

A control point meets only the 7 x 7 about it, and its weight is a product of one along x and one along y.
So the equations are banded, and come from two matrix products of the per-sample fields.
"""

import itertools
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np
from scipy.sparse import dia_array

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.objective import ScoreDerivatives
from regkit.geometry.spline import ControlGrid, Knots

Banded: TypeAlias = "dia_array[np.float64]"

_NEAR = np.arange(-3, 4)
_GAUSS = np.polynomial.legendre.leggauss(4)  # exact for a product of two cubics


class Equations:
    """Matrices over a grid's shifts, taken as one vector. All have the same diagonals.

    The vector runs along the grid's shorter side first, which keeps the band narrow. That side must have
    eight control points or more.
    """

    def __init__(self, grid: ControlGrid) -> None:
        self.grid = grid
        self._axes = (2, 1, 0) if grid.x.count > grid.y.count else (1, 2, 0)
        self._shape = tuple(grid.shape[axis] for axis in self._axes)
        self._offsets = (2 * self._shape[1] * _NEAR[:, None] + np.arange(-7, 8)).ravel()
        self._weights: dict[bytes, list[tuple[Array, Array]]] = {}

    def vector(self, shifts: Array) -> Vector:
        return shifts.transpose(self._axes).ravel()

    def of(self, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Banded]:
        """The score's gradient, and minus its Hessian, by the shifts in the reference's pixels."""
        slopes, sums = (
            reduce(np.add, part) for part in zip(*(self._sums(*d) for d in derivatives), strict=True)
        )
        return self.vector(slopes), self._banded(sums)

    def _sums(self, fields: Array, matrix: Matrix) -> tuple[Array, Array]:
        if (key := matrix.tobytes()) not in self._weights:
            self._weights[key] = []
            for axis, knots in enumerate((self.grid.x, self.grid.y)):
                places = (np.arange(fields.shape[2 - axis]) - matrix[axis, 2]) / matrix[axis, axis]
                basis = knots.basis(places).astype(np.float32)
                self._weights[key].append((basis, _products(basis)))
        (x, xx), (y, yy) = self._weights[key]
        rate = matrix[0, 0]
        return y.T @ fields[3:] @ x * rate, yy.T @ fields[:3] @ xx * rate**2

    @cached_property
    def mass(self) -> Banded:
        """`v @ mass @ v` is the integral of the field's square."""
        return self._integral({(0, 0): 1})

    @cached_property
    def bending(self) -> Banded:
        """The same for the squares of its second derivatives: a thin plate's energy, which has no unit."""
        return self._integral({(2, 0): 1, (1, 1): 2, (0, 2): 1})

    def sum(self, *terms: tuple[float, Banded]) -> Banded:
        """A weighted sum of matrices. scipy's own would change their format."""
        data = reduce(np.add, (weight * matrix.data for weight, matrix in terms))
        return dia_array((data, self._offsets), shape=terms[0][1].shape)

    def _integral(self, weights: dict[tuple[int, int], float]) -> Banded:
        sums = sum(
            weight * np.outer(_integrals(self.grid.y, along_y), _integrals(self.grid.x, along_x))
            for (along_x, along_y), weight in weights.items()
        )
        return self._banded(np.array([sums, 0 * sums, sums]))

    def _banded(self, sums: Array) -> Banded:
        """From the xx, xy and yy fields, summed over the `_products` along y and x."""
        sums = sums.reshape(3, 4, self.grid.y.count, 4, self.grid.x.count)
        if self._axes[0] == 2:
            sums = sums.transpose(0, 3, 4, 1, 2)
        slow, fast, _ = self._shape
        data = np.zeros((7, 15, slow, fast, 2))
        for a, b in itertools.product(_NEAR.tolist(), repeat=2):
            # Each pair of control points is listed under the first, and belongs in the second one's column.
            i, j = max(a, 0), max(b, 0)
            xx, xy, yy = sums[:, abs(a), : slow - i, abs(b), : fast - j]
            block = data[a + 3, 2 * b + 6 : 2 * b + 9, i:, j:]
            block[0, ..., 0], block[1, ..., 0], block[1, ..., 1], block[2, ..., 1] = xy, xx, yy, xy
        return dia_array((data.reshape(105, -1), self._offsets), shape=(2 * slow * fast,) * 2)


def _products(basis: Array) -> Array:
    """(places, 4 x control points): each one's weight times its own, and those of the next three."""
    count = basis.shape[1]
    products = np.zeros((len(basis), 4, count), basis.dtype)
    for gap in range(4):
        products[:, gap, : count - gap] = basis[:, : count - gap] * basis[:, gap:]
    return products.reshape(len(basis), -1)


def _integrals(knots: Knots, order: int) -> Vector:
    """Those products for a derivative, integrated over the cells."""
    corners, (nodes, weights) = knots.places(1)[:-1], _GAUSS
    places = (corners[:, None] + knots.spacing * (nodes + 1) / 2).ravel()
    return np.asarray(
        np.tile(weights * knots.spacing / 2, len(corners)) @ _products(knots.basis(places, order))
    )
