"""Normalized cross-correlation."""

import math

import attrs
import cv2
import numpy as np

from regkit.plugin import Array, Bands, Mask

_TINY = 1e-12
_WEAKEST = 0.25  # correlation; the curvature falls with it, and below this the steps would be wild


def _centred(bands: Bands, weight: Array) -> tuple[Bands, float]:
    """The bands less their means, zero where `weight` is, and their sum of squares."""
    centred = bands * weight
    centred -= (centred.sum((1, 2), keepdims=True) / weight.sum()) * weight
    return centred, float(np.vdot(centred, centred)) + _TINY


@attrs.frozen
class Ncc:
    """The correlation of the bands, each less its own mean (Alam, eq. 2.9), from -1 to 1.

    It needs values that rise and fall together: one sensor's intensities, or any sensors' edges.

    Attributes:
        trust: If not 0, Gauss-Newton steps heed each place as far as a window this many samples wide
            already correlates there. Parts that only one image shows then do not pull.
    """

    trust: int = attrs.field(default=0, validator=[attrs.validators.ge(0), attrs.validators.le(99)])

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        weight = mask.astype(np.float32)
        (first, first_power), (second, second_power) = _centred(reference, weight), _centred(moving, weight)
        return float(np.vdot(first, second)) / math.sqrt(first_power * second_power)

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return 0.0

    def features(self, bands: Bands, mask: Mask) -> Bands:
        centred, power = _centred(bands, mask.astype(np.float32))
        return centred * np.float32(math.sqrt(np.count_nonzero(mask) / power))

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        weight = mask.astype(np.float32)
        (first, first_power), (second, second_power) = _centred(reference, weight), _centred(moving, weight)
        norm = math.sqrt(first_power * second_power)
        score = float(np.vdot(first, second)) / norm
        slope = first * np.float32(1 / norm) - second * np.float32(score / second_power)
        curvature = max(score, _WEAKEST) / second_power
        if self.trust:
            products = (first * second, first * first, second * second)
            both, own, other = (cv2.blur(product.sum(0), (self.trust,) * 2) for product in products)
            local = both / np.sqrt(own * other + np.float32(1e-3 * (norm / mask.size) ** 2))
            weight *= np.maximum(local, 0)
            slope *= weight
            return score, slope, weight * np.maximum(local, _WEAKEST) * np.float32(1 / second_power)
        return score, slope, weight * np.float32(curvature)
