"""The `curvelet` decomposition."""

from functools import cache, lru_cache
from typing import Literal, Self, get_args

import attrs
import cv2
import numpy as np
from attrs.validators import ge, in_, le

from regkit.plugin import Array, Bands, Grey, Mask, Shape, SpecError
from regkit.plugins.decompositions.filter_bank import filter_blocks, trimmed
from regkit.plugins.decompositions.turning import Turning

Kind = Literal["approximation", "wedges"]

NEGLIGIBLE_TAP = 1e-3
"""Where the coarsest band's filter is cut, as a share of its peak: lower is truer, and slower."""

WEDGE_BORDER = 4
"""Samples mirrored round the image, so that the FFT does not join its opposite sides."""

PLAN_MULTIPLE = 16
"""Padded sides are multiples of this many samples, so that images of like size share one slow plan."""


@attrs.frozen(kw_only=True)
class Curvelet(Turning):
    """The curvelet transform's coarsest band, as Alam uses it, or the magnitudes of the wedges round it.

    Attributes:
        scales: How many scales the transform has, the coarsest band included. Each one more halves the
            detail. The approximation has a sample for every 2**(scales - 2) pixels, and wedges half as many.
        bands: "approximation", or "wedges" for the six orientations of the next scale. Volumes
            have only the approximation.
    """

    scales: int = attrs.field(default=3, validator=[ge(2), le(8)])
    bands: Kind = attrs.field(default="approximation", validator=in_(get_args(Kind)))

    @property
    def step(self) -> int:
        return 1 << (self.scales - (2 if self.bands == "approximation" else 1))

    @property
    def margin(self) -> int:
        """The approximation is oversampled, so its filter reaches further in samples."""
        return 2 if self.bands == "approximation" else 1

    @property
    def isotropic(self) -> bool:
        return self.bands == "approximation"

    def for_dimension(self, ndim: int) -> Self:
        if ndim != 2 and self.bands == "wedges":
            raise SpecError("the wedges of 'curvelet' take images only; for a volume's edges, use 'dtcwt'")
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        if self.bands == "approximation":
            band = filter_blocks(image, _low_pass(self.step), self.step)
            return band.reshape(1, *band.shape[image.ndim :])
        return self._wedges(image)

    def _wedges(self, image: Grey) -> Bands:
        step, border = self.step, WEDGE_BORDER * self.step
        below, right = (border + -(side + 2 * border) % (PLAN_MULTIPLE * step) for side in image.shape)
        padded = cv2.copyMakeBorder(image, border, below, border, right, cv2.BORDER_REFLECT)
        spectrum = np.fft.fft2(padded).ravel()
        windows = _wedge_windows(padded.shape, self.scales)
        folded = np.zeros((len(windows), len(padded) // step, padded.shape[1] // step), np.complex64)
        for wedge, (source, target, weights) in zip(folded, windows, strict=True):
            np.add.at(wedge.ravel(), target, spectrum[source] * weights)
        inside = np.s_[:, WEDGE_BORDER : -below // step, WEDGE_BORDER : -right // step]
        return np.abs(np.fft.ifft2(folded)[inside])


@cache
def _low_pass(step: int) -> Array:
    """The filter whose spectrum is flat to 1 / (6 step) cycles a pixel, and falls to 0 at twice that."""
    frequencies = (np.arange(512) + 0.5) / 512 / (3 * step)
    fall = np.clip(6 * step * frequencies - 1, 0, 1)
    window = np.cos(np.pi / 2 * fall**4 * (35 - 84 * fall + 70 * fall**2 - 20 * fall**3))  # Meyer's
    places = np.arange(65 * step) - (65 * step - 1) / 2
    taps = trimmed(window[None] @ np.cos(2 * np.pi * np.outer(frequencies, places)), step, NEGLIGIBLE_TAP)
    return np.asarray(taps / taps.sum())


@lru_cache(maxsize=32)
def _wedge_windows(shape: Shape, scales: int) -> list[tuple[Array, Array, Array]]:
    """For each wedge: its frequencies, where each falls once the wedge is subsampled, and their weights."""
    from curvelets.numpy import UDCT

    step, (height, width) = 2 ** (scales - 1), shape
    windows = []
    for direction in UDCT(shape=shape, num_scales=scales).windows[1]:
        for window in direction:
            rows, columns = np.unravel_index(window.indices, shape)
            target = rows % (height // step) * (width // step) + columns % (width // step)
            # The transform samples each block's corner, and this phase moves that to its centre.
            cycles = np.fft.fftfreq(height)[rows] + np.fft.fftfreq(width)[columns]
            weights = window.values * np.exp(1j * np.pi * (step - 1) * cycles) / step
            windows.append((window.indices, target, weights.astype(np.complex64)))
    return windows
