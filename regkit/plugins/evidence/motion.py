"""Whether a movie's frame lies on its reference, however dim it is."""

import math
from functools import partial
from typing import Self

import attrs
import numpy as np

from regkit.plugin import (
    Array,
    BandPass,
    BlockMatches,
    CellFit,
    CellRegression,
    Findings,
    Linear,
    Overlap,
    Picture,
    Planar,
    Transform,
    kernels_for,
)

# For images, and for volumes.
_RESOLUTIONS = {2: (128, 256, 64), 3: (40, 80, 24)}  # samples across, tried in turn
_TILES = {2: 7, 3: 4}  # across the overlap

_ENOUGH = 9.0  # significance that spares the other resolutions
_CLOSEST = 0.99  # correlation; past this, a few samples would seem to say more than they can
_CROWDED = 0.25  # half of the full charge: a bright thing near where it was is likely to be the same one
_RIVAL = 0.7  # of the answer's correlation: another peak this high calls for a closer look
_LOBE = 3  # samples; a nearer peak is the answer's own
_RIVALS = 3
_FLOOR = 0.02  # of a typical tile's variance; any more would pass for noise
_SOFT = 0.05  # of a tile's firmness, added in every direction, so that an edge does not slide along itself
_ONE_WAY = 0.05  # ratio of the firmness along two directions, below which one of them may be free
_LOST = 0.4  # of the correlation that is due: a tile with less, beyond its noise, does not match
_MOST_LOST = 0.3  # share of the detail
_REACH = 1.5  # samples of misfit, past which a step from each tile says too little
_SHORT = 1.3  # factor by which such steps fall short
_ALIKE = {2: 8.0, 3: 16.0}  # samples of the band that share their noise
_SURE = 2.5  # standard deviations by which a misfit must pass what noise would show
_UNCERTAIN = 2.5  # standard errors


@attrs.frozen
class Motion:
    """Correlates a frame's detail with its reference's, and measures the motion that is left, tile by tile.

    It tells a tile's noise from a misfit, so it trusts frames of a few photons, at a fifth of the cost of
    `edges`. Both images must be from one camera, and the answer near its start: it does not look for turned
    or mirrored rivals, nor for a pattern that is fixed to the camera.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def gather(self, reference: Picture, moving: Picture, transform: Transform) -> Findings | None:
        looks = []
        for resolution in _RESOLUTIONS[reference.ndim]:
            overlap = Overlap(reference, moving, transform, BandPass(even=True), resolution)
            if not overlap.empty:
                looks.append((_significance(overlap), overlap))
                if looks[-1][0] >= _ENOUGH:
                    break
        if not looks:
            return None
        significance, overlap = max(looks, key=lambda look: look[0])
        found = overlap.findings(significance, "details")
        return attrs.evolve(found, closer=partial(_closer, overlap, found, transform))


def _significance(overlap: Overlap) -> float:
    """The correlation over its spread by chance, given where each image's energy lies."""
    if overlap.correlation <= 0:
        return 0.0
    spread = overlap.spread * math.pow(max(overlap.crowding, 1), _CROWDED)
    return math.atanh(min(overlap.correlation, _CLOSEST)) / spread


def _closer(overlap: Overlap, found: Findings, transform: Transform) -> Findings:
    """One step from each tile settles a plain case. Any other gets block matching."""
    mask, shifts = (
        overlap.mask > 0,
        _other_peaks(overlap) if found.significance and overlap.has_a_rival else [],
    )
    side = max(round(overlap.count ** (1 / mask.ndim) / _TILES[mask.ndim]), 4)
    if found.significance and not shifts:
        fit = CellRegression(overlap.first, mask, side, floor=_FLOOR)(overlap.second, mask)
        if plain := _stepped(overlap, fit, side):
            return attrs.evolve(found, tiles=plain[0], error=(plain[1], plain[1]), closer=None)
    rivals = [_shifted(transform, shift * overlap.spacing) for shift in shifts]
    return attrs.evolve(found, tiles=overlap.tiles, firmness=overlap.firmness, rivals=rivals, closer=None)


