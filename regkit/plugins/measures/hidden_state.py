"""The `hidden-state` measure (Calnegru, eq. 2-18)."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask

FAINTEST = 0.02
"""Magnitudes are raised to this share of their layer's mean: lower lets flat areas form a class."""

NARROWEST = 0.2
"""The least sigma of a class: lower lets a class of equal values shrink on to them."""

RAREST = 0.05
"""The least share of a layer in each class: lower lets a few outliers be the only large coefficients."""

ROUNDS = 50
"""Training stops here if the classes still change, which is rare."""


@attrs.frozen
class HiddenState:
    """The probability that two images' coefficients are in the same state, large or small.

    It asks only that edges lie in the same places, so it suits different sensors. The score moves in
    steps, which suits `grid` and `annealing` but not `gauss-newton`.
    """

    def fit(self, bands: Bands, mask: Mask) -> Callable[[Bands], Bands]:
        """Train two log-normals on each layer. The answer turns bands into states: 1 large, -1 small."""
        thresholds = _thresholds(np.abs(bands[:, mask]))[:, None, None]

        def states(bands: Bands) -> Bands:
            return np.asarray((np.abs(bands) > thresholds) * np.float32(2) - 1)

        return states

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """Eq. 18's product as a geometric mean, which does not shrink as layers are added."""
        return _probability(_means(reference * moving, mask), mask)

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """The agreement that follows from how common each state is. Where both are flat, it is 1."""
        return _probability(_means(reference, mask) * _means(moving, mask), mask)

    def features(self, bands: Bands, mask: Mask) -> Bands:
        """States less their mean: two images' product is then twice their agreement beyond chance."""
        means = _means(bands, mask)
        centred = (bands - means[:, None, None]) * mask
        return np.asarray(centred / max(math.sqrt(_means(centred * centred, mask).sum()), 1e-6))


def _means(bands: Bands, mask: Mask) -> Array:
    # Sums of states are whole numbers, so float32 adds them exactly in any order.
    sums = bands.reshape(len(bands), -1) @ mask.ravel().astype(np.float32)
    return np.asarray(sums / max(int(np.count_nonzero(mask)), 1))


def _probability(products: Array, mask: Mask) -> float:
    """Eq. 17 and 18, from each layer's mean product of states. A layer agrees on half a sample at least."""
    least = 0.5 / np.count_nonzero(mask)
    return math.exp(
        sum(math.log(max((1 + product) / 2, least)) for product in products.tolist()) / len(products)
    )


def _thresholds(magnitudes: Array) -> Array:
    """For each row of `magnitudes`, the value above which the large state is the likelier."""
    if magnitudes.shape[1] < 2:
        return np.full(len(magnitudes), np.inf, np.float32)
    floors = np.maximum(FAINTEST * magnitudes.mean(axis=1, keepdims=True), 1e-5)
    logs = np.log(np.sort(np.maximum(magnitudes, floors, order="C"), axis=1), dtype=np.float64)
    layers = zip(logs, logs.cumsum(axis=1), np.square(logs).cumsum(axis=1), strict=True)
    # The nudge keeps a layer of equal values in one state, however they were rounded.
    return np.exp([_train(*layer) + 1e-4 for layer in layers]).astype(np.float32)


def _train(logs: Array, sums: Array, squares: Array) -> float:
    """Alternate eq. 10-11 with eq. 8-9. A class is a run of the sorted `logs`, read off their sums."""
    count, total, total_squares = len(logs), sums.item(-1), squares.item(-1)
    fewest = math.ceil(RAREST * count)
    small = count // 2
    for _ in range(ROUNDS):
        below, below_squares = sums.item(small - 1), squares.item(small - 1)
        boundary = _crossing(
            *_normal(small, below, below_squares),
            *_normal(count - small, total - below, total_squares - below_squares),
        )
        before, small = small, min(max(int(logs.searchsorted(boundary, "right")), fewest), count - fewest)
        if small == before:
            break
    return min(max(boundary, logs.item(fewest - 1)), logs.item(count - fewest))


def _normal(count: int, total: float, squares: float) -> tuple[float, float]:
    """A class's mean and variance (eq. 10 and 11)."""
    mean = total / count
    return mean, max(squares / count - mean * mean, NARROWEST**2)


def _crossing(low: float, low_variance: float, high: float, high_variance: float) -> float:
    """Where the upper normal's density overtakes the lower's. Their other crossing, in a tail, is ignored."""
    gap, ratio = high - low, math.log(high_variance / low_variance)
    root = math.sqrt(low_variance * high_variance * (gap * gap + (high_variance - low_variance) * ratio))
    divisor = gap * low_variance + root
    return low + low_variance * (gap * gap + high_variance * ratio) / divisor if divisor > 0 else high
