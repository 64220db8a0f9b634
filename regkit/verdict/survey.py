"""Gathering evidence on one transform: how well the two images' edges match under it."""

import math
from functools import cached_property

import cv2
import numpy as np

from regkit.base.arrays import Array, Points
from regkit.engine.objective import gradients
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import SamplingGrid
from regkit.engine.spectra import spectrum
from regkit.geometry.matrices import project, translation
from regkit.geometry.transform import Planar, Transform
from regkit.verdict.block_matching import BlockMatches, match_tiles, tiled

_RESOLUTION = 128  # samples across; finer tells near misses from hits, coarser forgives parallax
_FEWEST = 64  # samples in the overlap; fewer are no evidence
_BLOCK = 12  # samples along the side of a block whose vote is taken as independent of its neighbours'
_VOTES = 1.3  # puts the blocks' vote on the scale of the correlation's test, for unrelated images
_ECHO = 0.5  # of the correlation: a second peak this high is worth a closer look


class Survey:
    """The evidence on one transform. Each part is gathered when it is first asked for.

    Attributes:
        rate: Samples for each reference pixel.
        overlap: The shared area, as a share of the smaller image's.
        empty: Whether there is too little overlap for any evidence. Then only `significance` may be read.
        correlation: Of the edge directions, over the overlap.
    """

    def __init__(
        self, reference: Picture, moving: Picture, transform: Transform, resolution: int = _RESOLUTION
    ) -> None:
        self.transform = transform
        overlay = SamplingGrid(reference, moving, Orientation(), resolution, transform, whole=True)
        pair = next(overlay.at(transform), None)
        self._count = 0 if pair is None else int(np.count_nonzero(pair.mask))
        self.rate, self.overlap = overlay.rate, overlay.overlap(self._count, transform)
        self.empty, self.correlation = self._count < _FEWEST, 0.0
        if pair is None or self.empty:
            return
        left, top, width, height = cv2.boundingRect(pair.mask.view(np.uint8))
        rows, columns = slice(top, top + height), slice(left, left + width)
        self._mask = pair.mask[rows, columns].astype(np.float32)
        self._first, self._second = (bands[:, rows, columns] * self._mask for bands in pair[:2])
        self._to_reference = np.linalg.inv(pair.matrix) @ translation(left, top)
        self._energies = [(bands * bands).sum(0) for bands in (self._first, self._second)]
        self._norm = math.sqrt(math.prod(float(energy.sum()) for energy in self._energies)) + 1e-9
        self._products = (self._first * self._second).sum(0)
        self.correlation = float(self._products.sum()) / self._norm

    @property
    def size(self) -> float:
        """How many reference pixels across the overlap is."""
        return math.sqrt(self._count) / self.rate

    @property
    def strength(self) -> float:
        """The correlation times the square root of the overlap: what compares two good answers."""
        return max(self.correlation, 0.0) * math.sqrt(self.overlap)

    @cached_property
    def significance(self) -> float:
        """How far the match stands out from chance, in standard deviations.

        It is the mean of two tests. One sets the correlation against its spread over all shifts. The other
        lets blocks vote, so that one well-matched corner cannot carry the answer.
        """
        if self.empty or self.correlation <= 0:
            return 0.0
        spread = math.sqrt(float(self._shifted.var()) * self._shifted.size / self._count) + 1e-9
        # Where both images' edges crowd into the same places, chance is larger than at other shifts.
        first, second = (cv2.blur(energy, (9, 9)) for energy in self._energies)
        crowding = float((first * second).sum()) * self._count / self._norm**2
        contrast = math.atanh(min(self.correlation, 0.995)) / spread / max(crowding, 0.5) ** 0.25
        blocks = tiled(self._products, _BLOCK).sum((2, 3))
        votes = float(blocks.sum()) / (float(np.linalg.norm(blocks)) + 1e-9)
        return float(contrast + _VOTES * votes) / 2

    @cached_property
    def _shifted(self) -> Array:
        """The correlation at every further shift of the moving image, wrapped around."""
        height, width = (cv2.getOptimalDFTSize(side + side // 8) for side in self._mask.shape)
        first, second = (spectrum(bands, (height, width)) for bands in (self._first, self._second))
        products: Array = np.fft.irfft2((first * second.conj()).sum(0), (height, width), norm="ortho")
        return products * (math.sqrt(height * width) / self._norm)

    def echoes(self, count: int) -> list[Transform]:
        """The transform shifted to where it matches nearly as well, as it does on a repeating pattern."""
        if self.correlation <= 0:
            return []
        centred = np.fft.fftshift(self._shifted)
        summits = (centred == cv2.dilate(centred, np.ones((5, 5), np.uint8))) & (
            centred > _ECHO * self.correlation
        )
        shifts = (
            np.argwhere(summits)[np.argsort(-centred[summits], kind="stable")] - np.array(centred.shape) // 2
        )
        shifts = shifts[np.abs(shifts).max(1) > 2][:count, ::-1] / self.rate
        return [Planar(translation(*shift)) @ self.transform for shift in shifts]

    @cached_property
    def stiffness(self) -> tuple[Points, Array]:
        """Places in the reference, and how firmly the edges that both show there hold each direction."""
        (ax, ay), (bx, by) = gradients(self._first), gradients(self._second)
        square = np.ones((5, 5), np.uint8)
        inner = cv2.erode(self._mask, square, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        inner = inner if inner.sum() > 0.2 * self._count else self._mask
        fields = [
            (product[0] + product[1]) * inner for product in (ax * bx, 0.5 * (ax * by + ay * bx), ay * by)
        ]
        height, width = inner.shape
        size = max(width // 6, 1), max(height // 6, 1)
        xx, xy, yy, cover = (cv2.resize(v, size, interpolation=cv2.INTER_AREA) for v in (*fields, inner))
        rows, columns = np.nonzero(cover)
        places = (np.column_stack([columns, rows]) + 0.5) * (width / size[0], height / size[1]) - 0.5
        return project(self._to_reference, places), np.stack([xx, xy, xy, yy], axis=2)[rows, columns].reshape(
            -1, 2, 2
        )

    @cached_property
    def matches(self) -> BlockMatches:
        """Where each tile would go on its own."""
        return match_tiles(self._first, self._second, self._mask, self._to_reference)
