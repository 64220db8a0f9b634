"""How well the two images' edges match."""

import math
from functools import partial
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Findings, Orientation, Overlap, Picture, Transform, block_sums, kernels_for

# For images, and for volumes.
_RESOLUTION = {2: 128, 3: 40}  # samples across; finer tells near misses from hits, coarser forgives parallax
_BLOCK = {2: 12, 3: 6}  # samples along the side of a block whose vote is independent of its neighbours'
_VOTES = 1.3  # puts the blocks' vote on the scale of the correlation's test, for unrelated images
_PEAKS = 8  # other shifts that are put forward as rivals, at most


@attrs.frozen
class Edges:
    """Compares edge directions over the whole overlap and tile by tile, so it suits any pair of sensors.

    It has little to say about smooth images, such as PET.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        overlap = Overlap(reference, moving, transform, Orientation(), _RESOLUTION[reference.ndim])
        if overlap.empty:
            return None
        first = Findings(
            significance=_significance(overlap),
            correlation=overlap.correlation,
            overlap=overlap.share,
            spacing=overlap.spacing,
        )
        return attrs.evolve(first, closer=partial(_in_detail, first, overlap))


def _in_detail(first: Findings, overlap: Overlap) -> Findings:
    rivals = overlap.secondary_peaks(_PEAKS)
    return attrs.evolve(first, tiles=overlap.tiles, firmness=overlap.firmness, rivals=rivals)


def _significance(overlap: Overlap) -> float:
    """The mean of two tests.

    One sets the correlation against its spread over all shifts. The other lets blocks vote, so that one
    well-matched corner cannot carry the answer.
    """
    if overlap.correlation <= 0:
        return 0.0
    ndim = overlap.mask.ndim
    spread = math.sqrt(float(overlap.shifted.var()) * overlap.shifted.size / overlap.count) + 1e-9
    # Where both images' edges crowd into the same places, chance is larger than at other shifts.
    energies = [np.square(bands).sum(0) for bands in (overlap.first, overlap.second)]
    first, second = (kernels_for(ndim).mean(energy, 9) / (energy.sum() + 1e-9) for energy in energies)
    crowding = float(np.vdot(first, second)) * overlap.count
    contrast = math.atanh(min(overlap.correlation, 0.995)) / spread / max(crowding, 0.5) ** 0.25
    blocks = block_sums((overlap.first * overlap.second).sum(0), _BLOCK[ndim])
    votes = float(blocks.sum()) / (float(np.linalg.norm(blocks)) + 1e-9)
    return float(contrast + _VOTES * votes) / 2
