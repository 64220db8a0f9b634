"""Letting each small part of the overlap look for its own best place."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regkit.base.arrays import Array, Bands, Grey, Matrix, Points
from regkit.engine.spectra import spectrum
from regkit.geometry.matrices import project

_TILES = 56  # about this many; more are each less sure
_SIDES = 8, 18  # samples along a tile's side, least and most
_WINDOW = 32  # samples along the side of the window that a tile is sought in
_REACH = 8  # samples that a tile may move each way, if the window allows
_AGREE = 1.5  # samples, across the edges that a tile holds


class BlockMatches(NamedTuple):
    """Where each tile matches best. Lengths are in samples.

    Attributes:
        centres: (n, 2), in the reference's pixels.
        offsets: (n, 2), from the tile to the place in the warped moving image that matches it best.
        heights: (n,), the correlation there.
        sharpness: (n, 2, 2), how fast that falls in each direction, with a trace of 1.
        agree: (n,), True where no offset matches much better than none.
        side: A tile's side.
    """

    centres: Points
    offsets: Points
    heights: Array
    sharpness: Array
    agree: Array
    side: int


def match_tiles(first: Bands, second: Bands, mask: Grey, to_reference: Matrix) -> BlockMatches:
    """Match tiles of `first` in `second`. Both are zero where `mask` is."""
    side = int(np.clip(math.sqrt(mask.sum() / _TILES), *_SIDES))
    reach = min((_WINDOW - side) // 2, _REACH)
    tiles, cover = tiled(first, side), tiled(mask, side).mean((-2, -1))
    energies = [
        tiled(bands[0] * bands[0] + bands[1] * bands[1], side).sum((2, 3)) for bands in (first, second)
    ]
    # A tile with no edges in either image has no opinion.
    lively = (energies[0] >= 0.15 * energies[0].mean()) & (energies[1] >= 0.15 * energies[1].mean())
    rows, columns = np.nonzero(lively & (cover >= min(0.5, 0.7 * cover.max())))
    tiles, energy = tiles[:, rows, columns], energies[0][rows, columns]
    padded, span, shape = _padded(second, side, reach), 2 * reach + 1, (_WINDOW, _WINDOW)
    windows = sliding_window_view(padded, (side + 2 * reach,) * 2, axis=(1, 2))[
        :, rows * side, columns * side
    ]
    products = (spectrum(windows, shape) * spectrum(tiles, shape).conj()).sum(0)
    maps = np.fft.irfft2(products, shape, norm="ortho")[:, :span, :span] * _WINDOW
    power = cv2.boxFilter((padded * padded).sum(0), -1, (side, side), anchor=(0, 0), normalize=False)
    others = sliding_window_view(power, (span, span))[rows * side, columns * side]
    maps /= np.sqrt(energy[:, None, None] * (np.maximum(others, 0) + 0.05 * energies[1].mean()) + 1e-12)
    corner = -np.array([_slack(length, side) // 2 for length in mask.shape[::-1]])
    centres = project(to_reference, corner + np.column_stack([columns, rows]) * side + (side - 1) / 2)
    # Along a straight edge all offsets match alike, and the least is the one to report.
    away = np.hypot(*(np.indices((span, span), np.float32) - reach))
    places, heights, sharpness = _summits(maps, maps * (1 - 0.01 * away))
    near = maps[:, away <= _AGREE].max(1, initial=0)
    return BlockMatches(
        centres, places - reach, heights, sharpness, (near >= 0.95 * heights) & (heights > 0), side
    )


def _slack(length: int, side: int) -> int:
    return -length % side


def _padded(values: Array, side: int, reach: int) -> Array:
    """Pad the last two axes evenly to whole tiles, and by `reach` beyond."""
    height, width = values.shape[-2:]
    rows, columns = _slack(height, side), _slack(width, side)
    padded = np.zeros(
        (*values.shape[:-2], height + rows + 2 * reach, width + columns + 2 * reach), np.float32
    )
    top, left = rows // 2 + reach, columns // 2 + reach
    padded[..., top : top + height, left : left + width] = values
    return padded


def tiled(values: Array, side: int) -> Array:
    """(..., height, width) as (..., rows, columns, side, side)."""
    padded = _padded(values, side, 0)
    height, width = padded.shape[-2:]
    return padded.reshape(*values.shape[:-2], height // side, side, width // side, side).swapaxes(-3, -2)


def _summits(maps: Array, preferred: Array) -> tuple[Points, Array, Array]:
    """The summit of each map where `preferred` is highest: its place between samples, height and shape."""
    count, span, _ = maps.shape
    rows, columns = np.divmod(preferred[:, 1:-1, 1:-1].reshape(count, (span - 2) ** 2).argmax(1), span - 2)
    around = sliding_window_view(maps, (3, 3), axis=(1, 2))[np.arange(count), rows, columns].astype(
        np.float64
    )
    top = around[:, 1, 1]
    slope = np.stack([around[:, 1, 2] - around[:, 1, 0], around[:, 2, 1] - around[:, 0, 1]], axis=1) / 2
    xx = np.maximum(2 * top - around[:, 1, 2] - around[:, 1, 0], 0) + 1e-3
    yy = np.maximum(2 * top - around[:, 2, 1] - around[:, 0, 1], 0) + 1e-3
    xy = (around[:, 0, 2] + around[:, 2, 0] - around[:, 0, 0] - around[:, 2, 2]) / 4
    xy = np.clip(xy, -0.95 * np.sqrt(xx * yy), 0.95 * np.sqrt(xx * yy))
    bend = np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)
    between = np.clip(np.linalg.solve(bend, slope[..., None])[..., 0], -1, 1)
    return np.column_stack([columns, rows]) + 1 + between, top, bend / (xx + yy)[:, None, None]
