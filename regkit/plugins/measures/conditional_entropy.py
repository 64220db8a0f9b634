"""Alam's local Gaussian conditional entropy (eq. 3.10-3.18)."""

import math
from typing import Literal, NamedTuple, Self

import attrs
import cv2
import numpy as np

from regkit.plugin import Array, Bands, Grey, Mask, kernels_for

_ABSORBED = 2.3  # over the window's side: the share of a small shift that a new gain and offset make up for
_LOG_2_PI_E = math.log(2 * math.pi * math.e)


class _Whole(NamedTuple):
    """The windows that lie wholly under the mask: 1 at their centres, and how many there are."""

    centres: Grey
    number: int


class _Windows(NamedTuple):
    """One band's statistics in the window about each sample (eq. 3.14-3.18), with the variances floored."""

    reference_mean: Grey
    moving_mean: Grey
    reference_variance: Grey
    moving_variance: Grey
    covariance: Grey


@attrs.frozen
class ConditionalEntropy:
    """How little is unknown of each image given the other, if they are jointly Gaussian in small windows.

    Each window may have its own gain and sign, so it suits any pair of sensors. Its peak is narrow, which
    makes it the most accurate measure and a slow one to search with.

    Attributes:
        window: Samples along a window's side. The thesis uses 3, 5 and 7.
        form: "thesis" scores minus the mean of alpha H(r|s) + (1 - alpha) H(s|r). "information" first
            subtracts the images' own entropies, which leaves -ln(1 - rho^2) / 2 and does not reward blur.
        alpha: The weight of H(r|s), in the thesis's form.
        floor: The share of a band's typical local variance that is added to each, as a flat window has no
            finite entropy. More gives faint windows less say.
        ceiling: The most that rho squared may reach. Less stops a few perfect windows outvoting the rest.
    """

    window: int = attrs.field(default=3, validator=attrs.validators.in_(range(3, 32, 2)))
    form: Literal["thesis", "information"] = attrs.field(
        default="information", validator=attrs.validators.in_(("thesis", "information"))
    )
    alpha: float = attrs.field(default=0.5, validator=[attrs.validators.ge(0), attrs.validators.le(1)])
    floor: float = attrs.field(default=2e-4, validator=[attrs.validators.gt(0), attrs.validators.le(1)])
    ceiling: float = attrs.field(default=0.995, validator=[attrs.validators.gt(0), attrs.validators.lt(1)])

    def __attrs_post_init__(self) -> None:
        if self.form == "information" and self.alpha != 0.5:
            raise ValueError("'alpha' has no part in the information form; set form = \"thesis\"")

    def for_dimension(self, ndim: int) -> Self:
        return self

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        whole = self._whole(mask)
        bands = [self._windows(*pair, whole) for pair in zip(reference, moving, strict=True)]
        return float(
            np.mean([self._score(windows, _unexplained(windows, self.ceiling), whole) for windows in bands])
        )

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        if self.form == "information":
            return self._accident(mask.ndim)
        whole = self._whole(mask)
        entropies = [
            self._entropy(self._windows(*pair, whole), whole) for pair in zip(reference, moving, strict=True)
        ]
        return self._accident(mask.ndim) - float(np.mean(entropies))

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        whole = self._whole(mask)
        share = np.float32(self.ceiling / (whole.number * len(moving)))
        scores, slopes, curvatures = [], np.empty_like(moving), np.empty_like(moving)
        for index, (first, second) in enumerate(zip(reference, moving, strict=True)):
            windows = self._windows(first, second, whole)
            unexplained = _unexplained(windows, self.ceiling)
            scores.append(self._score(windows, unexplained, whole))
            # Each window fits the reference as gain x moving + offset, and pulls by what that leaves over.
            gain = windows.covariance / windows.moving_variance
            unexplained *= windows.reference_variance
            weight = np.divide(gain, unexplained, out=unexplained)
            weight *= whole.centres
            weight *= share
            stiffness = weight * gain
            resist = self._mean(stiffness)
            np.multiply(resist, np.float32(1 - _ABSORBED / self.window), out=curvatures[index])
            if self.form == "thesis":
                stiffness += (
                    np.float32((1 - self.alpha) / self.ceiling)
                    * share
                    * whole.centres
                    / windows.moving_variance
                )
                resist = self._mean(stiffness)
            stiffness *= windows.moving_mean
            stiffness -= weight * windows.reference_mean
            np.multiply(first, self._mean(weight), out=slopes[index])
            slopes[index] += self._mean(stiffness)
            slopes[index] -= second * resist
        return sum(scores) / len(scores), slopes, curvatures

    def _mean(self, values: Grey) -> Grey:
        return kernels_for(values.ndim).mean_within(values, self.window)

    def _whole(self, mask: Mask) -> _Whole:
        weights = kernels_for(mask.ndim).erode(mask.view(np.uint8), self.window // 2)
        return _Whole(weights.astype(np.float32), max(int(np.count_nonzero(weights)), 1))

    def _windows(self, reference: Grey, moving: Grey, whole: _Whole) -> _Windows:
        means = self._mean(reference), self._mean(moving)
        variances, some = [], (slice(None, None, 3),) * moving.ndim
        for band, mean in zip((reference, moving), means, strict=True):
            variance = self._mean(band * band)
            variance -= mean * mean
            np.abs(variance, out=variance)  # rounding can leave a flat window's just below zero
            variance += np.float32(self.floor * _typical(variance[some] * whole.centres[some]) + 1e-6)
            variances.append(variance)
        covariance = self._mean(reference * moving)
        covariance -= means[0] * means[1]
        return _Windows(*means, variances[0], variances[1], covariance)

    def _score(self, windows: _Windows, unexplained: Grey, whole: _Whole) -> float:
        information = -0.5 * _mean_log(unexplained, whole)
        return information if self.form == "information" else information - self._entropy(windows, whole)

    def _entropy(self, windows: _Windows, whole: _Whole) -> float:
        """The mean of alpha H(r) + (1 - alpha) H(s), eq. 3.8 and 3.9."""
        first, second = (_mean_log(variance, whole) for variance in windows[2:4])
        return 0.5 * (_LOG_2_PI_E + self.alpha * first + (1 - self.alpha) * second)

    def _accident(self, ndim: int) -> float:
        """The information that windows of unrelated noise show by accident."""
        return 0.5 / (math.pow(self.window, ndim) - 3)


def _mean_log(values: Grey, whole: _Whole) -> float:
    return float(np.vdot(cv2.log(values.reshape(len(values), -1)), whole.centres)) / whole.number


def _typical(variances: Array) -> float:
    """Their mean, weighted by themselves, so that an empty background does not lower it."""
    return float(np.vdot(variances, variances)) / (float(variances.sum()) + 1e-20)


def _unexplained(windows: _Windows, ceiling: float) -> Grey:
    """1 - rho^2, kept from zero."""
    values: Grey = windows.covariance * windows.covariance
    values /= windows.reference_variance * windows.moving_variance
    values *= np.float32(-ceiling)
    values += 1
    return values.clip(np.float32(1 - ceiling), 1, out=values)
