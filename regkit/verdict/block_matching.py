"""Block matching: letting each small part of the overlap look for its own best place."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regkit.base.arrays import Array, Bands, Grey, Matrix, Points, trailing
from regkit.engine.peaks import fft_shape
from regkit.geometry.matrices import project
from regkit.kernels import kernels_for

# For images, and for volumes.
_TILES = {2: 56, 3: 100}  # about this many; more are each less sure
_SIDES = {2: (8, 18), 3: (5, 8)}  # samples along a tile's side, least and most
_WINDOW = {2: 32, 3: 16}  # samples along the side of the window that a tile is sought in
_REACH = 8  # samples that a tile may move each way, if the window allows
_AGREE = 1.5  # samples, across the edges that a tile holds


class BlockMatches(NamedTuple):
    """Where each tile of the overlap matches best. Lengths are in the reference's pixels.

    Attributes:
        centres: (n, ndim).
        offsets: (n, ndim), from the tile to the place in the warped moving image that matches it best.
        heights: (n,), the correlation there.
        precisions: (n, ndim, ndim), the inverse of each offset's covariance, up to one common factor. Along
            a straight edge it is near 0. Its diagonal's mean is 1 / `spacing` squared.
        agree: (n,), True where no offset matches much better than none.
        side: A tile's side.
        spacing: From one of the samples that were matched to the next.
    """

    centres: Points
    offsets: Points
    heights: Array
    precisions: Array
    agree: Array
    side: float
    spacing: float

    @property
    def breadth(self) -> float:
        """The share of the tiles' extent that the agreeing ones spread over, weighted by their match."""
        if np.count_nonzero(self.agree) <= self.centres.shape[1] + 1:
            return 0.0
        agreeing, every = (
            np.linalg.det(np.cov(self.centres.T, aweights=weights, ddof=0))
            for weights in (self.agree * self.heights**2, None)
        )
        return float(np.sqrt(abs(agreeing / every))) if every > 1e-9 else 1.0  # tiles in a row have no extent

    @property
    def outwards(self) -> Array:
        """The tiles' numbers, from the middle of the overlap to its rim."""
        places = self.centres - self.centres.mean(0)
        return np.argsort((places @ np.linalg.pinv(places.T @ places) * places).sum(1), kind="stable")


