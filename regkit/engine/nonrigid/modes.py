"""Newton's equations for very many control points, solved among the grid's modes of vibration.

There the cost of bending is diagonal, so it serves conjugate gradients as a preconditioner too.
"""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Shape
from regkit.geometry.separable import separably


class Modes:
    """The shapes in which a grid of control points bends. Its edges are free, so a tilt is no bend.

    Attributes:
        waves: For each mode, the square of its wavenumber, in radians for each cell.
    """

    def __init__(self, shape: Shape) -> None:
        waves, self._back = zip(*map(_along_an_axis, shape[::-1]), strict=True)
        self._there = [matrix.T for matrix in self._back]
        self.waves: Array = reduce(np.add.outer, waves[::-1])

    def of(self, field: Array) -> Array:
        """How much of each mode a field holds."""
        return separably(field, self._there)

    def field(self, amounts: Array) -> Array:
        """The reverse."""
        return separably(amounts, self._back)


@lru_cache(64)
def _along_an_axis(count: int) -> tuple[Array, Array]:
    bends = np.diff(np.eye(count), 2, axis=0)
    energies, shapes = np.linalg.eigh(bends.T @ bends)
    energies[:2] = 0
    return np.sqrt(energies).astype(np.float32), shapes.astype(np.float32)


class Hessian(NamedTuple):
    """Minus the Hessian of a score, less the cost of bending.

    Attributes:
        firmness: (ndim, ndim, ...): how the images hold each control point and its neighbours together.
        costs: What each mode costs.
    """

    modes: Modes
    firmness: Array
    costs: Array

    def __matmul__(self, vector: Array) -> Array:
        field = vector.reshape(self.firmness.shape[1:])
        return np.ravel(self._held(field) + self.modes.field(self.costs * self.modes.of(field)))

    def _held(self, field: Array) -> Array:
        return np.asarray(np.einsum("ij...,j...->i...", self.firmness, field))

    def solve(self, gradient: Array, damping: float, boost: float, rounds: int) -> Array:
        """Newton's step, roughly. `damping` adds that share of the firmness, which `boost` divides."""
        modes, usual = self.modes, np.float32(mean_firmness(self.firmness))
        costs = self.costs * np.float32(boost) + np.float32(damping) * usual
        left, ease = modes.of(gradient.reshape(self.firmness.shape[1:])), 1 / (costs + usual)
        step, direction, before = np.zeros_like(left), np.zeros_like(left), np.float32(1)
        for _ in range(rounds):
            eased = left * ease
            if not (now := np.vdot(left, eased)) > 0:
                break
            direction, before = eased + now / before * direction, now
            pushed = modes.of(self._held(modes.field(direction))) + costs * direction
            length = now / np.vdot(direction, pushed)
            step += length * direction
            left -= length * pushed
        return modes.field(step) * np.float32(boost)


def mean_firmness(firmness: Array) -> float:
    """Over all control points and directions. It is never 0."""
    return float(np.trace(firmness).mean()) / len(firmness) + 1e-20
