"""The `hidden-state` measure (Calnegru, eq. 2-18)."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask

FAINTEST = 0.1
"""Magnitudes below this share of their layer's mean are small, and left out of training.

Lower lets an empty background be the whole small class, so that the states show only an outline.
"""

ROUNDING = 1e-5
"""Magnitudes below this are what rounding leaves of a flat image."""

NARROWEST = 0.2
"""The least sigma of a class: lower lets a class of equal values shrink on to them."""

RAREST = 0.05
"""The least share of a layer in each class: lower lets a few outliers be the only large coefficients."""

DISCOUNT = 0.8
"""How much of what all layers share is left out of `features`, where it would count once for each layer.

Lower lets an outline, such as a skyline, outvote the edges within it. Higher loses outlines that do help.
"""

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
        layers = np.sort(np.abs(bands.reshape(len(bands), -1).compress(mask.ravel(), axis=1)))
        thresholds = np.array([_threshold(layer) for layer in layers], np.float32)[:, None, None]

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
        """States less their mean: two images' product then follows their agreement beyond chance."""
        means = _means(bands, mask)
        centred = (bands - means[:, None, None]) * mask
        centred -= np.float32(DISCOUNT) * centred.mean(axis=0)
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


def _threshold(magnitudes: Array) -> float:
    """The value above which the large state is the likelier, given a layer's magnitudes in rising order."""
    mean = float(magnitudes.sum()) / max(len(magnitudes), 1)
    faintest = np.float32(max(FAINTEST * mean, ROUNDING))
    logs = np.log(magnitudes[magnitudes.searchsorted(faintest) :]).astype(np.float64)
    if len(logs) < 2 or logs[-1] - logs[0] < NARROWEST:
        return float(faintest)
    return math.exp(_train(logs, math.log(mean)))


def _train(logs: Array, boundary: float) -> float:
    """Alternate eq. 10-11 with eq. 8-9. A class is a run of the sorted `logs`, read off their sums."""
    sums, squares = logs.cumsum(), np.square(logs).cumsum()
    count, total, total_squares = len(logs), sums.item(-1), squares.item(-1)
    fewest, small = math.ceil(RAREST * count), 0
    for _ in range(ROUNDS):
        before, small = small, min(max(int(logs.searchsorted(boundary, "right")), fewest), count - fewest)
        if small == before:
            break
        below, below_squares = sums.item(small - 1), squares.item(small - 1)
        boundary = _crossing(
            *_normal(small, below, below_squares),
            *_normal(count - small, total - below, total_squares - below_squares),
        )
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
