"""Normalized cross-correlation."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask

_TINY = 1e-12
_WEAKEST = 0.25  # correlation; the curvature falls with it, and below this the steps would be wild


def _centred(bands: Bands, weight: Array, count: int) -> tuple[Bands, float]:
    """The bands less their means, zero where `weight` is, and their sum of squares."""
    means = np.vecdot(bands.reshape(len(bands), -1), weight.ravel()) / count
    centred = bands - means.reshape(-1, *[1] * weight.ndim)
    centred *= weight
    return centred, float(np.vdot(centred, centred)) + _TINY


@attrs.frozen
class Ncc:
    """The correlation of the bands, each less its own mean (Alam, eq. 2.9), from -1 to 1.

    It needs values that rise and fall together: one sensor's intensities, or any sensors' edges.
    """

    def for_dimension(self, ndim: int) -> Self:
        return self

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        weight, count = mask.astype(np.float32), int(np.count_nonzero(mask))
        first, first_power = _centred(reference, weight, count)
        second, second_power = _centred(moving, weight, count)
        return float(np.vdot(first, second)) / math.sqrt(first_power * second_power)

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return 0.0

    def features(self, bands: Bands, mask: Mask) -> Bands:
        count = int(np.count_nonzero(mask))
        centred, power = _centred(bands, mask.astype(np.float32), count)
        centred *= math.sqrt(count / power)
        return centred

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        weight, count = mask.astype(np.float32), int(np.count_nonzero(mask))
        slope, first_power = _centred(reference, weight, count)
        second, second_power = _centred(moving, weight, count)
        norm = math.sqrt(first_power * second_power)
        score = float(np.vdot(slope, second)) / norm
        slope *= 1 / norm
        second *= score / second_power
        slope -= second
        weight *= max(score, _WEAKEST) / second_power
        return score, slope, weight
