"""Shifting many small frames on to each other at once, where no one of them is fit to be the reference."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from regkit.base.arrays import Array, Points, Shape
from regkit.engine.band_pass import BandPass
from regkit.engine.peaks import fft_shape, from_products, likeliest
from regkit.kernels import kernels_for
from regkit.stack.planes import Plane

_CLEAR = 5.0  # standard deviations by which a frame's peak must stand out; noise alone reaches about 4
_LOBE, _LOBES = 8, 1000  # samples in a peak, and the peaks that chance has to choose from for that to hold
_PARTS = 3  # each is moved on to the rest in turn; were all frames moved at once, two would change places
_ROUNDS = 8
_SETTLED, _UNSETTLED = 0.3, 0.1  # samples, and the share of the frames that may still move further
_WEAK = 0.4  # of the usual peak's height: a frame with less has little to add to a mean


def spectra_of(planes: Sequence[Plane]) -> tuple[Array, Shape]:
    """The spectra of the planes' detail, and the shape that they were padded to."""
    bands = np.array(
        [BandPass(even=True).decompose(plane.painted(), plane.mask)[0] * plane.mask for plane in planes]
    )
    shape = fft_shape(bands.shape[1:])
    return kernels_for(len(shape)).spectrum(bands, shape), shape


@lru_cache(8)
def _waves(shape: Shape) -> tuple[Array, ...]:
    """For each axis of a spectrum, x first, radians for each sample."""
    cycles = np.ix_(*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1]))
    return tuple(np.asarray(2 * np.pi * along, np.float32) for along in cycles[::-1])


def waves_of(shape: Shape) -> Array:
    """(ndim, ...): for each wave of a spectrum, its radians for each sample along x, y[, z]."""
    return np.array(np.broadcast_arrays(*_waves(shape)))


def ramps(shifts: Points, shape: Shape, gains: Array | float = 1) -> Array:
    """For each shift, what moves an array by it, and scales it, if its spectrum is multiplied by this."""
    turns = map(np.multiply.outer, shifts.T.astype(np.float32), _waves(shape))
    factors = np.asarray(gains, np.float32).reshape(-1, *[1] * len(shape))
    return np.asarray(reduce(np.multiply, (np.exp(-1j * each) for each in turns), factors))


class Group:
    """Each plane's shift on to the mean of the others.

    Attributes:
        shifts: (n, ndim), in samples. Their median is zero.
        matched: (n,), True where a plane clearly belongs there.
        likeness: (n,), each one's correlation with the others.
        spectra: Those of the planes' detail, as they lie.
        shape: The shape that the spectra stand for.
    """

    def __init__(self, spectra: Array, shape: Shape) -> None:
        self.spectra, self.shape, count = spectra, shape, len(spectra)
        # In a small frame chance has fewer tries, and a true peak is much of the deviation itself.
        clear = _CLEAR * min(math.log(max(math.prod(shape) / _LOBE, 2), _LOBES), 1)
        # One frame gives a start to those that it matches. The rest begin as they lie.
        shifts, clearness = self._on(self.spectra[count // 2], slice(None))
        self.shifts = shifts * (clearness > clear)[:, None]
        moved = self.spectra * ramps(self.shifts, self.shape)
        parts = [slice(first, None, _PARTS) for first in range(min(_PARTS, count))]
        sums = [moved[part].sum(0) for part in parts]
        for _ in range(_ROUNDS):
            before = self.shifts.copy()
            for at, part in enumerate(parts):
                self.shifts[part], clearness[part] = self._on(sum(sums) - sums[at], part)
                moved[part] = self.spectra[part] * ramps(self.shifts[part], self.shape)
                sums[at] = moved[part].sum(0)
            if np.mean(np.abs(self.shifts - before).max(1) > _SETTLED) <= _UNSETTLED:
                break
        self.likeness = _likeness(moved.reshape(count, -1), clearness > clear)
        self.matched = (clearness > clear) & (self.likeness > _WEAK * np.median(self.likeness))
        self.shifts -= np.median(self.shifts[self.matched], axis=0) if self.matched.any() else 0

    def _on(self, target: Array, which: slice) -> tuple[Points, Array]:
        shifts, _, clearness = likeliest(from_products(target * self.spectra[which].conj(), self.shape), 0)
        return shifts, clearness

    @property
    def holds(self) -> bool:
        """Whether most of the planes match."""
        return bool(self.matched.mean() > 0.5)


def _likeness(spectra: Array, counted: Array) -> Array:
    """Each one's correlation with the sum of the `counted` others."""
    others = spectra[counted].sum(0) - spectra * counted[:, None]
    powers = np.vecdot(spectra, spectra).real * np.vecdot(others, others).real
    return np.asarray(np.vecdot(spectra, others).real / (np.sqrt(powers) + 1e-30))
