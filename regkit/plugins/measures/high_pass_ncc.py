"""Normalized cross-correlation of what is left when local means are taken off."""

from collections.abc import Callable
from typing import Self

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask, kernels_for
from regkit.plugins.measures.ncc import Ncc

_NCC = Ncc()


@attrs.frozen
class HighPassNcc:
    """The correlation of the bands, each less its mean in a window about each sample, from -1 to 1.

    The means are taken within the overlap, so both images meet the same border. A decomposition filters each
    image up to its own, which pulls the answer by tenths of a pixel where the overlap is thin. So this suits
    the grey values of neighbouring tiles, whose shading differs.

    Attributes:
        window: Samples along the window's side, an odd number. A narrower one bears more shading.
    """

    window: int = attrs.field(default=13, validator=[attrs.validators.ge(3), attrs.validators.le(255)])

    def __attrs_post_init__(self) -> None:
        if not self.window % 2:
            raise ValueError(f"'window' must be odd: {self.window}")

    def for_dimension(self, ndim: int) -> Self:
        return self

    def _sums(self, bands: Bands) -> Bands:
        mean = kernels_for(bands.ndim - 1).mean
        sums = [mean(band, self.window, zeros=True) for band in bands]
        return sums[0][None] if len(sums) == 1 else np.array(sums)

    def _filter(self, mask: Mask) -> tuple[Callable[[Bands], Bands], Array]:
        """The filter, and the share of a window's sum that is taken off each sample."""
        weight = mask.astype(np.float32)
        first = int(mask.argmax())
        shares = weight / np.maximum(self._sums(weight[None]), 1e-6)

        def high_pass(bands: Bands) -> Bands:
            # Counted from one of its own samples, a flat band is 0, and not its rounding errors.
            within = (bands - bands.reshape(len(bands), -1)[:, first].reshape(-1, *[1] * mask.ndim)) * weight
            return np.asarray(within - self._sums(within) * shares)

        return high_pass, shares

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        high_pass, _ = self._filter(mask)
        return _NCC.score(high_pass(reference), high_pass(moving), mask)

    def chance(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return 0.0

    def features(self, bands: Bands, mask: Mask) -> Bands:
        return _NCC.features(self._filter(mask)[0](bands), mask)

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        high_pass, shares = self._filter(mask)
        score, slope, curvature = _NCC.terms(high_pass(reference), high_pass(moving), mask)
        return score, slope - self._sums(slope * shares) * mask, curvature
