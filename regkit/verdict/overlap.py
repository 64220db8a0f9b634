"""Two images' bands where they overlap, and what can be read from them."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Points, trailing
from regkit.engine.objective import axis_pairs
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.matrices import inverted, project, translation
from regkit.geometry.transform import Transform, linear
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition
from regkit.verdict.block_matching import BlockMatches, match_blocks

_FEWEST = 64  # samples in the overlap; fewer are no evidence
_ECHO = 0.5  # of the correlation: a second peak this high is worth a closer look
_CELL = 6  # samples along the side of a cell in which firmness is pooled


class Firmness(NamedTuple):
    """How firmly the detail that both images show holds each direction.

    Attributes:
        places: (n, ndim), in the reference.
        tensors: (n, ndim, ndim), the structure tensor that the two share there.
    """

    places: Points
    tensors: Array


class Overlap:
    """Both images' bands on one grid, under one transform. Each part is worked out when it is asked for.

    The bands should have a mean near 0, as edges and details have.

    Attributes:
        spacing: Reference pixels from one sample to the next.
        share: The shared area, as a share of the smaller image's.
        count: The number of shared samples.
        empty: Whether those are too few for any evidence. Then nothing below may be read.
        first, second: The reference's bands and the moving image's, which are zero outside `mask`.
        mask: float32, 1 where both are valid.
        correlation: Of the bands, over the overlap.
    """

    def __init__(
        self,
        reference: Picture,
        moving: Picture,
        transform: Transform,
        decomposition: Decomposition,
        resolution: int | None,
    ) -> None:
        self._transform, self._kernels = transform, kernels_for(reference.ndim)
        grid = SamplingGrid(reference, moving, decomposition, resolution, transform, whole=True)
        pair = next(grid.at(transform), None)
        self.count = 0 if pair is None else int(np.count_nonzero(pair.mask))
        self.spacing, self.share = 1 / grid.rate, grid.overlap(self.count, transform)
        self.empty = self.count < _FEWEST
        if pair is None or self.empty:
            return
        window = self._kernels.box(pair.mask)
        self.mask = pair.mask[window].astype(np.float32)
        self.first, self.second = (trailing(bands, *window) * self.mask for bands in pair[:2])
        self._to_reference = inverted(pair.matrix) @ translation(*(side.start for side in window[::-1]))
        self._norm = math.sqrt(math.prod(float(np.vdot(b, b)) for b in (self.first, self.second))) + 1e-9
        self.correlation = float(np.vdot(self.first, self.second)) / self._norm

    @cached_property
    def shifted(self) -> Array:
        """The correlation at every further shift of the moving image, wrapped around."""
        shape = tuple(cv2.getOptimalDFTSize(side + side // 8) for side in self.mask.shape)
        first, second = (self._kernels.spectrum(bands, shape) for bands in (self.first, self.second))
        products = self._kernels.from_spectrum((first * second.conj()).sum(0), shape)
        return products * (math.sqrt(products.size) / self._norm)

    def secondary_peaks(self, count: int) -> list[Transform]:
        """The transform shifted to where it matches nearly as well, as it does on a repeating pattern."""
        if self.correlation <= 0:
            return []
        centred = np.fft.fftshift(self.shifted)
        summits = (centred == self._kernels.dilate(centred, 2)) & (centred > _ECHO * self.correlation)
        order = np.argsort(-centred[summits], kind="stable")
        shifts = np.argwhere(summits)[order] - np.array(centred.shape) // 2
        shifts = shifts[np.abs(shifts).max(1) > 2][:count, ::-1] * self.spacing
        return [linear(translation(*shift)) @ self._transform for shift in shifts]

    @cached_property
    def firmness(self) -> Firmness:
        """How firmly the bands hold each direction, all over the overlap."""
        kernels, ndim = self._kernels, self.mask.ndim
        first, second = kernels.gradients(self.first), kernels.gradients(self.second)
        inner = kernels.erode(self.mask, 2)
        inner = inner if inner.sum() > 0.2 * self.count else self.mask
        shape = tuple(max(side // _CELL, 1) for side in inner.shape)
        cells = np.nonzero(kernels.pool(inner, shape))
        tensors = np.empty((len(cells[0]), ndim, ndim), np.float32)
        for a, b in axis_pairs(ndim):
            product = first[a] * second[a] if a == b else (first[a] * second[b] + first[b] * second[a]) / 2
            tensors[:, a, b] = tensors[:, b, a] = kernels.pool(product.sum(0) * inner, shape)[cells]
        places = (np.column_stack(cells) + 0.5) * np.divide(inner.shape, shape) - 0.5
        return Firmness(project(self._to_reference, places[:, ::-1]), tensors)

    @cached_property
    def tiles(self) -> BlockMatches:
        """Where each tile would go on its own."""
        return match_blocks(self.first, self.second, self.mask, self._to_reference)
