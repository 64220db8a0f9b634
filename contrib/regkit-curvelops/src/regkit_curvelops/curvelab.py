"""The `curvelab` decomposition."""

import math
from functools import lru_cache
from importlib import import_module
from typing import Any, Literal, get_args

import attrs
import numpy as np
from attrs.validators import ge, in_, le

from regkit.plugin import Array, Bands, Grey, Mask, Shape, SpecError

Kind = Literal["approximation", "wedges"]

BORDER = 8
"""Samples mirrored round the image, so that the FFT does not join its opposite sides. More is slower."""


@attrs.frozen(kw_only=True)
class CurveLab:
    """The coarsest band of CurveLab's wrapping transform, or the magnitudes of the wedges round it.

    Attributes:
        scales: How many scales the transform has, the coarsest band included. The approximation has a
            sample for every 2**(scales - 2) pixels, and wedges half as many.
        bands: "approximation", or "wedges" for the next scale's orientations.
        angles: Wedges round that scale. Opposite ones have one magnitude, so there are half as many bands.
    """

    scales: int = attrs.field(default=3, validator=[ge(2), le(8)])
    bands: Kind = attrs.field(default="approximation", validator=in_(get_args(Kind)))
    angles: int = attrs.field(default=16, validator=in_(range(8, 65, 4)))

    margin = 2

    def __attrs_post_init__(self) -> None:
        if self.bands == "approximation" and self.angles != 16:
            raise SpecError("'angles' has no part in the approximation; set bands = \"wedges\"")
        _curvelops()  # Its absence is reported now, not in the middle of a search.

    @property
    def step(self) -> int:
        return 1 << (self.scales - (2 if self.bands == "approximation" else 1))

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        padded = np.pad(image, BORDER * self.step, mode="symmetric").astype(np.complex128)
        operator = _operator(padded.shape, self.scales, self.angles)
        coarsest, wedges, *_ = operator.struct((operator @ padded).ravel())
        # curvelops gives each band transposed, and each on a grid of its own.
        if self.bands == "approximation":
            return np.array([self._on_grid(coarsest[0].T.real, padded.shape)], np.float32)
        bands = [self._on_grid(np.abs(wedge.T), padded.shape) for wedge in wedges[: len(wedges) // 2]]
        return np.array(bands, np.float32).clip(min=0)

    def _on_grid(self, band: Array, padded: Shape) -> Array:
        """The band at the centres of the unpadded image's blocks, in the image's units."""
        down, across = (_resampler(*sizes, self.step) for sizes in zip(band.shape, padded, strict=True))
        resampled: Array = down @ band @ across.T * math.sqrt(band.size / math.prod(padded))
        return resampled


def _curvelops() -> Any:
    try:
        return import_module("curvelops")
    except ImportError as error:
        raise SpecError(
            f"the curvelab decomposition needs curvelops, built against your own CurveLab ({error}); "
            "the built-in 'curvelet' needs neither"
        ) from error


@lru_cache(maxsize=32)
def _operator(shape: Shape, scales: int, angles: int) -> Any:
    """Real types are refused, so it is complex."""
    return _curvelops().FDCT2D(shape, nbscales=scales, nbangles_coarse=angles, dtype="complex128")


@lru_cache(maxsize=256)
def _resampler(count: int, side: int, step: int) -> Array:
    """Periodic sinc interpolation, from `count` coefficients, the kth at pixel k side / count."""
    centres = (np.arange(BORDER, side // step - BORDER) + 0.5) * step - 0.5
    cycles = np.fft.fftfreq(count, 1 / count)
    waves = np.exp(2j * np.pi * np.outer(centres / side, cycles))
    return np.ascontiguousarray(np.fft.fft(waves).real / count)
