"""How a planar model's parameters move the samples, and Newton's equations for them.

To first order any planar motion is a quadratic in x and y. So the equations come from a few moments of
the per-sample fields, and no Jacobian is ever stored.
"""

from collections.abc import Sequence

import numpy as np

from regkit.base.arrays import Array, Matrix, Vector
from regkit.engine.objective import ScoreDerivatives
from regkit.geometry.matrices import inverted

# The powers of x and y in the monomials 1, x, y, xx, xy, yy.
_X, _Y = np.array([0, 1, 0, 2, 1, 0]), np.array([0, 0, 1, 0, 1, 2])
_PRODUCTS = 5 * (_Y[:, None] + _Y) + _X[:, None] + _X
_HESSIAN = np.block([[_PRODUCTS, _PRODUCTS + 25], [_PRODUCTS + 25, _PRODUCTS + 50]])
_GRADIENT = np.concatenate([5 * _Y + _X + 75, 5 * _Y + _X + 100])
_STRIP = 40_000  # samples
_POWERS = np.arange(5)
_MEANS = np.where(_POWERS % 2, 0, 1 / (_POWERS + 1))  # of each power over [-1, 1]

# From the entries of a small change D to the monomials' coefficients in its motion: (D p)[:2] - p (D p)[2].
_COEFFICIENTS = np.zeros((12, 9))
_COEFFICIENTS[[1, 2, 0, 7, 8, 6], [0, 1, 2, 3, 4, 5]] = 1
_COEFFICIENTS[[3, 4, 1, 10, 11, 8], [6, 7, 8, 6, 7, 8]] = -1


class Motion:
    """The motion of a box of the reference for a step in each parameter.

    Attributes:
        units: The step in each parameter that moves the box by one sample, root mean square.
        metric: The mean square motion for a step `x` in those units is `x @ metric @ x`.
    """

    def __init__(self, matrix: Matrix, derivatives: Array, box: tuple[Array, Array], rate: float) -> None:
        self._centre, half = (box[0] + box[1]) / 2, (box[1] - box[0]) / 2
        self._radius = float(half.max())
        x, y = self._centre
        from_box = np.array([[self._radius, 0, x], [0, self._radius, y], [0, 0, 1]])
        # Moving the image one way fetches its samples from the other.
        changes = -inverted(from_box) @ derivatives @ (inverted(matrix) @ from_box)
        motion = _COEFFICIENTS @ changes.reshape(-1, 9).T * (self._radius * rate)
        along_x, along_y = _MEANS * (half[:, None] / self._radius) ** _POWERS
        means = np.outer(along_y, along_x).ravel()[_PRODUCTS]
        squares = motion[:6].T @ means @ motion[:6] + motion[6:].T @ means @ motion[6:]
        self.units: Vector = 1 / np.sqrt(np.maximum(squares.diagonal(), 1e-18))
        self.metric: Array = squares * np.outer(self.units, self.units)
        self._motion = motion * self.units
        self._powers: dict[bytes, tuple[Array, Array]] = {}

    def equations(self, forces: Sequence[ScoreDerivatives]) -> tuple[Vector, Array]:
        """The score's gradient, and minus its Hessian, by the parameters in their units."""
        moments = np.zeros(125)
        for fields, matrix in forces:
            if (key := matrix.tobytes()) not in self._powers:
                self._powers[key] = (
                    self._powers_along(0, fields.shape[2], matrix),
                    self._powers_along(1, fields.shape[1], matrix),
                )
            x, y = self._powers[key]
            # In strips: BLAS would wake its threads for a larger product, and they spin long after it.
            rows = max(_STRIP // len(x), 1)
            for top in range(0, len(y), rows):
                moments += ((y[top : top + rows].T @ fields[:, top : top + rows]) @ x).ravel()
        return self._motion.T @ moments[_GRADIENT], self._motion.T @ moments[_HESSIAN] @ self._motion

    def _powers_along(self, axis: int, count: int, matrix: Matrix) -> Array:
        places = (np.arange(count) - matrix[axis, 2]) / matrix[axis, axis]
        return np.vander((places - self._centre[axis]) / self._radius, 5, increasing=True).astype(np.float32)
