"""Explaining one image by another of its kind, cell by cell, and what that says about their motion."""

import itertools
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, trailing
from regkit.geometry.matrices import resizing, translation
from regkit.kernels import kernels_for

_UNEVEN = 0.2  # share by which a cell's contrast is expected to differ from the whole image's
_ALIKE = 6  # neighbouring samples that share their noise, about
_FLOOR = 0.4  # more converges sooner, and less gives a bright thing that moves less say
_CLEANEST = 0.01  # of its own variance: no cell is taken to be explained better
_EMPTY = 0.01  # of the mean variance: cells that are quite flat do not set what is typical
_TINY = 1e-12


class CellFit(NamedTuple):
    """The moving bands as a multiple of the reference's, plus a constant, in each cell of a grid.

    Attributes:
        score: Minus half the logarithm of the share of variance that is left, averaged over the samples.
        fields: For each cell, the score's curvatures for each pair of axes and then its slopes along each,
            as the cell's samples are fetched from further along.
        matrix: From the samples to the cells.
        counts: How many samples each cell has.
        seen: Each cell's own correlation.
        due: The correlation that it would have with the whole image's contrast.
    """

    score: float
    fields: Array
    matrix: Matrix
    counts: Array
    seen: Array
    due: Array


class CellRegression:
    """Fits many moving images to one reference, whose share of the work is done once.

    Only the reference's gradients are used, so noise in the moving image does not shorten Newton's steps.

    Args:
        mask: Where the reference is valid.
        side: A cell's side, in samples.
        floor: This share of a typical cell's variance always counts as unexplained.
        robust: Whether what is typical leaves out the few brightest cells.
    """

    def __init__(
        self, reference: Bands, mask: Mask, side: int, *, floor: float = _FLOOR, robust: bool = True
    ) -> None:
        self._floor, self._empty = floor, _EMPTY if robust else 1.0
        ndim, sides = reference.ndim - 1, reference.shape[1:]
        self._side, self._grid = side, tuple(-(-length // side) for length in sides)
        before = [-length % side // 2 for length in sides]
        self._window = tuple(slice(at, at + length) for at, length in zip(before, sides, strict=True))
        self._matrix = resizing(1 / side, ndim=ndim) @ translation(*before[::-1])
        self._pairs = np.array(list(itertools.combinations_with_replacement(range(1, ndim + 1), 2))).T
        # (bands, cells, terms, samples): the values, their gradients, and a constant.
        terms = reference, *kernels_for(ndim).gradients(reference), np.ones_like(reference)
        self._terms = np.stack([self._by_cell(term * mask) for term in terms], axis=2)
        self._products = self._terms @ self._terms.swapaxes(2, 3)

    def _by_cell(self, bands: Array) -> Array:
        """(bands, cells, samples). The cells overhang the array evenly, and hold zeros there."""
        side, grid, ndim = self._side, self._grid, len(self._grid)
        if bands.shape[1:] != (shape := tuple(count * side for count in grid)):
            bands, inner = np.zeros((len(bands), *shape), bands.dtype), bands
            trailing(bands, *self._window)[...] = inner
        split = bands.reshape(len(bands), *itertools.chain.from_iterable((count, side) for count in grid))
        order = 0, *range(1, 2 * ndim, 2), *range(2, 2 * ndim + 1, 2)
        return split.transpose(order).reshape(len(bands), -1, side**ndim)

    def __call__(self, moving: Bands, mask: Mask) -> CellFit:
        """Fit the samples under `mask`, which lies within the reference's."""
        (weights,) = self._by_cell(mask[None].astype(np.float32))
        values, counts = self._by_cell(moving) * weights, np.einsum("cs->c", weights)
        products = self._products.astype(np.float64)
        (cut,) = np.nonzero(counts < self._products[0, :, -1, -1])
        terms = self._terms.take(cut, axis=1)
        products[:, cut] = terms * weights[cut, None] @ terms.swapaxes(2, 3)
        crossed = (self._terms @ values[..., None])[..., 0].astype(np.float64)
        # Each cell's means are taken out, and the bands are summed.
        each, sums, total = 1 / np.maximum(counts, 1), products[..., -1], crossed[..., -1]
        means = sums * each[:, None]
        own = (products - sums[..., None] * means[..., None, :]).sum(0).transpose(1, 2, 0)
        shared = (crossed - total[..., None] * means).sum(0).T
        power = (np.vecdot(values, values) - total * total * each).sum(0)
        return self._fitted(own, shared, np.maximum(power, 0), counts)

    def _fitted(self, own: Array, shared: Array, power: Array, counts: Array) -> CellFit:
        """From sums of products: among the reference's terms, of those with the values, and of these."""
        energy, product, total = np.maximum(own[0, 0], 0), shared[0], max(float(counts.sum()), 1)
        shares = counts / total
        typical = np.exp(
            shares @ np.log(power / np.maximum(counts, 1) + self._empty * power.sum() / total + _TINY)
        )
        floor = self._floor * typical * counts + _CLEANEST * power + _TINY
        whole = power + floor
        usual = max(float(product @ (1 / whole) / (energy @ (1 / whole) + _TINY)), _TINY)
        # A dim cell cannot tell its own contrast, and takes the whole image's.
        noise = np.maximum(whole - product * product / (energy + _TINY), floor)
        doubt = noise * (_ALIKE / (_UNEVEN * usual) ** 2) / np.maximum(counts, 1)
        gain = np.maximum((product + doubt * usual) / (energy + doubt), 0)
        left = np.maximum(whole - gain * (2 * product - gain * energy), floor)
        weight, axes = shares * gain / left, slice(1, -1)
        slopes = (gain * own[0, axes] - shared[axes]) * weight
        fields = np.concatenate([own[tuple(self._pairs)] * (gain * weight), slopes]).astype(np.float32)
        return CellFit(
            float(shares @ np.log(whole / left)) / 2,
            fields.reshape(-1, *self._grid),
            self._matrix,
            counts,
            product / np.sqrt(energy * whole + _TINY),
            usual * np.sqrt(energy / whole),
        )