def _other_peaks(overlap: Overlap) -> list[Array]:
    """The further shifts, in samples, at which the correlation is high too: the nearest few."""
    surface = np.fft.fftshift(overlap.shifted)
    summits = surface == kernels_for(surface.ndim).dilate(surface, _LOBE)
    shifts = np.argwhere(summits & (surface > _RIVAL * overlap.correlation)) - np.array(surface.shape) // 2
    shifts = shifts[np.abs(shifts).max(1, initial=0) > _LOBE]
    return sorted(shifts[:, ::-1], key=lambda shift: shift @ shift)[:_RIVALS]


def _shifted(transform: Transform, shift: Array) -> Transform:
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, -1] = shift
    return (Planar if len(shift) == 2 else Linear)(matrix) @ transform


def _stepped(overlap: Overlap, fit: CellFit, side: int) -> tuple[BlockMatches, float] | None:
    """Where one step takes each tile, and the error that this shows. None if it cannot be told so."""
    ndim, spacing = overlap.mask.ndim, overlap.spacing
    fields = fit.fields.reshape(len(fit.fields), -1).T.astype(np.float64)
    (chosen,) = np.nonzero((fit.counts >= 0.4 * fit.counts.max()) & (fields[:, 0] > 0))
    if len(chosen) <= 2 * ndim:
        return None
    tensors, slopes = fields[chosen][:, _SYMMETRIC[ndim]], fields[chosen, -ndim:]
    firmness, along = np.trace(tensors, 0, 1, 2), np.linalg.eigvalsh(tensors.sum(0))
    seen, due = fit.seen[chosen], np.minimum(fit.due[chosen], 1)
    agree = seen > _LOST * due - 2 * overlap.spread * math.sqrt(len(chosen)) * (1 - due)
    if along[0] < _ONE_WAY * along[-1] or due[~agree] @ due[~agree] > _MOST_LOST * (due @ due):
        return None
    tensors += _SOFT / ndim * firmness[:, None, None] * np.eye(ndim)
    offsets = np.linalg.solve(tensors, slopes[..., None])[..., 0]
    # A slope has this variance by chance, for each unit of its curvature.
    noise = _ALIKE[ndim] / overlap.count
    # What the steps would gain, beyond what noise would, gives their mean square. A misfit lowers a tile's
    # firmness, so each counts by what is due of it.
    weights = due * due / (due @ due) * ndim / (firmness + _SOFT * firmness.mean())
    excess = weights @ (np.vecdot(offsets, slopes) - ndim * noise)
    misfit = math.sqrt(max(excess - _SURE * noise * math.sqrt(2 * ndim * (weights @ weights)), 0))
    # Noise hides far less of a misfit that is affine.
    cells = np.array([*np.unravel_index(chosen, fit.fields.shape[1:])[::-1], np.ones(len(chosen))])
    normal = np.einsum("an,bn,nij->aibj", cells, cells, tensors).reshape(ndim * len(cells), -1)
    pull = (cells @ slopes).ravel()
    gain = pull @ np.linalg.lstsq(normal, pull)[0] - noise * (len(pull) + _SURE * math.sqrt(2 * len(pull)))
    misfit = _SHORT * max(misfit, math.sqrt(max(gain, 0) / along.mean()))
    if misfit > _REACH:
        return None
    error = (misfit + _UNCERTAIN * math.sqrt(noise * (1 / along).sum())) * spacing
    centres = (overlap.to_reference @ np.linalg.solve(fit.matrix, cells))[:-1].T
    # Each is shortened by its share of noise, or a dim frame's tiles would point anywhere.
    offsets *= (misfit**2 / (misfit**2 + ndim**2 * noise / firmness))[:, None] * spacing
    precisions = tensors * (ndim / spacing**2 / firmness)[:, None, None]
    return BlockMatches(centres, offsets, seen, precisions, agree, side * spacing, spacing), error


_SYMMETRIC: dict[int, Array] = {2: np.array([[0, 1], [1, 2]]), 3: np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])}
