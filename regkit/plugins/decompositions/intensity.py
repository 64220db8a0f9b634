"""The pixels themselves."""

from typing import Self

import attrs

from regkit.plugin import Bands, Grey, Mask


@attrs.frozen
class Intensity:
    """The grey values as one band: the sharpest choice, for a measure that copes with the contrast."""

    @property
    def step(self) -> int:
        return 1

    def for_dimension(self, ndim: int) -> Self:
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        return image[None]
