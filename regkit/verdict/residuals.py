"""What the tiles' own offsets say is left to correct, and which family of motions explains them."""

from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Points
from regkit.geometry.families import Family, standardized
from regkit.geometry.fitting import fit_robustly, squares
from regkit.verdict.block_matching import BlockMatches

_SCALES = 4.0, 2.0, 1.2, 1.2  # samples; a tile this far from the fit counts for a quarter, round by round
_NOISE = 0.08  # samples; tiles place themselves no better than this
_CLEAR = 2.5  # standard errors by which a richer family must predict the tiles better
_BUMPS = 5  # along each side of the overlap: more follow a finer misfit, and each has fewer tiles
_PER_BUMP = 2  # tiles, at least


class Fit(NamedTuple):
    """A robust fit of some motions to the tiles' offsets, in the reference's pixels.

    Attributes:
        moves: (n, ndim), the fitted offset at each tile.
        losses: (n,), how badly each tile is predicted by a fit that leaves it out.
        uncertainty: The standard error of the fitted offsets, root mean square.
    """

    moves: Points
    losses: Array
    uncertainty: float

    @property
    def size(self) -> float:
        """The mean length of the fitted offsets."""
        return float(np.linalg.norm(self.moves, axis=1).mean())


def fit(tiles: BlockMatches, basis: Array, offsets: Points | None = None) -> Fit:
    """Fit motions (n, ndim, parameters) to the tiles' offsets, or to others."""
    offsets, trust = tiles.offsets if offsets is None else offsets, np.maximum(tiles.heights, 0.05) ** 2
    found = fit_robustly(basis, offsets, tiles.precisions, trust, _SCALES)
    left_out = losses(tiles, found.left_out)
    variance = found.weights @ np.exp(left_out) / offsets.size
    return Fit(found.moves, left_out, float(np.sqrt(variance * found.spread.mean())))


def losses(tiles: BlockMatches, residuals: Points) -> Array:
    """A loss for each tile that grows with the logarithm of its residual, so that outliers weigh little."""
    return np.asarray(np.log(np.minimum(squares(residuals, tiles.precisions), _SCALES[1] ** 2) + _NOISE**2))


def predicts_better(tiles: BlockMatches, richer: Array, simpler: Array) -> bool:
    """Whether one set of losses is clearly below another, tile for tile."""
    gains = (simpler - richer) * np.maximum(tiles.heights, 0) ** 2
    return bool(len(gains) >= 6 and gains.mean() > _CLEAR * gains.std() / np.sqrt(len(gains)) + 1e-3)


def quadratics(points: Points) -> Array:
    """(n, ndim, parameters): the motions of a polynomial of the second order."""
    ndim, places = points.shape[1], standardized(points)
    first, second = np.triu_indices(ndim)
    curved = np.kron((places[:, first] * places[:, second])[:, None], np.eye(ndim))
    return np.concatenate([Family("affine", ndim).motions(points), curved], axis=2)


def bumps(points: Points) -> Array:
    """(n, ndim, parameters): smooth motions of any shape over the points."""
    ndim = points.shape[1]
    count = int(np.clip((len(points) / _PER_BUMP) ** (1 / ndim), 1, _BUMPS))
    places = (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9) * (count - 1)
    heights = np.ones((len(points), 1))
    for along in np.exp(-((places.T[..., None] - np.arange(count)) ** 2) / 2):
        heights = (heights[:, :, None] * along[:, None]).reshape(len(points), -1)
    return np.kron(heights[:, None], np.eye(ndim))
