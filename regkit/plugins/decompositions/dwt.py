"""The `dwt` decomposition."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Literal, get_args

import attrs
import numpy as np
from attrs.validators import deep_iterable, ge, in_, lt

from regkit.plugin import Array, Bands, Grey, Mask, SpecError
from regkit.plugins.decompositions.filter_bank import filter_blocks, spread, trimmed
from regkit.plugins.decompositions.levels import Levelled, as_levels, check_levels, on_finest_grid
from regkit.plugins.decompositions.turning import Turn, turn_if

Kind = Literal["approximation", "detail"]

SINC_REACH = 6
"""Pixels each way that a filter's shift by part of a pixel draws on: longer is truer to it, and slower."""


def _as_shares(shares: Iterable[float]) -> tuple[float, ...]:
    return tuple(shares)


@attrs.frozen(kw_only=True)
class Dwt(Levelled):
    """The discrete wavelet transform: each level's approximation, or the magnitudes of its three details.

    Details change with a shift of one pixel and cannot tell the two diagonals apart: prefer `dtcwt`'s.

    Attributes:
        wavelet: Any discrete wavelet of PyWavelets, such as "haar", "db2" or "bior4.4".
        levels: Level n has a sample for every 2**n pixels. Coarser ones are repeated on the finest's grid.
        bands: "approximation", or "detail" for the horizontal, vertical and diagonal bands.
        thresholds: None, or one for each level: values below this share of their band's maximum become 0.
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
    def turn(self) -> Turn:
        return turn_if(self.bands == "approximation" and len(self.levels) == 1 and not self.thresholds)

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        layers = [self._level(image, level) for level in self.levels]
        for bands, level, share in zip(layers, self.levels, self.thresholds, strict=False):
            _threshold(bands, mask[:: 2**level, :: 2**level], share)
        return on_finest_grid(layers, self.levels, image.shape)

    def _level(self, image: Grey, level: int) -> Bands:
        taps = _bank(self.wavelet, level, self.bands)
        if self.bands == "approximation":
            return filter_blocks(image, taps, 2**level)[:, 0]
        details: Bands = np.abs(filter_blocks(image, taps, 2**level)[(1, 0, 1), (0, 1, 1)])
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
    pair = [np.array(taps[::-1]) / np.sqrt(2) for taps in pywt.Wavelet(wavelet).filter_bank[:2]]
    filters = pair
    for finer in range(1, level):
        filters = [np.convolve(filters[0], spread(taps, 2**finer)) for taps in pair]
    # An approximation lies where it puts a ramp, and a detail's magnitude where its energy is.
    if bands == "approximation":
        return trimmed(_centred(filters[0], filters[0])[None], 2**level)
    return trimmed(np.array([_centred(taps, taps**2) for taps in filters]), 2**level)


def _centred(taps: Array, weights: Array) -> Array:
    """Move `taps` so that `weights` balance in the middle: most wavelets lag, by part of a pixel too."""
    places = np.arange(len(taps)) - (len(taps) - 1) / 2
    lag = np.average(places, weights=weights)
    gaps = np.arange(-SINC_REACH, SINC_REACH + 1) + lag - round(lag)
    sinc = np.sinc(gaps) * np.sinc(gaps / (SINC_REACH + 1))
    return np.convolve(np.roll(np.pad(taps, len(taps)), -round(lag)), sinc / sinc.sum())
