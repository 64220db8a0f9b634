"""Newton's equations for a linear map.

To first order such a motion is a polynomial: quadratic in a plane, for perspective, and linear in a volume.
So the equations come from a few moments of the per-sample fields, and no Jacobian is ever stored.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.objective import ScoreDerivatives, axis_pairs
from regkit.geometry.matrices import inverted, scaling, translation

_DEGREES = {2: 2, 3: 1}
_STRIP = 40_000  # samples


class _Tables:
    """Where the moments of the fields go in the equations for the monomials' coefficients along each axis."""

    def __init__(self, ndim: int) -> None:
        degree = _DEGREES[ndim]
        self.powers = np.arange(2 * degree + 1)
        self.means = np.where(self.powers % 2, 0, 1 / (self.powers + 1))  # of each power over [-1, 1]
        monomials = [m for m in itertools.product(range(degree + 1), repeat=ndim) if sum(m) <= degree]
        size, places = len(self.powers) ** ndim, np.array(monomials) @ len(self.powers) ** np.arange(ndim)
        pairs, axes = axis_pairs(ndim), range(ndim)
        self.count = size * (len(pairs) + ndim)
        self.products = places[:, None] + places
        self.hessian = np.block(
            [[self.products + size * pairs.index((min(a, b), max(a, b))) for b in axes] for a in axes]
        )
        self.gradient = np.concatenate([places + size * (len(pairs) + axis) for axis in axes])
        # From the entries of a small change D to the coefficients of its motion: (D p)[:-1] - p (D p)[-1].
        units = np.eye(ndim + 1, ndim, dtype=int)
        coefficients = np.zeros((ndim, len(monomials), ndim + 1, ndim + 1))
        for axis, column in itertools.product(axes, range(ndim + 1)):
            coefficients[axis, monomials.index(tuple(units[column])), axis, column] = 1
            if (monomial := tuple(units[column] + units[axis])) in monomials:
                coefficients[axis, monomials.index(monomial), ndim, column] = -1
        self.coefficients = coefficients.reshape(ndim * len(monomials), -1)


_tables = cache(_Tables)


class Motion:
    """The motion of a box of the reference for a step in each parameter.

    Attributes:
        units: The step in each parameter that moves the box by one sample, root mean square.
        metric: The mean square motion for a step `x` in those units is `x @ metric @ x`.
    """

    def __init__(self, matrix: Matrix, derivatives: Array, box: tuple[Array, Array], rate: float) -> None:
        self._centre, half = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
        self._radius, ndim = float(half.max()), len(half)
        self._tables = tables = _tables(ndim)
        from_box = translation(*self._centre) @ scaling(self._radius, ndim=ndim)
        # Moving the image one way fetches its samples from the other.
        changes = -inverted(from_box) @ derivatives @ (inverted(matrix) @ from_box)
        motion = tables.coefficients @ changes.reshape(-1, matrix.size).T * (self._radius * rate)
        along = tables.means * (half[::-1, None] / self._radius) ** tables.powers
        means = reduce(np.multiply.outer, along).ravel()[tables.products]
        squares = motion.T @ (means @ motion.reshape(ndim, len(means), -1)).reshape(motion.shape)
        self.units: Vector = 1 / np.sqrt(np.maximum(squares.diagonal(), 1e-18))
        self.metric: Array = squares * np.outer(self.units, self.units)
        self._motion = motion * self.units
        self._powers: dict[bytes, list[Array]] = {}

    def equations(self, derivatives: Sequence[ScoreDerivatives]) -> tuple[Vector, Array]:
        """The score's gradient, and minus its Hessian, by the parameters in their units."""
        motion, tables = self._motion, self._tables
        moments = sum((self._moments(*window).ravel() for window in derivatives), np.zeros(tables.count))
        return motion.T @ moments[tables.gradient], motion.T @ moments[tables.hessian] @ motion

    def _moments(self, fields: Array, matrix: Matrix) -> Array:
        if (key := matrix.tobytes()) not in self._powers:
            sides = enumerate(fields.shape[:0:-1])
            self._powers[key] = [self._powers_along(axis, count, matrix) for axis, count in sides]
        x, *middle, slowest = self._powers[key]
        # In strips: BLAS would wake its threads for a larger product, and they spin long after it.
        rows, flat = max(_STRIP // math.prod(fields.shape[2:]), 1), fields.reshape(*fields.shape[:2], -1)
        strips = (slowest[at : at + rows].T @ flat[:, at : at + rows] for at in range(0, len(slowest), rows))
        moments = reduce(np.add, strips).reshape(len(fields), -1, *fields.shape[2:]) @ x
        return np.asarray(middle[0].T @ moments if middle else moments, np.float64)

    def _powers_along(self, axis: int, count: int, matrix: Matrix) -> Array:
        places = (np.arange(count) - matrix[axis, -1]) / matrix[axis, axis]
        scaled = (places - self._centre[axis]) / self._radius
        return np.vander(scaled, len(self._tables.powers), increasing=True).astype(np.float32)
