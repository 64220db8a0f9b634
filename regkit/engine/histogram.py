"""The smooth joint histogram behind `mi`, `joint-entropy` and the evidence on smooth images.

A sample is shared between its two nearest bins on each axis, and the histogram is then blurred. So it
changes smoothly with each value, and a few hundred samples are enough to fill it.
"""

from collections.abc import Callable
from functools import cache
from typing import Self

import attrs
import numpy as np
from attrs.validators import ge, le

from regkit.base.arrays import Array, Bands, Mask

BLUR = np.array([0.25, 0.5, 0.25])

FLAT = 1e-4
"""A band that spreads less than this holds only rounding errors."""

OUTLIERS = 0.002
"""The share of samples at each end that may not stretch the bins: higher flattens more real highlights."""


@attrs.frozen(kw_only=True)
class Binning:
    """The option and the training that both measures have."""

    bins: int = attrs.field(default=32, validator=[ge(4), le(256)])

    def for_dimension(self, ndim: int) -> Self:
        return self

    def binned(self, reference: Bands, moving: Bands, mask: Mask) -> tuple["Binned", "Binned"]:
        """Both images' samples among the bins."""
        return Binned(reference, mask, self.bins), Binned(moving, mask, self.bins)

    def fit(self, bands: Bands, mask: Mask) -> Callable[[Bands], Bands]:
        """Map each band's range under `mask` to 0..1, once, so that bins do not move with the overlap."""
        values = np.sort(bands[:, mask] if mask.any() else bands.reshape(len(bands), -1), axis=1)
        skipped = int(OUTLIERS * values.shape[1])
        low, high = values[:, skipped], values[:, -1 - skipped]
        # On an empty background, the outliers are the picture.
        sparse = high - low < FLAT
        low, high = np.where(sparse, values[:, 0], low), np.where(sparse, values[:, -1], high)
        gain = 1 / np.maximum(high - low, FLAT)
        each = (..., *[None] * mask.ndim)
        return lambda bands: np.clip((bands - low[each]) * gain[each], 0, 1)


class Binned:
    """One image's samples under a mask, placed among bins. Arrays are indexed by (band, sample).

    Attributes:
        lower: The bin at or below each sample.
        upper_share: How much of the sample goes to the next bin.
    """

    def __init__(self, bands: Bands, mask: Mask, bins: int) -> None:
        places = bands.reshape(len(bands), -1).compress(mask.ravel(), axis=1).clip(0, 1) * (bins - 1)
        lower = np.minimum(np.floor(places), bins - 2)
        self.bins = bins
        self.lower = lower.astype(np.int32)
        self.upper_share = places - lower

    def counts(self) -> Array:
        """The samples between each bin and the next: (bands, bins)."""
        return np.array([np.bincount(lower, minlength=self.bins) for lower in self.lower])

    def entropy(self) -> float:
        """The entropy of the blurred histogram, as a mean over bands."""
        upper = np.array(
            [np.bincount(*band, self.bins) for band in zip(self.lower, self.upper_share, strict=True)]
        )
        shared = self.counts() - upper + np.roll(upper, 1, axis=1)
        return entropy(shared @ blur_matrix(self.bins).T / self.lower.shape[1])

    def freedom(self) -> Array:
        """Each band's degrees of freedom: one less than the bins it fills, allowing for their blur."""
        counts, below = self.counts()[:, :-1], blur_matrix(self.bins)[:, :-1].T
        above = blur_matrix(self.bins)[:, 1:].T
        weight, square = (below + above) / 2, (below**2 + below * above + above**2) / 3
        return np.asarray(((counts @ square) / np.maximum(counts @ weight, 1e-12)).sum(axis=1) - 1)


def cells(reference: Binned, moving: Binned) -> Array:
    """Each sample's lower corner, as a flat index into an array of (bands, bins, bins)."""
    bands = np.arange(len(reference.lower))[:, None]
    return np.asarray(reference.lower * reference.bins + moving.lower + bands * reference.bins**2)


def joint(reference: Binned, moving: Binned) -> Array:
    """Probabilities indexed by (band, reference bin, moving bin), with a bin more at each end."""
    (bands, samples), bins = reference.lower.shape, reference.bins
    corner, down, across = (
        cells(reference, moving).ravel(),
        reference.upper_share.ravel(),
        moving.upper_share.ravel(),
    )
    whole, below, beside, both = (
        np.bincount(corner, share, bands * bins**2).reshape(bands, bins, bins)
        for share in (None, down, across, down * across)
    )
    counts = whole - below - beside + both
    counts[:, 1:] += (below - both)[:, :-1]
    counts[:, :, 1:] += (beside - both)[:, :, :-1]
    counts[:, 1:, 1:] += both[:, :-1, :-1]
    return np.asarray(blur_matrix(bins) @ counts @ blur_matrix(bins).T / samples)


@cache
def blur_matrix(bins: int) -> Array:
    """The (bins + 2, bins) matrix that blurs a histogram and loses nothing at its ends."""
    return np.array([np.convolve(row, BLUR) for row in np.eye(bins)]).T


def logarithm(probabilities: Array) -> Array:
    """A logarithm that is finite for empty bins."""
    return np.asarray(np.log(np.maximum(probabilities, 1e-12)))


def entropy(probabilities: Array) -> float:
    """The entropy, in nats, of the distribution along all axes but the first, as a mean over that one."""
    return -float((probabilities * logarithm(probabilities)).sum()) / len(probabilities)


def information(joint: Array) -> float:
    """The mutual information of a `joint` histogram, in nats, as a mean over bands."""
    return entropy(joint.sum(axis=1)) + entropy(joint.sum(axis=2)) - entropy(joint)


def derivatives(
    reference: Binned, moving: Binned, joint: Array, worth: Array, mask: Mask
) -> tuple[Bands, Bands]:
    """The slope and curvature, by each moving value, of the samples' mean `worth`, which each cell has.

    The slope is exact. The curvature is the Fisher information of a moving value, given its partner.
    """
    bins, down, blur = reference.bins, reference.upper_share, blur_matrix(reference.bins)
    gain, kind = bins - 1, down.dtype
    rise = (np.diff(blur.T @ worth @ blur, axis=2, append=0).ravel() * (gain / down.size)).astype(kind)
    corner = cells(reference, moving)
    slopes = rise.take(corner) + (rise[bins:] - rise[:-bins]).take(corner) * down
    fisher = (_fisher_information(joint) @ blur * (gain**2 / down.size)).astype(kind)
    slope, curvature = np.zeros((2, len(down), *mask.shape), np.float32)
    for band, lower in enumerate(reference.lower):
        slope[band][mask], curvature[band][mask] = slopes[band], fisher[band].take(lower)
    return slope, curvature


def _fisher_information(joint: Array) -> Array:
    """For each reference bin, how sharply it fixes the moving value: 1 / variance in bins, for a normal."""
    rises = np.diff(np.sqrt(np.maximum(joint, 0)), axis=2)
    return np.asarray(4 * np.square(rises).sum(axis=2) / np.maximum(joint.sum(axis=2), 1e-12))


def spurious_information(reference: Binned, moving: Binned) -> float:
    """The mutual information that this few unrelated samples would show: half their mean chi-square."""
    return float(np.log1p(reference.freedom() * moving.freedom() / reference.lower.shape[1]).mean() / 2)
