"""Finding a part that a dense bend has left behind: it matches nothing where it is, and clearly elsewhere.

A piece that tore or slid out of reach is missed on the way back too, and lies past any tile's search.
"""

from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Matrix
from regkit.geometry.matrices import indices, inverted
from regkit.geometry.transform import Transform, linear
from regkit.kernels import kernels_for
from regkit.verdict.likeness import Likeness, local_correlation

_UNMATCHED = 0.5  # of the correlation in the better places
_LEAST = 0.03  # of the overlap: less that is unmatched cannot show where it belongs
_CLEAR = 8.0  # spreads of chance; the best shift of a part that matches nowhere stays near 5
_NEAR = 2  # samples: a match within this is the bend's own, seen faintly
_WITHIN = 0.5  # of a jump: how far off a place is on average, where the field smooths that jump over
_THIN = 0.1  # of the most detail that any shift brings together: less matches too easily


class LeftBehind(NamedTuple):
    """A part that is far from its match. Lengths are in the reference's pixels.

    Attributes:
        distances: How far each sample is from its match.
        matrix: From the samples to the reference's pixels.
        jump: How far the part as a whole is.
    """

    distances: Grey
    matrix: Matrix
    jump: float


def left_behind(likeness: Likeness, bend: Transform, jump: float = 0.0) -> LeftBehind | None:
    """The part that matches best at one further shift, if there is any that does so beyond chance.

    If the bend has followed a part over a known `jump`, what it leaves unmatched lies within that jump.
    """
    ndim, flat = bend.ndim, getattr(bend, "planar", bend)
    grid, bent, alike = likeness
    first, inside, matrix = bent.reference * bent.mask, bent.mask, inverted(bent.matrix)
    bar = _UNMATCHED * np.percentile(alike[inside], 80)
    unmatched, found = inside & (alike < bar), []
    if jump:
        found.append(LeftBehind(unmatched * np.float32(_WITHIN * jump), matrix, jump))
    if np.count_nonzero(unmatched) >= _LEAST * np.count_nonzero(inside):
        # A loose field distorts what it cannot match, so the part is sought without the bend too.
        moves = (linear(bent.matrix) @ flat @ bend.inverse @ linear(matrix)).map_pixels(inside.shape)
        moves = moves - indices(inside.shape).reshape(moves.shape)
        for pair, undone in (bent, 0 * moves), (next(grid.at(flat)), moves):
            second = pair.moving * pair.mask
            shift, significance = _best_shift(first * unmatched, second * unmatched)
            axes, distances = tuple(range(-ndim, 0)), np.linalg.norm(undone + shift[::-1], axis=-1)
            there = local_correlation(first, np.roll(second, shift, axes)) > bar
            # Both where the part belongs and where it now lies are mapped wrongly.
            part = unmatched & (there | np.roll(there, -shift, axes)) & (distances > _NEAR)
            if significance >= _CLEAR and part.any():
                distances = (distances / grid.rate).astype(np.float32)
                found.append(LeftBehind(part * distances, matrix, float(np.median(distances[part]))))
    return max(found, key=lambda each: float(each.distances.sum()), default=None)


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
