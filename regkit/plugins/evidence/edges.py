"""How well the two images' edges match."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Findings, Orientation, Overlap, Picture, Transform, block_sums

# For images, and for volumes.
_RESOLUTION = {2: 128, 3: 32}  # samples across; finer tells near misses from hits, coarser forgives parallax
_BLOCK = {2: 12, 3: 6}  # samples along the side of a block whose vote is independent of its neighbours'
_VOTES = 1.3  # puts the blocks' vote on the scale of the correlation's test, for unrelated images


@attrs.frozen
class Edges:
    """Compares edge directions over the whole overlap and tile by tile, so it suits any pair of sensors.

    It has little to say about dim, sparse or smooth images.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        overlap = Overlap(reference, moving, transform, Orientation(), _RESOLUTION[reference.ndim])
        return None if overlap.empty else overlap.findings(_significance(overlap), "edges")


def _significance(overlap: Overlap) -> float:
    """The mean of two tests.

    One sets the correlation against its spread over all shifts. The other lets blocks vote, so that one
    well-matched corner cannot carry the answer.
    """
    if overlap.correlation <= 0:
        return 0.0
    contrast = (
        math.atanh(min(overlap.correlation, 0.995)) / overlap.spread / max(overlap.crowding, 0.5) ** 0.25
    )
    blocks = block_sums(overlap.agreement, _BLOCK[overlap.mask.ndim])
    votes = float(blocks.sum()) / (float(np.linalg.norm(blocks)) + 1e-9)
    return float(contrast + _VOTES * votes) / 2
