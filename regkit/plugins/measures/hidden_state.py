"""The `hidden-state` measure (Calnegru, eq. 2-18)."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, Self

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask, kernels_for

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

NOISE = 1.9
"""The robust form's least threshold, in lower quartiles of the layer. A third of pure noise lies above it.

Training alone splits a noisy layer at about its median, so that the states show mostly noise.
"""

FEWEST_LARGE = 0.08
"""The share of a layer that stays large whatever `NOISE` says, as in an even texture that has no noise."""

NEIGHBOURHOOD = 9
"""Samples along the side of the window within which the robust form reckons chance.

Wider lets broad patches of large states decide, whose middles differ between contrasts. Narrower has a
shorter reach.
"""

WEAKEST = 0.25
"""The correlation of states that `terms` assumes at least: lower makes the steps wild."""


@attrs.frozen
class HiddenState:
    """The probability that two images' coefficients are in the same state, large or small.

    It asks only that edges lie in the same places, so it suits different sensors.

    Attributes:
        form: "paper" scores the agreement of hard states, and moves in steps. "robust" is for noisy images:
            it keeps noise in the small state, lets a state near its threshold count for less, and scores
            only the agreement that neighbouring samples and other layers do not explain. Its peak is narrow.
    """

    form: Literal["paper", "robust"] = attrs.field(
        default="paper", validator=attrs.validators.in_(("paper", "robust"))
    )

    def for_dimension(self, ndim: int) -> Self:
        return self

    def fit(self, bands: Bands, mask: Mask) -> Callable[[Bands], Bands]:
        """Train two log-normals on each layer. The answer turns bands into states: 1 large, -1 small."""
        layers = np.sort(np.abs(bands.reshape(len(bands), -1).compress(mask.ravel(), axis=1)))
        thresholds = np.array([_threshold(layer) for layer in layers], np.float32)
        if self.form == "paper":
            return partial(_hard_states, _each(thresholds, mask))
        quartile, top = (layers[:, int(share * layers.shape[1])] for share in (0.25, 1 - FEWEST_LARGE))
        return partial(_soft_states, _each(np.maximum(thresholds, np.minimum(NOISE * quartile, top)), mask))

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """Eq. 18's product as a geometric mean, which does not shrink as layers are added."""
        if self.form == "robust":
            return float(np.vdot(_votes(reference, mask), moving))
        return _probability(_agreements(_means(reference * moving, mask), mask))

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        """The agreement that follows from how common each state is. Where both are flat, it is 1."""
        if self.form == "robust":
            return 0.0
        return _probability(_agreements(_means(reference, mask) * _means(moving, mask), mask))

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        """The slope by each state. A shift then has a slope too, though the states move in steps."""
        products, first, second = (_means(states, mask) for states in (reference * moving, reference, moving))
        gains = np.full(len(moving), 0.5 / np.count_nonzero(mask) / len(moving))
        if self.form == "robust":
            score = float(np.vdot(slope := _votes(reference, mask), moving))
        else:
            score = _probability(agreements := _agreements(products, mask))
            gains *= score / agreements
            slope = reference * _each(gains, mask) * mask
        # As for any correlation, the peak is as sharp as the reference's states follow the moving ones.
        follows = (products - first * second) / np.maximum(_means(moving * moving, mask) - second**2, 1e-6)
        return score, slope, mask * _each(gains * follows.clip(WEAKEST, 1), mask)

    def features(self, bands: Bands, mask: Mask) -> Bands:
        """States less their mean: two images' product then follows their agreement beyond chance."""
        centred = (bands - _each(_means(bands, mask), mask)) * mask
        centred -= np.float32(DISCOUNT) * centred.mean(axis=0)
        return np.asarray(centred / max(math.sqrt(_means(centred * centred, mask).sum()), 1e-6))


def _hard_states(thresholds: Array, bands: Bands) -> Bands:
    return np.asarray((np.abs(bands) > thresholds) * np.float32(2) - 1)


def _soft_states(thresholds: Array, bands: Bands) -> Bands:
    """The expected state, if the odds of being large rise as the magnitude's fourth power.

    That is about how the ratio of two trained log-normals rises where they cross.
    """
    odds: Bands = np.multiply(bands, 1 / thresholds)
    odds *= odds
    odds *= odds
    odds += 1
    np.divide(-2, odds, out=odds)
    odds += 1
    return odds


def _each(values: Array, mask: Mask) -> Array:
    """One value for each layer, shaped to combine with bands."""
    return values.astype(np.float32).reshape(-1, *[1] * mask.ndim)


def _votes(states: Bands, mask: Mask) -> Bands:
    """What the other image's state at each sample adds to the robust score.

    It is how far this one stands out from its neighbours, less most of what all layers share.
    """
    weights, kernels = mask.astype(np.float32), kernels_for(mask.ndim)
    cover = kernels.mean(weights, NEIGHBOURHOOD, zeros=True)
    votes: Bands = states - np.float32((1 - (1 - DISCOUNT) ** 2) / len(states)) * states.sum(axis=0)
    shares = weights * np.float32(0.5 / np.count_nonzero(mask) / len(states))
    for layer in votes:
        layer *= shares
        around = kernels.mean(layer, NEIGHBOURHOOD, zeros=True)
        layer *= cover
        layer -= around
        layer *= weights
    return votes


def _means(bands: Bands, mask: Mask) -> Array:
    # Sums of hard states are whole numbers, so float32 adds them exactly in any order.
    sums = bands.reshape(len(bands), -1) @ mask.ravel().astype(np.float32)
    return np.asarray(sums / max(int(np.count_nonzero(mask)), 1), np.float64)


def _agreements(products: Array, mask: Mask) -> Array:
    """Eq. 17, from each layer's mean product of states. A layer agrees on half a sample at least."""
    return np.asarray(np.maximum((1 + products) / 2, 0.5 / np.count_nonzero(mask)))


def _probability(agreements: Array) -> float:
    """Eq. 18."""
    return math.exp(sum(map(math.log, agreements.tolist())) / len(agreements))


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
