"""What a set of kernels offers, and what follows from that in any dimension."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix, Points, Shape, trailing

LONGEST = 32766
"""The most rows or columns that `cv2.remap` takes."""

UNCHANGED = np.ones(1, np.float32)
DIFFERENCE = np.array([-0.5, 0, 0.5], np.float32)
_BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
_SCHARR = np.array([3, 10, 3], np.float32)
_CHUNK = 2**17  # values in one batch of correlations: what stays in the processor's cache


class Bank(NamedTuple):
    """The spectra of `members` arrays of bands, padded to `shape`, in the form that their kernels like."""

    spectra: Array
    members: int
    shape: Shape

    def products(self, spectra: Array) -> Iterator[Array]:
        """With another array's spectra, summed over the bands, a batch at a time."""
        count = max(_CHUNK // (2 * spectra[0].size), 1)
        for first in range(0, self.spectra.shape[1], count):
            pairs = zip(self.spectra[:, first : first + count], spectra, strict=False)  # a blank has one band
            yield reduce(operator.iadd, (own * other for own, other in pairs))


class Kernels(ABC):
    """Operations on arrays of one dimension. Arrays are indexed [z,] y, x; lists by axis start with x.

    Filters mirror the array at its border, unless `zeros` says that there are zeros beyond it.
    """

    ndim: int

    @abstractmethod
    def resample(self, sources: Sequence[Array], mapping: Matrix | Array, shape: Shape) -> list[Array]:
        """Sample arrays of one shape where a matrix, or an array of points of this shape, says.

        Floats are interpolated linearly, and repeat their edge. Bytes are masks, and are 0 beyond it.
        """

    @abstractmethod
    def filter(self, values: Array, taps: Sequence[Array], *, zeros: bool = False) -> Array:
        """Correlate with one filter along each axis."""

    @abstractmethod
    def pool(self, values: Array, shape: Shape) -> Array:
        """The means over the cells of a coarser grid of this shape."""

    @abstractmethod
    def erode(self, values: Array, reach: int, *, zeros: bool = True) -> Array:
        """The least value within `reach` along every axis."""

    @abstractmethod
    def dilate(self, values: Array, reach: int) -> Array:
        """The greatest value within `reach` along every axis."""

    @abstractmethod
    def hull(self, mask: Mask) -> Points:
        """The corners of a convex shape that holds what is True."""

    @abstractmethod
    def thickness(self, hull: Points) -> float:
        """The shortest side of a box about a hull."""

    def simplified(self, hull: Points, slack: float) -> Points:
        """A hull with fewer corners, within `slack` of this one."""
        return hull

    def box(self, mask: Mask) -> tuple[slice, ...]:
        """The smallest window that holds what is True."""
        axes = range(self.ndim)
        filled = (np.flatnonzero(mask.any(tuple(a for a in axes if a != axis))) for axis in axes)
        return tuple(slice(int(places[0]), int(places[-1]) + 1) for places in filled)

    def inner(self, mask: Mask, reach: int) -> Mask:
        """The mask without its `reach` outermost samples, at the border too."""
        return self.erode(mask.view(np.uint8), reach).view(np.bool_)

    def blur(self, values: Grey, sigma: float, reach: int | None = None) -> Grey:
        """A Gaussian blur, cut off at `reach` samples or else at 2.5 sigma."""
        return self.filter(values, [gaussian(sigma, reach)] * self.ndim)

    def mean(self, values: Grey, side: int, *, zeros: bool = False) -> Grey:
        """The mean of a window about each sample."""
        return self.filter(values, [_even(side)] * self.ndim, zeros=zeros)

    def mean_within(self, values: Grey, side: int) -> Grey:
        """The same with zeros beyond, but quicker, as a window that crosses the border may wrap round.

        That does no harm if such windows are left out, or if the values are zero as far in as they reach.
        """
        return self.mean(values, side, zeros=True)

    def along(self, values: Array, axis: int, taps: Array, across: Array = UNCHANGED) -> Array:
        """Filter with `taps` along one axis, and with `across` along the others."""
        return self.filter(values, [taps if other == axis else across for other in range(self.ndim)])

    def gradients(self, bands: Bands) -> list[Bands]:
        """Each band's central differences, by axis. Those in the outermost samples are not to be used."""
        # One call serves all bands, laid end to end.
        stacked = np.ascontiguousarray(bands, np.float32).reshape(-1, *bands.shape[2:])
        found = [self.along(stacked, axis, DIFFERENCE).reshape(bands.shape) for axis in range(self.ndim)]
        found[-1][:, 0] = found[-1][:, -1] = 0  # they straddle two bands
        return found

    def scharr(self, values: Grey) -> list[Grey]:
        """Derivatives whose direction is true at any angle, in no particular unit."""
        return [self.along(values, axis, 2 * DIFFERENCE, _SCHARR) for axis in range(self.ndim)]

    def halve(self, values: Array, axes: Sequence[bool]) -> Array:
        """Blur and keep every other sample, from the first, along the chosen axes."""
        blurred = self.filter(values, [_BINOMIAL if chosen else UNCHANGED for chosen in axes])
        return np.ascontiguousarray(blurred[tuple(slice(None, None, 1 + chosen) for chosen in axes[::-1])])

    def double(self, values: Grey, shape: Shape) -> Grey:
        """The reverse of `halve` along all axes, for an array that had this shape."""
        spread = np.zeros(shape, np.float32)
        spread[(slice(None, None, 2),) * self.ndim] = values
        return self.filter(spread, [2 * _BINOMIAL] * self.ndim)

    def spectrum(self, values: Array, shape: Shape) -> Array:
        """The real FFT of the last axes, padded to `shape`."""
        # numpy transforms many rows at once only if it need not pad them, and in float32 only with a norm.
        lead, sides = values.shape[: -self.ndim], values.shape[-self.ndim :]
        rows = np.zeros((*values.shape[:-1], shape[-1]), np.float32)
        rows[..., : sides[-1]] = values
        spectrum = np.zeros((*lead, *shape[:-1], shape[-1] // 2 + 1), np.complex64)
        filled = [*map(slice, sides[:-1]), slice(None)]
        np.fft.rfft(rows, norm="ortho", out=trailing(spectrum, *filled))
        for axis in range(-2, -self.ndim - 1, -1):
            filled[axis] = slice(None)
            np.fft.fft(part := trailing(spectrum, *filled), axis=axis, norm="ortho", out=part)
        return spectrum

    def from_spectrum(self, spectrum: Array, shape: Shape) -> Array:
        """The reverse of `spectrum`."""
        return np.fft.irfftn(spectrum, shape, range(-self.ndim, 0), norm="ortho")

    def correlate(self, first: Bands, second: Bands, shape: Shape) -> Array:
        """The sum of the bands' products for every shift of `second`, which wraps around in this shape."""
        products = (self.spectrum(first, shape) * self.spectrum(second, shape).conj()).sum(0)
        return self.from_spectrum(products, shape) * math.sqrt(math.prod(shape))

    def bank(self, values: Array, shape: Shape) -> Bank:
        """Make many arrays, (bands, members, ...), ready for `correlations`."""
        spectra = self.spectrum(values, shape)
        return Bank(np.conj(spectra, out=spectra), values.shape[1], shape)

    def correlations(self, first: Bands, bank: Bank) -> Iterator[Array]:
        """What `correlate` gives with each member of a bank as the second, in order, a batch at a time."""
        for products in bank.products(self.spectrum(first, bank.shape) * math.sqrt(math.prod(bank.shape))):
            yield self.from_spectrum(products, bank.shape)


@lru_cache(256)
def gaussian(sigma: float, reach: int | None = None) -> Array:
    """The taps of a Gaussian filter."""
    if reach is None and sigma**2 <= 0.5 + 1e-9:  # sampled, one this narrow has less variance than is asked
        return np.array([sigma**2 / 2, 1 - sigma**2, sigma**2 / 2], np.float32)
    return cv2.getGaussianKernel(2 * (reach or math.ceil(2.5 * sigma)) + 1, sigma, cv2.CV_32F)


@lru_cache(64)
def _even(side: int) -> Array:
    return np.full(side, 1 / side, np.float32)


def border(zeros: bool) -> int:
    return cv2.BORDER_CONSTANT if zeros else cv2.BORDER_DEFAULT


def reach_of(mapping: Matrix | Array, shape: Shape) -> Array:
    """The least and greatest coordinates that a grid of this shape is mapped to."""
    if mapping.ndim > 2:  # whole rows first, since numpy is slow along a short axis
        rims = np.array([extreme.reduce(mapping) for extreme in (np.fmin, np.fmax)])
        places = np.moveaxis(rims, -1, 0)
    else:
        corners = np.indices((2,) * len(shape)).reshape(len(shape), -1) * np.array(shape[::-1])[:, None]
        mapped = mapping[:, :-1] @ corners + mapping[:, -1:]
        if mapped[-1].min() <= 0 <= mapped[-1].max():  # it crosses the horizon
            return np.outer([-np.inf, np.inf], np.ones(len(shape)))
        places = mapped[:-1] / mapped[-1]
    ends = [[extreme.reduce(axis, None) for axis in places] for extreme in (np.fmin, np.fmax)]
    return np.nan_to_num(np.array(ends, np.float64))


def followed_by(mapping: Matrix | Array, affine: Matrix) -> Matrix | Array:
    """Follow a matrix, or an array of points, by an affine matrix."""
    if mapping.ndim == 2:
        return affine @ mapping
    if np.array_equal(affine, np.eye(len(affine))):
        return mapping
    if mapping.ndim == 3:
        return cv2.transform(mapping, affine[:-1])
    # A volume is sampled with each coordinate in an array of its own.
    planes, affine = np.moveaxis(mapping, -1, 0), affine.astype(mapping.dtype)
    moved = np.empty(planes.shape, planes.dtype)
    for plane, row in zip(moved, affine, strict=False):
        first, *others = np.flatnonzero(row[:-1])
        np.multiply(planes[first], row[first], out=plane)
        plane += row[-1]
        for axis in others:
            plane += row[axis] * planes[axis]
    return np.moveaxis(moved, 0, -1)
