"""What the tiles' own offsets say is left to correct, and which family of motions explains them."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Points, quantile
from regkit.geometry.families import Family, standardized
from regkit.geometry.fitting import fit_robustly, squares
from regkit.verdict.block_matching import BlockMatches

_SCALES = 4.0, 2.0, 1.2, 1.2  # samples; a tile this far from the fit counts for a quarter, round by round
_NOISE = 0.08  # samples; tiles place themselves no better than this
_CLEAR = 2.5  # standard errors by which a richer family must predict the tiles better
_FEWEST = 6  # tiles, or pairs of them, on which a test may rest
_CLEANEST = 0.03  # the share of noise that any tile is taken to have, so that a few do not outweigh the rest
_UNPROVEN = 0.5  # of a correction that does not predict the tiles that it leaves out: the rest is their noise
_CREDIT = (0.6, 0.85), (0.5, 1.0)  # by the better tiles' correlation
_LOCAL = 1.5  # a tile sees only the part of a misfit that is across its edges, and only the mean of that
_UNCERTAIN = 1.5  # standard errors
# The tiles that each needs. A volume's mostly hold a surface, and so only one direction each.
_FAMILIES = {2: (("affine", 9), ("translation", 0)), 3: (("affine", 80), ("rigid", 30), ("translation", 0))}
_PLENTY = 48  # tiles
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
    offsets, trust = tiles.offsets if offsets is None else offsets, _trust(tiles)
    found = fit_robustly(basis, offsets, tiles.precisions, trust, _SCALES)
    left_out = losses(tiles, found.left_out)
    variance = (
        found.weights @ np.minimum(squares(found.left_out, tiles.precisions), _SCALES[1] ** 2) / offsets.size
    )
    return Fit(found.moves, left_out, float(np.sqrt(variance * found.spread.mean())))


def _trust(tiles: BlockMatches) -> Array:
    """The ratio of each tile's signal to its noise, which sets how well it places itself."""
    alike = np.clip(tiles.heights, 0.05, 1) ** 2
    return np.asarray(alike / (1 + _CLEANEST - alike))


def correction(tiles: BlockMatches) -> Fit:
    """The affine map that the tiles ask for, or a stiffer one if they are few."""
    count, ndim = tiles.centres.shape
    family = Family(next(name for name, fewest in _FAMILIES[ndim] if count >= fewest), ndim)
    return fit(tiles, family.motions(tiles.centres))


def error_of(tiles: BlockMatches) -> float:
    """An estimate, erring high, of the mean error, going by block matches.

    It is the sum of the `correction` that they ask for, of any further misfit that neighbours share, and
    of the uncertainty.
    """
    found = correction(tiles)
    proven = predicts_better(tiles, found.losses, losses(tiles, tiles.offsets))
    local = _shared_by_neighbours(tiles, tiles.offsets - found.moves)
    # Where tiles match poorly, what they ask for is as uncertain as the answer, and the truth lies between.
    credit = float(np.interp(quantile(tiles.heights, 0.8), *_CREDIT))
    # A few tiles can prove nothing, share their objects' flaws, and leave most of the overlap unseen.
    scarcity = math.sqrt(max(_PLENTY / len(tiles.centres), 1))
    asked = found.size * (1 if proven else min(_UNPROVEN * scarcity, 1))
    return credit * (asked + _LOCAL * local) + _UNCERTAIN * scarcity * found.uncertainty


def error_of_a_bend(tiles: BlockMatches) -> float:
    """The same for a curved answer, whose error is local: the tiles' offsets do not average out.

    A further bend counts only if it predicts tiles that it did not see. It has nearly as many parameters as
    there are tiles, so its own uncertainty says nothing of the answer's.
    """
    # A tile of an empty background matches faintly, and anywhere.
    lengths, say = np.linalg.norm(tiles.offsets, axis=1), np.clip(tiles.heights, 0.01, 1)
    scatter = float(np.quantile(lengths, 0.5, weights=say, method="inverted_cdf"))
    further = fit(tiles, bumps(tiles.centres))
    proven = predicts_better(tiles, further.losses, losses(tiles, tiles.offsets))
    return max(error_of(tiles) + scatter, further.size if proven else 0)


def _shared_by_neighbours(tiles: BlockMatches, left: Points) -> float:
    """The mean length of what is left, as far as it is alike from one tile to the next. Noise is not."""
    lengths = np.sqrt(np.minimum(squares(left, tiles.precisions) * tiles.spacing**2, (left * left).sum(1)))
    # With each length taken to its root, the mean product of two that are alike is their mean length.
    roots = left * (np.sqrt(lengths) / (np.linalg.norm(left, axis=1) + 1e-30))[:, None]
    places = np.rint((tiles.centres - tiles.centres.min(0)) / tiles.side).astype(np.int64)
    steps = (places.max() + 2) ** np.arange(places.shape[1])
    order = np.argsort(keys := places @ steps)
    trust, most = np.maximum(tiles.heights, 0) ** 2, 0.0
    for step in steps:
        beside = order[np.searchsorted(keys, keys + step, sorter=order).clip(max=len(keys) - 1)]
        (paired,) = np.nonzero(keys[beside] == keys + step)
        weights = np.minimum(trust[paired], trust[beside[paired]])
        if len(paired) >= _FEWEST and weights.any():
            products = (roots[paired] * roots[beside[paired]]).sum(1)
            mean = products @ weights / weights.sum()
            most = max(most, mean - np.linalg.norm((products - mean) * weights) / weights.sum())
    return float(most)


def losses(tiles: BlockMatches, residuals: Points) -> Array:
    """A loss for each tile that grows with the logarithm of its residual, so that outliers weigh little."""
    return np.asarray(np.log(np.minimum(squares(residuals, tiles.precisions), _SCALES[1] ** 2) + _NOISE**2))


def predicts_better(tiles: BlockMatches, richer: Array, simpler: Array, by: float = _CLEAR) -> bool:
    """Whether one set of losses is below another, tile for tile, by so many standard errors."""
    gains = (simpler - richer) * np.maximum(tiles.heights, 0) ** 2
    return bool(len(gains) >= _FEWEST and gains.mean() > by * gains.std() / np.sqrt(len(gains)) + 1e-3)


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


def covariance(tiles: BlockMatches, error: float) -> Array:
    """That of the overlap's shift: larger along the directions that the tiles hold weakly."""
    shape = cv2.invert(np.einsum("n,nij->ij", _trust(tiles), tiles.precisions), flags=cv2.DECOMP_SVD)[1]
    return np.asarray(shape * (error**2 / shape.trace()))
