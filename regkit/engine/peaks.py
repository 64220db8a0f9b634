"""Cross-correlations that wrap around, and their peaks."""

from functools import lru_cache, reduce

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Points, Shape
from regkit.kernels import kernels_for

_LEAST_SHARE = 0.85  # of each side; making up for more than that would raise the noise of far shifts
_NEAR = 0.03  # of the longest side: shifts this short are about as likely as none


def fft_shape(shape: Shape) -> Shape:
    """The least shape that holds this one, and is quick to transform."""
    return tuple(map(cv2.getOptimalDFTSize, shape))


def correlated(first: Bands, second: Bands) -> Array:
    """The sum of the bands' products for every shift of `second`, as if near ones cost no overlap."""
    shape = fft_shape(first.shape[1:])
    return np.asarray(kernels_for(len(shape)).correlate(first, second, shape) * _make_up(shape))


def from_products(products: Array, shape: Shape) -> Array:
    """The same in no particular unit, from one spectrum times another's conjugate, or from many such."""
    return np.asarray(kernels_for(len(shape)).from_spectrum(products, shape) * _make_up(shape))


@lru_cache(16)
def _make_up(shape: Shape) -> Array:
    """What wraps around matches nothing, which would draw a broad peak towards no shift."""
    shares = (np.maximum(1 - np.abs(along) / along.size, _LEAST_SHARE) for along in shifts_of(shape))
    return np.asarray(1 / reduce(np.multiply, shares), np.float32)


@lru_cache(16)
def shifts_of(shape: Shape) -> tuple[Array, ...]:
    """For each axis of a correlation, the shift that each place stands for. They broadcast to its shape."""
    return np.ix_(*((np.arange(side) + side // 2) % side - side // 2 for side in shape))


@lru_cache(16)
def remoteness(shape: Shape) -> Array:
    """What each shift gives up for being far, as a square of standard deviations: chance has more tries."""
    squares = reduce(np.add, (np.square(along / (_NEAR * max(shape))) for along in shifts_of(shape)))
    return np.asarray(1.5 * len(shape) * np.log1p(squares), np.float32)


def likeliest(maps: Array, cost: Array | float) -> tuple[Points, Array, Array]:
    """Each correlation's likeliest peak: its shift (x, y[, z]), its height, and that in standard deviations.

    `cost` is taken from the square of the last, before the peaks are compared.
    """
    count, shape = len(maps), maps.shape[1:]
    flat, ndim = maps.reshape(count, -1), len(shape)
    variances = np.vecdot(flat, flat)[:, None] / flat.shape[1] + 1e-30
    best = (flat * np.abs(flat) - variances * np.ravel(cost)).argmax(1)
    # (axes, maps), and then for each axis the values before, at and after the peak.
    places, sides = np.array(np.unravel_index(best, shape)), np.array(shape)[:, None]
    around = places[:, None, None] + _steps(ndim)
    before, top, after = flat[np.arange(count), np.ravel_multi_index(tuple(around), shape, "wrap")]
    between = (after - before) / np.maximum(
        2 * (2 * top - before - after), 2 * np.abs(after - before) + 1e-30
    )
    shifts = (places + sides // 2) % sides - sides // 2 + between
    return shifts[::-1].T, top[0], top[0] / np.sqrt(variances[:, 0])


@lru_cache(2)
def _steps(ndim: int) -> Array:
    return np.asarray(np.eye(ndim, dtype=int)[:, None] * np.array([-1, 0, 1])[:, None])[..., None]


def to_summit(values: Array, at: Array) -> Array:
    """From a sample to the summit of the parabola through it, along each axis."""
    offsets = np.zeros(len(at))
    for axis, place in enumerate(at.tolist()):
        if 0 < place < values.shape[axis] - 1:
            before, top, after = values[(*at[:axis], slice(place - 1, place + 2), *at[axis + 1 :])].tolist()
            if (bend := 2 * top - before - after) > 0:
                offsets[axis] = min(max((after - before) / (2 * bend), -0.5), 0.5)
    return offsets
