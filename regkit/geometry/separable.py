"""Linear maps of arrays that act along one axis at a time."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from regkit.base.arrays import Array

_BLOCK = 12  # along a band's shorter side: fewer multiply fewer zeros, and make more calls


class Band:
    """A matrix that is zero far from its diagonal, held as a few dense blocks."""

    def __init__(self, matrix: Array) -> None:
        self.shape, self._matrix = matrix.shape, matrix
        count = max(min(matrix.shape) // _BLOCK, 1)
        self.blocks: list[tuple[slice, slice, Array]] = []
        for index in range(count):
            rows = slice(len(matrix) * index // count, len(matrix) * (index + 1) // count)
            used = np.flatnonzero(matrix[rows].any(0)).tolist() or [0]
            columns = slice(used[0], used[-1] + 1)
            self.blocks.append((rows, columns, matrix[rows, columns].copy()))

    @cached_property
    def transposed(self) -> "Band":
        return Band(self._matrix.T)


def separably(values: Array, matrices: Sequence[Array | Band]) -> Array:
    """Apply one matrix along each of the last axes, x first."""
    ndim, grows = len(matrices), matrices[0].shape[0] > matrices[0].shape[1]
    for axis in range(ndim) if grows else range(ndim - 1, -1, -1):  # x is the slow one, so it gets the least
        matrix, shape, at = matrices[axis], values.shape, values.ndim - 1 - axis
        blocks = matrix.blocks if isinstance(matrix, Band) else [(slice(None), slice(None), matrix)]
        values = values.reshape(-1, shape[at], math.prod(shape[at + 1 :]))
        kind = np.result_type(values, blocks[0][2])
        result = np.empty((len(values), matrix.shape[0], values.shape[2]), kind)
        for rows, columns, block in blocks:
            if axis:
                np.matmul(block, values[:, columns], out=result[:, rows])
            else:
                np.matmul(values[:, columns, 0], block.T, out=result[:, rows, 0])
        values = result.reshape(*shape[:at], -1, *shape[at + 1 :])
    return values