def match_blocks(
    first: Bands, second: Bands, mask: Grey, slopes: list[Grey], to_reference: Matrix
) -> BlockMatches:
    """Match tiles of `first` in `second`. Both are zero where `mask` is.

    `slopes` holds, for each axis, each sample's part in the slope of their product at no offset.
    """
    ndim, kernels, spacing = mask.ndim, kernels_for(mask.ndim), float(to_reference[0, 0])
    last, each = tuple(range(-ndim, 0)), (..., *[None] * ndim)
    side = int(np.clip((mask.sum() / _TILES[ndim]) ** (1 / ndim), *_SIDES[ndim]))
    reach = min((_WINDOW[ndim] - side) // 2, _REACH)
    cover = block_sums(mask, side) / side**ndim
    energies = [block_sums(np.square(bands).sum(0), side) for bands in (first, second)]
    # A tile with no edges in either image has no opinion.
    least = [max(0.15 * energy.mean(), _floor(energy[cover > 0.9])) for energy in energies]
    lively = (energies[0] >= least[0]) & (energies[1] >= least[1])
    chosen = np.nonzero(lively & (cover >= min(0.5, 0.7 * cover.max())))
    corners, span = tuple(index * side for index in chosen), 2 * reach + 1

    def cut(values: Array, length: int) -> Array:
        return trailing(sliding_window_view(values, (length,) * ndim, last), *corners, *[slice(None)] * ndim)

    padded = _padded(second, ndim, side, reach)
    tiles, windows = cut(_padded(first, ndim, side, 0), side), cut(padded, side + 2 * reach)
    shape = fft_shape(windows.shape[-ndim:])
    products = (kernels.spectrum(windows, shape) * kernels.spectrum(tiles, shape).conj()).sum(0)
    maps = trailing(kernels.from_spectrum(products, shape), *[slice(span)] * ndim) * shape[0] ** (ndim / 2)
    power = kernels.mean(np.square(padded).sum(0), side)[(slice(side // 2, None),) * ndim] * side**ndim
    norms = np.sqrt(
        energies[0][chosen][each] * (np.maximum(cut(power, span), 0) + 0.05 * energies[1].mean()) + 1e-12
    )
    maps /= norms
    rises = np.array([block_sums(slope, side)[chosen] for slope in slopes]) / trailing(norms, *[reach] * ndim)
    slack = np.array([-length % side // 2 for length in mask.shape])
    centres = project(to_reference, (np.column_stack(corners) - slack)[:, ::-1] + (side - 1) / 2)
    # Along a straight edge all offsets match alike, and the least is the one to report.
    away = np.linalg.norm(np.indices((span,) * ndim, np.float32) - reach, axis=0)
    places, heights, sharpness = _summits(maps, maps * (1 - 0.01 * away), rises.T)
    here = maps[:, away <= _AGREE].max(1, initial=0)
    agree = (here >= 0.95 * heights) & (heights > 0)
    precisions = ndim * sharpness / spacing**2
    return BlockMatches(
        centres, (places - reach) * spacing, heights, precisions, agree, side * spacing, spacing
    )


def _floor(energies: Array) -> float:
    """A little above the energy of a tile of noise, if most tiles hold only that. Otherwise 0."""
    if len(energies) < 8:
        return 0.0
    low, usual, high = np.sort(energies)[[len(energies) // 10, len(energies) // 2, -3]]
    return float(1.4 * usual) if usual < 1.4 * low and high > 2 * usual else 0.0


def _padded(values: Array, ndim: int, side: int, reach: int) -> Array:
    """Pad the last axes evenly to whole tiles, and by `reach` beyond."""
    sides = values.shape[-ndim:]
    padded = np.zeros((*values.shape[:-ndim], *(n + -n % side + 2 * reach for n in sides)), np.float32)
    starts = (-n % side // 2 + reach for n in sides)
    trailing(padded, *(slice(start, start + n) for start, n in zip(starts, sides, strict=True)))[...] = values
    return padded


def block_sums(values: Grey, side: int) -> Array:
    """The sum over each block of this side. The blocks overhang the array evenly."""
    sums = _padded(values, values.ndim, side, 0)
    for axis in range(values.ndim):
        sums = sums.reshape(*sums.shape[:axis], -1, side, *sums.shape[axis + 1 :]).sum(axis + 1)
    return sums


def _summits(maps: Array, preferred: Array, rises: Points) -> tuple[Points, Array, Array]:
    """The summit of each map where `preferred` is highest: its place between samples, height and shape.

    `rises` are the slopes in the maps' middles.
    """
    count, ndim = len(maps), maps.ndim - 1
    inner = trailing(preferred, *[slice(1, -1)] * ndim)
    best = np.unravel_index(inner.reshape(count, np.prod(inner.shape[1:])).argmax(1), inner.shape[1:])
    places, steps = np.array(best) + 1, np.eye(ndim, dtype=int)[::-1, :, None]

    def at(step: Array | int) -> Array:
        return np.asarray(maps[(np.arange(count), *(places + step))], np.float64)

    top, bend = at(0), np.empty((count, ndim, ndim))
    slope = np.stack([at(step) - at(-step) for step in steps], axis=1) / 2
    slope = np.where((places == maps.shape[1] // 2).all(0)[:, None], rises, slope)
    for axis, step in enumerate(steps):
        bend[:, axis, axis] = np.maximum(2 * top - at(step) - at(-step), 0) + 1e-3
    for (i, a), (j, b) in itertools.combinations(enumerate(steps), 2):
        most = 0.95 / (ndim - 1) * np.sqrt(bend[:, i, i] * bend[:, j, j])  # which keeps it positive
        bend[:, i, j] = bend[:, j, i] = np.clip(
            (at(a - b) + at(b - a) - at(a + b) - at(-a - b)) / 4, -most, most
        )
    between = np.clip(np.linalg.solve(bend, slope[..., None])[..., 0], -1, 1)
    return places[::-1].T + between, top, bend / np.trace(bend, 0, 1, 2)[:, None, None]
