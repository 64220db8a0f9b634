"""How well the two images' edges match."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Findings, Orientation, Overlap, Picture, Transform, block_sums

_RESOLUTION = 128  # samples across; finer tells near misses from hits, coarser forgives parallax
_BLOCK = 12  # samples along the side of a block whose vote is independent of its neighbours'
_VOTES = 1.3  # puts the blocks' vote on the scale of the correlation's test, for unrelated images

# For volumes: the samples across, their step, and the spread of the correlation that any two bodies' outlines
# give, however many samples there are.
_QUICK, _CLOSE = (32, 2, 0.028), (48, 1, 0.012)
_UNSURE = 4.0, 14.0  # significances of the quick look, between which the close one is taken too


@attrs.frozen
class Edges:
    """Compares edge directions over the whole overlap and tile by tile, so it suits any pair of sensors.

    It has little to say about dim, sparse or smooth images.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        if reference.ndim == 3:
            return _in_volumes(reference, moving, transform)
        overlap = Overlap(reference, moving, transform, Orientation(), _RESOLUTION)
        return None if overlap.empty else overlap.findings(_significance(overlap), "edges")


def _in_volumes(reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
    def look(resolution: int, step: int, outlines: float) -> tuple[Overlap, float]:
        overlap = Overlap(reference, moving, transform, Orientation(step), resolution)
        if overlap.empty or overlap.correlation <= 0:
            return overlap, 0.0
        return overlap, math.atanh(min(overlap.correlation, 0.995)) / math.hypot(overlap.spread, outlines)

    overlap, significance = look(*_QUICK)
    if overlap.empty:
        return None
    if _UNSURE[0] < significance < _UNSURE[1] and (close := look(*_CLOSE))[1] > significance:
        return overlap.findings(close[1], "edges", tiled=close[0])
    return overlap.findings(significance, "edges")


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
    blocks = block_sums(overlap.agreement, _BLOCK)
    votes = float(blocks.sum()) / (float(np.linalg.norm(blocks)) + 1e-9)
    return float(contrast + _VOTES * votes) / 2
