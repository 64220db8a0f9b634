"""Gathering evidence on one transform: how the images' edges match, as a whole and tile by tile."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regkit.arrays import Array, Bands, Points
from regkit.edges import Orientation
from regkit.engine.candidate import shared_points
from regkit.engine.objective import gradients
from regkit.engine.overlay import Overlay
from regkit.engine.picture import Picture
from regkit.engine.turned import spectrum
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform

_RESOLUTION = 128  # samples across; finer tells near misses from hits, coarser forgives parallax
_TILES = 64  # about this many; more are each less sure
_SIDES = 10, 18  # samples along a tile's side, least and most
_WINDOW = 32  # samples along the side of the window that a tile is sought in


class Matches(NamedTuple):
    """Where each tile matches best. Lengths are in samples.

    Attributes:
        centres: (n, 2), in the reference's pixels.
        offsets: (n, 2), from the tile to the place in the warped moving image that matches it best.
        heights: (n,), the correlation there.
        sharpness: (n, 2, 2), how fast that falls in each direction, with a trace of 1.
        surprise: (n,), minus the logarithm of the share of all offsets that match as well as none does.
        side: A tile's side.
    """

    centres: Points
    offsets: Points
    heights: Array
    sharpness: Array
    surprise: Array
    side: int


class Survey:
    """The evidence on one transform. Each part is gathered when it is first asked for.

    Attributes:
        rate: Samples for each reference pixel.
        count: Samples in the overlap.
        overlap: Their share of the smaller image.
        correlation: Of the edge directions, over the overlap.
    """

    def __init__(self, reference: Picture, moving: Picture, transform: Transform) -> None:
        self.transform, self._pictures = transform, (reference, moving)
        overlay = Overlay(reference, moving, Orientation(), _RESOLUTION, transform)
        pair = next(overlay.at(transform), None)
        self.rate = overlay.rate
        self.count = 0 if pair is None else int(np.count_nonzero(pair.mask))
        self.overlap = overlay.overlap(self.count, transform)
        self.correlation = 0.0
        if pair is None or not self.count:
            return
        left, top, width, height = cv2.boundingRect(pair.mask.view(np.uint8))
        box = np.s_[..., top : top + height, left : left + width]
        self._mask = pair.mask[box].astype(np.float32)
        self._first, self._second = (_centred(bands[box], self._mask) for bands in pair[:2])
        self._to_reference = np.linalg.inv(pair.matrix) @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        self._powers = [float(np.vdot(bands, bands)) + 1e-9 for bands in (self._first, self._second)]
        self.correlation = float(np.vdot(self._first, self._second)) / math.sqrt(math.prod(self._powers))

    @property
    def strength(self) -> float:
        """The correlation times the square root of the overlap: what ranks answers that differ widely."""
        return self.correlation * math.sqrt(self.overlap)

    @cached_property
    def points(self) -> Points:
        """Points that spread over the overlap, in the reference."""
        return self.transform(shared_points(*self._pictures, self.transform)[0])

    @cached_property
    def shifted(self) -> Array:
        """The correlation at every further shift of the moving image, wrapped around. [0, 0] is no shift."""
        shape = tuple(cv2.getOptimalDFTSize(side + side // 8) for side in self._mask.shape)
        first, second = spectrum(self._first, shape), spectrum(self._second, shape)
        products: Array = np.fft.irfft2((first * second.conj()).sum(0), shape, norm="forward")
        return products / math.sqrt(math.prod(self._powers))

    @cached_property
    def stiffness(self) -> tuple[Points, Array]:
        """Places in the reference, and how firmly the edges that both images show there hold each direction."""
        (ax, ay), (bx, by) = gradients(self._first), gradients(self._second)
        inner = cv2.erode(
            self._mask, np.ones((5, 5), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
        )
        fields = [(ax * bx).sum(0), (ax * by + ay * bx).sum(0) / 2, (ay * by).sum(0)]
        height, width = inner.shape
        size = max(width // 3, 1), max(height // 3, 1)
        xx, xy, yy = (
            cv2.resize(field * inner, size, interpolation=cv2.INTER_AREA).ravel() for field in fields
        )
        rows, columns = np.indices(size[::-1]).reshape(2, -1)
        places = (np.column_stack([columns, rows]) + 0.5) * (width / size[0], height / size[1]) - 0.5
        return project(self._to_reference, places), np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)

    @cached_property
    def matches(self) -> Matches:
        """Let each tile look for its own best place."""
        side = int(np.clip(math.sqrt(self.count / _TILES), *_SIDES))
        reach = min((_WINDOW - side) // 2, 8)
        first, mask = (_tiled(values, side) for values in (self._first, self._mask))
        rows, columns = np.nonzero(mask.mean((-2, -1)) > min(0.5, 0.8 * mask.mean((-2, -1)).max()))
        tiles = first[:, rows, columns]
        energy = (tiles * tiles).sum((0, 2, 3))
        lively = energy >= 0.1 * energy.mean()  # a tile with no edges has no opinion
        rows, columns, tiles, energy = rows[lively], columns[lively], tiles[:, lively], energy[lively]
        tiles = tiles - tiles.mean((2, 3), keepdims=True)
        padded = _padded(self._second, side, reach)
        windows = sliding_window_view(padded, (side + 2 * reach,) * 2, axis=(1, 2))[
            :, rows * side, columns * side
        ]
        shape, span = (_WINDOW, _WINDOW), 2 * reach + 1
        spectra = spectrum(windows, shape) * spectrum(tiles, shape).conj()
        maps = np.fft.irfft2(spectra.sum(0), shape, norm="ortho")[:, :span, :span] * _WINDOW
        sums = [
            cv2.boxFilter(v, -1, (side, side), anchor=(0, 0), normalize=False)
            for v in (*padded, (padded * padded).sum(0))
        ]
        other = np.maximum(sums[2] - (sums[0] ** 2 + sums[1] ** 2) / side**2, 0)
        others = sliding_window_view(other, (span, span))[rows * side, columns * side]
        maps /= np.sqrt(
            (tiles * tiles).sum((0, 2, 3))[:, None, None] * (others + 0.05 * energy.mean()) + 1e-12
        )
        corner = -np.array([_slack(length, side) // 2 for length in self._mask.shape[::-1]])
        centres = corner + np.column_stack([columns, rows]) * side + (side - 1) / 2
        offsets, heights, sharpness = _summits(maps)
        near = maps[:, reach - 1 : reach + 2, reach - 1 : reach + 2].max((1, 2))
        surprise = -np.log((maps >= near[:, None, None]).mean((1, 2)))
        return Matches(
            project(self._to_reference, centres), offsets - reach, heights, sharpness, surprise, side
        )


def _centred(bands: Bands, weight: Array) -> Bands:
    inside = bands * weight
    centred: Bands = inside - inside.sum((1, 2), keepdims=True) / weight.sum() * weight
    return centred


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


def _tiled(values: Array, side: int) -> Array:
    """(..., height, width) as (..., rows, columns, side, side)."""
    padded = _padded(values, side, 0)
    height, width = padded.shape[-2:]
    return padded.reshape(*values.shape[:-2], height // side, side, width // side, side).swapaxes(-3, -2)


def _summits(maps: Array) -> tuple[Points, Array, Array]:
    """Each map's highest point between samples, its height, and its shape."""
    count, span, _ = maps.shape
    rows, columns = np.divmod(maps[:, 1:-1, 1:-1].reshape(count, (span - 2) ** 2).argmax(1), span - 2)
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
