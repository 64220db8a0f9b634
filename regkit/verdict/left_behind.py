"""Finding a part that a dense bend has left behind: it matches nothing where it is, and clearly elsewhere.

A piece that tore or slid out of reach is missed on the way back too, and lies past any tile's search.
"""

from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Matrix
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for
from regkit.verdict.overlap import Overlap

# For images, and for volumes.
_RESOLUTION = {2: 128, 3: 32}
_WINDOW = {2: 4.0, 3: 1.5}  # samples of blur over which a place is matched or not
_UNMATCHED = 0.5  # of the correlation in the better places
_LEAST = 0.03  # of the overlap: less that is unmatched cannot show where it belongs
_CLEAR = 8.0  # spreads of chance; the best shift of a part that matches nowhere stays near 5
_NEAR = 2  # samples: a match within this is the bend's own, seen faintly
_THIN = 0.1  # of the most detail that any shift brings together: less matches too easily


class LeftBehind(NamedTuple):
    """How far each sample is from its match, in the reference's pixels, and a matrix to those pixels."""

    distances: Grey
    matrix: Matrix


def left_behind(reference: Picture, moving: Picture, bend: Transform) -> LeftBehind | None:
    """The part that matches best at one further shift, if there is any that does so beyond chance."""
    overlap = Overlap(reference, moving, bend, Orientation(), _RESOLUTION[bend.ndim])
    if overlap.empty:
        return None
    first, second, inside = overlap.first, overlap.second, overlap.mask > 0
    alike = _local_correlation(first, second)
    bar = _UNMATCHED * np.percentile(alike[inside], 80)
    unmatched = inside & (alike < bar)
    if np.count_nonzero(unmatched) < _LEAST * overlap.count:
        return None
    shift, significance = _best_shift(first * unmatched, second * unmatched)
    if significance < _CLEAR:
        return None
    axes = tuple(range(-bend.ndim, 0))
    there = _local_correlation(first, np.roll(second, shift, axes)) > bar
    # Both where the part belongs and where it now lies are mapped wrongly.
    part = unmatched & (there | np.roll(there, -shift, axes))
    distance = np.float32(np.linalg.norm(shift) * overlap.spacing)
    return LeftBehind(part * distance, overlap.to_reference)


def _local_correlation(first: Bands, second: Bands) -> Grey:
    ndim = first.ndim - 1
    shared, one, other = (
        kernels_for(ndim).blur((a * b).sum(0), _WINDOW[ndim])
        for a, b in ((first, second), (first, first), (second, second))
    )
    return np.asarray(shared / (np.sqrt(np.maximum(one * other, 0)) + 1e-12))


def _best_shift(first: Bands, second: Bands) -> tuple[Array, float]:
    """That of `second`, along the array's axes, and how far it stands out from the others."""
    shape = tuple(cv2.getOptimalDFTSize(side + side // 2) for side in first.shape[1:])
    correlate = kernels_for(len(shape)).correlate
    one, other = (np.square(bands).sum(0, keepdims=True) for bands in (first, second))
    met = correlate(one, other, shape)
    least = _THIN * met.max() + 1e-30
    scores = correlate(first, second, shape) / np.sqrt(np.maximum(met, least))
    spread = np.sqrt(np.square(scores).sum() / (np.clip(met / least, 0, 1).sum() + 1)) + 1e-30
    scores[np.ix_(*[np.arange(-_NEAR, _NEAR + 1)] * len(shape))] = 0
    best, half = np.unravel_index(scores.argmax(), shape), np.array(shape) // 2
    return (best + half) % shape - half, float(scores[best] / spread)
