"""A smooth field that is costly at each point, on a whole grid: interpolated wherever that is good enough."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape
from regkit.geometry.matrices import homogeneous, project, translation

_CLOSE = 0.01  # in the field's unit: a guess that is expected to miss by less is kept
_GAIN = 8  # times less that a cubic misses by on samples half as far apart; in the limit it is 16
_FEW = 4096  # samples, which are all solved for
_SHORT = 16  # samples along a side that is not worth halving


def sampled(solve: Callable[[Points, Points], Points], shape: Shape, matrix: Matrix, detail: float) -> Array:
    """(*shape, ndim): the field at a grid's samples, from coarse to fine.

    Args:
        solve: Gives the field at some points, from guesses at it.
        matrix: From the samples to points.
        detail: The distance between points within which the field can hide nothing.
    """
    return np.moveaxis(_level(solve, shape, matrix, detail)[0], 0, -1)


def _level(
    solve: Callable[[Points, Points], Points], shape: Shape, matrix: Matrix, detail: float
) -> tuple[Array, Array]:
    """The field, and by how much each guess missed or was expected to."""
    strides = np.where(np.array(shape) > _SHORT, 2, 1)
    if math.prod(shape) <= _FEW:
        field, misses = np.zeros((len(shape), *shape), np.float32), np.full(shape, np.inf, np.float32)
    else:
        fewer = tuple(side if side <= _SHORT else (side + 1) // 2 + 3 for side in shape)
        coarser = matrix @ translation(*2 - 2 * strides[::-1]) @ homogeneous(np.diag(strides[::-1]))
        field, misses = _level(solve, fewer, coarser, detail)
        misses /= _GAIN
        for axis in np.flatnonzero(strides > 1).tolist()[::-1]:
            field, misses = _doubled(field, misses, axis, shape[axis])
    where = np.nonzero(misses > _CLOSE)
    guesses = np.stack([each[where] for each in field], 1)
    found = np.nan_to_num(solve(project(matrix, np.stack(where[::-1], 1).astype(float)), guesses))
    np.moveaxis(field, 0, -1)[where], misses[where] = found, np.linalg.norm(found - guesses, axis=1)
    if np.linalg.norm(matrix[:-1, :-1], axis=0)[strides[::-1] > 1].max(initial=0) > detail * matrix[-1, -1]:
        misses[...] = np.inf
    return field, misses


def _doubled(field: Array, misses: Array, axis: int, side: int) -> tuple[Array, Array]:
    """Cubic guesses between the samples along an axis, and the worst miss that bears on each."""
    before, count = (slice(None),) * axis, misses.shape[axis] - 3
    taps = [(*before, slice(at, at + count)) for at in range(4)]
    a, b, c, d = (field[:, *tap] for tap in taps)
    finer = b.repeat(2, axis + 1)
    finer[:, *before, 1::2] = (9 * (b + c) - (a + d)) / 16
    worst = reduce(np.maximum, (misses[tap] for tap in taps)).repeat(2, axis)
    return finer[:, *before, :side], worst[*before, :side]
