"""What the tiles' own offsets say is left to correct, and which family of motions explains them."""

from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Points
from regkit.verdict.block_matching import BlockMatches

FAMILIES = {"translation": 2, "rigid": 3, "similarity": 4, "affine": 6, "homography": 8, "polynomial": 12}
"""Nested families of motions, each with its number of parameters."""

_SCALES = 4.0, 2.0, 1.2, 1.2  # samples; a tile this far from the fit counts for a quarter, round by round
_NOISE = 0.08  # samples; tiles place themselves no better than this
_CLEAR = 2.5  # standard errors by which a richer family must predict the tiles better


class Fit(NamedTuple):
    """A family's robust fit to the tiles' offsets. Lengths are in samples.

    Attributes:
        moves: (n, 2), the fitted offset at each tile.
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


def motions(family: str, points: Points) -> Array:
    """(n, 2, parameters): a basis of the family's small motions at the points."""
    x, y = ((points - points.mean(0)) / (points.std(0).max() + 1e-9)).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    basis = [(one, zero), (zero, one), (-y, x), (x, y), (x, -y), (y, x), (x * x, x * y), (x * y, y * y)]
    basis += [(y * y, zero), (zero, x * x), (x * y, zero), (zero, x * y)]
    return np.array(basis[: FAMILIES[family]]).transpose(2, 1, 0)


def losses(matches: BlockMatches, residuals: Points) -> Array:
    """A loss for each tile that grows with the logarithm of its residual, so that outliers weigh little."""
    values: Array = np.log(np.minimum(_squares(matches, residuals), _SCALES[1] ** 2) + _NOISE**2)
    return values


def _squares(matches: BlockMatches, residuals: Points) -> Array:
    # A tile on a straight edge may slide along it for nothing.
    squares: Array = 2 * (residuals[:, None] @ matches.sharpness @ residuals[..., None])[:, 0, 0]
    return squares


def fit(matches: BlockMatches, basis: Array, offsets: Points | None = None) -> Fit:
    """Fit motions (n, 2, parameters) to the tiles' offsets, or to others."""
    offsets = matches.offsets if offsets is None else offsets
    basis = basis / (np.sqrt((basis * basis).sum(1).mean(0)) + 1e-30)
    trust, flat = np.maximum(matches.heights, 0.05) ** 2, basis.reshape(offsets.size, -1)
    firm, moves = 2 * matches.sharpness @ basis, np.zeros_like(offsets)
    for scale in _SCALES:
        weights = trust / (1 + _squares(matches, offsets - moves) / scale**2) ** 2
        weighted = weights[:, None, None] * firm
        normal = flat.T @ weighted.reshape(flat.shape)
        inverse = np.linalg.inv(normal + (1e-4 * weights.sum() + 1e-12) * np.eye(len(normal)))
        moves = basis @ (inverse @ (weighted.reshape(flat.shape).T @ offsets.ravel()))
    reach = basis @ inverse
    leverage = reach @ weighted.swapaxes(1, 2)
    left_out = np.linalg.solve((1 + 1e-6) * np.eye(2) - leverage, (offsets - moves)[..., None])[..., 0]
    variance = (
        weights @ (np.minimum(_squares(matches, left_out), _SCALES[1] ** 2) + _NOISE**2) / (2 * len(weights))
    )
    return Fit(
        moves, losses(matches, left_out), float(np.sqrt(variance * (reach * basis).sum((1, 2)).mean()))
    )


def in_words(left: float, tolerance: float, remedy: str) -> str:
    return f"A misfit of about {left:.1f} px remains, past the tolerance of {tolerance:.1f} px; {remedy}."


def predicts_better(matches: BlockMatches, richer: Array, simpler: Array) -> bool:
    """Whether one set of losses is clearly below another, tile for tile."""
    gains = (simpler - richer) * np.maximum(matches.heights, 0) ** 2
    return bool(len(gains) >= 6 and gains.mean() > _CLEAR * gains.std() / np.sqrt(len(gains)) + 1e-3)
