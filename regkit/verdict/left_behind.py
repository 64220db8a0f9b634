"""Finding a part that a dense bend has left behind: it matches nothing where it is, and clearly elsewhere.

A piece that tore or slid out of reach is missed on the way back too, and lies past any tile's search.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask, Matrix
from regkit.engine.orientation import Orientation, pooled
from regkit.engine.sampling_grid import Pair
from regkit.geometry.matrices import centre_of, indices, inverted, project, rotation, scaling, translation
from regkit.geometry.transform import Transform, linear
from regkit.kernels import kernels_for
from regkit.verdict.likeness import Likeness, local_correlation

_UNMATCHED = 0.5  # of the correlation in the better places
_LEAST = 0.03  # of the overlap: less that is unmatched cannot show where it belongs
_MUCH = 0.08  # the same for a part that has turned, which costs far more to seek
_CLEAR = 8.0  # spreads of chance; the best shift of a part that matches nowhere stays near 5
_NEAR = 2  # samples: a match within this is the bend's own, seen faintly
_WITHIN = 0.5  # of a jump: how far off a place is on average, where the field smooths that jump over
_STARK = 0.8  # correlation in the better places; under it, a part that matches nothing is usual
_TURN = 10  # degrees from one pose of a part to the next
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
    """The part that matches best at one further pose, if there is any that does so beyond chance.

    If the bend has followed a part over a known `jump`, what it leaves unmatched lies within that jump.
    """
    flat, (grid, bent, alike) = getattr(bend, "planar", bend), likeness
    usual, matrix = float(np.percentile(alike[bent.mask], 80)), inverted(bent.matrix)
    gap = _Unmatched(bent.mask & (alike < _UNMATCHED * usual), _UNMATCHED * usual)
    share, found = np.count_nonzero(gap.where) / np.count_nonzero(bent.mask), []
    if share >= _LEAST:
        # A loose field distorts what it cannot match, so the part is sought without the bend too.
        unbent, shape = next(grid.at(flat)), bent.mask.shape
        moves = (linear(bent.matrix) @ flat @ bend.inverse @ linear(matrix)).map_pixels(shape)
        moves = moves - indices(shape).reshape(moves.shape)
        found = [*gap.shifted(bent, 0 * moves), *gap.shifted(unbent, moves)]
        if not found and bend.ndim == 2 and share >= _MUCH and usual > _STARK:
            found = [*gap.turned(unbent)]
    lengths = [(each / grid.rate).astype(np.float32) for each in found if each.any()]
    parts = [LeftBehind(each, matrix, float(np.median(each[each > 0]))) for each in lengths]
    if jump:
        parts.append(LeftBehind(gap.where * np.float32(_WITHIN * jump), matrix, jump))
    return max(parts, key=lambda each: float(each.distances.sum()), default=None)


class _Unmatched(NamedTuple):
    """The samples whose correlation is under a bar. Each search yields how far a part is from its match."""

    where: Mask
    bar: float

    def shifted(self, pair: Pair, undone: Array) -> Iterator[Array]:
        """`undone` is how far the pair's samples lie from where the bend put them."""
        first, second = pair.reference * pair.mask, pair.moving * pair.mask
        shift, significance = _best_shift(first * self.where, second * self.where)
        axes, distances = tuple(range(-len(shift), 0)), np.linalg.norm(undone + shift[::-1], axis=-1)
        there = local_correlation(first, np.roll(second, shift, axes)) > self.bar
        # Both where the part belongs and where it now lies are mapped wrongly.
        part = self.where & (there | np.roll(there, -shift, axes)) & (distances > _NEAR)
        if significance >= _CLEAR and part.any():
            yield part * distances

    def turned(self, pair: Pair) -> Iterator[Array]:
        """For a piece of an image that came loose, or lies face down."""
        first, second = (bands * pair.mask * self.where for bands in (pair.reference, pair.moving))
        one, other = pooled(first, 2), pooled(second, 2)
        poses = list(itertools.product(np.radians(range(0, 360, _TURN)), (1, -1)))[1:]
        best = max(poses, key=lambda pose: _best_shift(one, _posed(other, *pose)[0], near=-1)[1])
        second, back = _posed(second, *best)
        shift, significance = _best_shift(first, second, near=-1)
        if significance >= _CLEAR:
            # The pose is rough, and so is the match.
            there = local_correlation(first, np.roll(second, shift, (1, 2))) > self.bar / 2
            places = indices(there.shape)
            distances = np.linalg.norm(project(back, places - shift[::-1]) - places, axis=1)
            yield (self.where & there) * distances.reshape(there.shape)


def _posed(bands: Bands, radians: float, flip: int) -> tuple[Bands, Matrix]:
    """Edges that are flipped and turned about their middle, and the way back from there."""
    shape, middle = bands.shape[1:], centre_of(bands.shape[1:])
    back = translation(*middle) @ scaling(1, flip) @ rotation(-radians) @ translation(*-middle)
    cosines, sines = kernels_for(2).resample(list(bands), back, shape)
    return Orientation().turn(np.array([cosines, flip * sines]), radians), back


def _best_shift(first: Bands, second: Bands, near: int = _NEAR) -> tuple[Array, float]:
    """That of `second`, along the array's axes, and how far it stands out. None within `near` counts."""
    shape = tuple(cv2.getOptimalDFTSize(side + side // 2) for side in first.shape[1:])
    correlate = kernels_for(len(shape)).correlate
    one, other = (np.square(bands).sum(0, keepdims=True) for bands in (first, second))
    met = correlate(one, other, shape)
    least = _THIN * met.max() + 1e-30
    scores = correlate(first, second, shape) / np.sqrt(np.maximum(met, least))
    spread = np.sqrt(np.square(scores).sum() / (np.clip(met / least, 0, 1).sum() + 1)) + 1e-30
    scores[np.ix_(*[np.arange(-near, near + 1)] * len(shape))] = 0
    best, half = np.unravel_index(scores.argmax(), shape), np.array(shape) // 2
    return (best + half) % shape - half, float(scores[best] / spread)
