"""The `dwt` decomposition."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, Self, get_args

import attrs
import numpy as np
from attrs.validators import deep_iterable, ge, in_, lt

from regkit.plugin import Array, Bands, Grey, Mask, SpecError
from regkit.plugins.decompositions.filter_bank import filter_blocks, spread, trimmed
from regkit.plugins.decompositions.levels import Levelled, as_levels, check_levels, on_finest_grid
from regkit.plugins.decompositions.turning import Turning

Kind = Literal["approximation", "detail"]

SINC_REACH = 6
"""Pixels each way that a filter's shift by part of a pixel draws on: longer is truer to it, and slower."""

RINGING = 10
"""A wavelet with more taps than this has the envelope of its details, from two phases a quarter wave apart.

Its sharp band leaves nearly one wave, whose plain magnitude would match as well a sample further along.
"""

NEGLIGIBLE_TAP = 1e-4
"""Where a filter is cut, as a share of its peak: lower is truer, and slower."""


def _as_shares(shares: Iterable[float]) -> tuple[float, ...]:
    return tuple(shares)


@attrs.frozen(kw_only=True)
class Dwt(Levelled, Turning):
    """The discrete wavelet transform: each level's approximation, or the magnitudes of its details.

    Details change with a shift of one pixel and cannot tell the two diagonals apart: prefer `dtcwt`'s.
    A lopsided wavelet is replaced by symmetric filters of the same gain, so its bands are not PyWavelets'.

    Attributes:
        wavelet: Any discrete wavelet of PyWavelets, such as "haar", "db2" or "bior4.4".
        levels: Level n has a sample for every 2**n pixels. Coarser ones are repeated on the finest's grid.
        bands: "approximation", or "detail" for the horizontal, vertical and diagonal bands (7 in a volume).
        thresholds: Empty, or one for each level: values below this share of their band's maximum become 0.
            Values count from the band's minimum, so that the image's brightness does not matter.
    """

    wavelet: str = "haar"
    levels: tuple[int, ...] = attrs.field(default=(1,), converter=as_levels, validator=check_levels)
    bands: Kind = attrs.field(default="approximation", validator=in_(get_args(Kind)))
    thresholds: tuple[float, ...] = attrs.field(
        default=(), converter=_as_shares, validator=deep_iterable([ge(0), lt(1)])
    )

    def __attrs_post_init__(self) -> None:
        if self.thresholds and len(self.thresholds) != len(self.levels):
            raise SpecError(f"thresholds needs one value for each of the levels {list(self.levels)}")
        _bank(self.wavelet, 1, self.bands)

    @property
    def isotropic(self) -> bool:
        return self.bands == "approximation" and len(self.levels) == 1 and not self.thresholds

    def for_dimension(self, ndim: int) -> Self:
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        layers = [self._level(image, level) for level in self.levels]
        for bands, level, share in zip(layers, self.levels, self.thresholds, strict=False):
            _threshold(bands, mask[(slice(None, None, 2**level),) * mask.ndim], share)
        return on_finest_grid(layers, self.levels, image.shape)

    def _level(self, image: Grey, level: int) -> Bands:
        filtered = filter_blocks(image, _bank(self.wavelet, level, self.bands), 2**level)
        if self.bands == "approximation":
            return filtered.reshape(1, *filtered.shape[image.ndim :])
        if len(filtered) > 2:  # the high-pass has two phases, whose energies add
            filtered = np.square(filtered)
            for axis in range(image.ndim):
                filtered = np.add.reduceat(filtered, [0, 1], axis)
            filtered = np.sqrt(filtered)
        # Count in binary, with a digit for each axis that is high-passed.
        details: Bands = np.abs(filtered[np.unravel_index(range(1, 2**image.ndim), (2,) * image.ndim, "F")])
        return details


def _threshold(bands: Bands, mask: Mask, share: float) -> None:
    for band in bands:
        valid = band[mask] if mask.any() else band
        low, high = valid.min(), valid.max()
        band -= low
        band[band < share * (high - low)] = 0


@cache
def _bank(wavelet: str, level: int, bands: Kind) -> Array:
    """The filters that lead from the image straight to `level`, keeping the image's units."""
    import pywt  # type: ignore[import-untyped]

    if wavelet not in (names := pywt.wavelist(kind="discrete")):
        nearest = get_close_matches(wavelet.lower(), names, n=1, cutoff=0)[0]
        raise SpecError(f"unknown wavelet {wavelet!r}; did you mean {nearest!r}?")
    filters = pair = _linear_phase(pywt.Wavelet(wavelet))
    for finer in range(1, level):
        filters = [np.convolve(filters[0], spread(taps, 2**finer)) for taps in pair]
    low, high = filters
    highs = [_centred(high)] if bands == "detail" else []
    if highs and pywt.Wavelet(wavelet).dec_len > RINGING:
        highs = [_centred(high, side * 2**level / 4) / np.sqrt(2) for side in (-1, 1)]
    return trimmed(np.array([_centred(low), *highs]), 2**level, NEGLIGIBLE_TAP)


def _linear_phase(wavelet: Any) -> list[Array]:
    """A wavelet's low-pass and high-pass filters or, if they are lopsided, symmetric ones of the same gain.

    A lopsided filter delays each frequency by its own amount, so no one shift puts all content in its place.
    """
    low, high = (np.array(taps[::-1]) / np.sqrt(2) for taps in wavelet.filter_bank[:2])
    if np.allclose(own := np.trim_zeros(low), own[::-1]):
        return [low, high]
    # An odd number of zeros at the highest frequency calls for an even number of taps, and the reverse.
    length = 4 * len(low) + 1 - wavelet.vanishing_moments_psi % 2
    radians, places = (np.arange(1024) + 0.5) * np.pi / 1024, np.arange(length) - (length - 1) / 2
    low = np.abs(np.polyval(low, np.exp(1j * radians))) @ np.cos(np.outer(radians, places)) / len(radians)
    high = low * (-1) ** np.arange(length)
    return [low / low.sum(), high - high.mean()]


def _centred(taps: Array, offset: float = 0.0) -> Array:
    """Move a symmetric filter to `offset` from the middle of an even length, by part of a pixel too."""
    taps = np.pad(taps, (len(taps), len(taps) + len(taps) % 2))
    lag = np.average(np.arange(len(taps)) - (len(taps) - 1) / 2, weights=taps**2) - offset
    gaps = np.arange(-SINC_REACH, SINC_REACH + 1) + lag - round(lag)
    sinc = np.sinc(gaps) * np.sinc(gaps / SINC_REACH) * (np.abs(gaps) < SINC_REACH)
    return np.convolve(np.roll(taps, -round(lag)), sinc / sinc.sum())
