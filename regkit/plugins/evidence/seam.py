"""How well two tiles from one camera match along their seam."""

import math
from functools import partial
from typing import Self

import attrs
import numpy as np

from regkit.plugin import (
    BandPass,
    Bands,
    Findings,
    Grey,
    Mask,
    Overlap,
    Picture,
    Transform,
)

_RESOLUTIONS = {
    2: (192, 48),
    3: (48, 24),
}  # samples across; the coarser is tried only if the finer says little
_PLAIN = 9.0  # the significance that spares the coarser look
_CLOSEST = 0.99  # correlation; past this, a few samples would seem to say more than they can
_CELL = {2: 16, 3: 8}  # samples along a cell's side
_LIVELY = 0.3  # of the cells' mean energy, that one needs to have an opinion
_ALIKE = 0.6  # of the whole overlap's correlation: a cell with less does not match where it is
_MOSTLY = 0.8  # share of the busier cells that must match, or each is left to look for its own place
_SPARSE = 2.5  # crowding past which there are a few things and no pattern, so the search has kept any rival
_GRAIN = 16.0  # samples that share their noise after the band-pass, erring high
_FLOOR = 0.03  # samples; interpolation is no truer


@attrs.frozen
class _Unfiltered:
    step, margin = 1, 0

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        return image[None]


@attrs.frozen
class Seam:
    """Correlates band-passed grey values, and estimates the error from what they leave unexplained.

    Both images are filtered within their overlap alone, so it can judge one that is only a few pixels wide.
    It is quick, and suits the tiles of a mosaic. It looks for rivals only if the overlap repeats itself.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        found = None
        for resolution in _RESOLUTIONS[reference.ndim]:
            overlap = Overlap(reference, moving, transform, _Unfiltered(), resolution)
            if overlap.empty:
                break
            overlap = overlap.through(BandPass())
            significance = _significance(overlap)
            if found is None or significance > found.significance:
                found = overlap.findings(significance, "details")
                found = attrs.evolve(found, closer=partial(_closer, overlap, found))
            if significance >= _PLAIN:
                break
        return found


def _significance(overlap: Overlap) -> float:
    spread = overlap.spread * math.sqrt(max(overlap.crowding, 1))
    return math.atanh(min(max(overlap.correlation, 0), _CLOSEST)) / spread


def _closer(overlap: Overlap, found: Findings) -> Findings:
    ndim, alike = overlap.mask.ndim, max(overlap.correlation, 1e-3)
    cells = overlap.cells(_CELL[ndim])
    energies = np.sqrt(cells.energies.prod(0))
    usual = energies.sum() / max(len(energies), 1)
    matching = (energies >= _LIVELY * usual) & (cells.correlations >= _ALIKE * alike)
    if overlap.crowding < _SPARSE and overlap.has_a_rival:
        found = attrs.evolve(found, rivals=overlap.rivals)
    if not matching.any():
        return attrs.evolve(found, closer=None)
    # Noise moves the peak by its slope there, over the peak's curvature in the weakest direction.
    curvatures, axes = np.linalg.eigh(cells.tensors.mean(0))
    curvatures = np.maximum(curvatures, 1e-9 * energies.mean())
    variance = (
        2 * max(1 - alike, 0) * _GRAIN * overlap.crowding / overlap.count * energies.mean() / curvatures[0]
    )
    left = np.square(cells.slopes.mean(0) @ axes / curvatures).sum()  # the way to this scale's own peak
    error = overlap.spacing * math.sqrt(variance + left + _FLOOR**2)
    if matching[energies >= min(usual, energies.max())].mean() >= _MOSTLY:
        return attrs.evolve(found, tiles=cells.matches(matching), error=(error, error), closer=None)
    return attrs.evolve(found, tiles=overlap.tiles, error=(error, math.inf), closer=None)
