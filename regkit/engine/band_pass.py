"""Detail at one scale: what two images from one sensor agree on, however dim or sparse they are."""

from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask, quantile
from regkit.kernels import kernels_for

_FINE, _COARSE = 0.8, 3.0  # samples of blur: the first takes out noise, and the second the shading
_REGION = 4.0  # samples over which energy is evened out
_EMPTY = 0.3  # of the mean energy: keeps empty regions from being raised to the level of the others
_MAD = 1.48  # standard deviations of normal noise in its median size


@attrs.frozen
class BandPass:
    """A difference of Gaussians as one band: the grey values without their noise and their shading.

    Unlike edge directions, bright things count for more than faint ones, so it finds stars, beads and dim
    scenes. The images' contrasts must rise and fall together. The stage's resolution sets its scale.

    Attributes:
        even: Whether to even out its energy from place to place, so that no one object outvotes the rest.
        floor: Standard deviations of the background to take off each value. With about 3, a few beads on an
            empty field are not drowned by its noise.
    """

    even: bool = False
    floor: float = attrs.field(default=0.0, validator=attrs.validators.ge(0))

    @property
    def step(self) -> int:
        return 1

    def for_dimension(self, ndim: int) -> Self:
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        kernels = kernels_for(image.ndim)
        band: Grey = kernels.blur(image, _FINE) - kernels.blur(image, _COARSE)
        if self.floor and mask.any():
            reach = np.float32(self.floor * _MAD * quantile(np.abs(band[mask])))
            band -= np.clip(band, -reach, reach)
        if self.even:
            power = band * band * mask
            floor = np.float32(_EMPTY * power.sum() / max(np.count_nonzero(mask), 1) + 1e-12)
            band /= np.sqrt(kernels.blur(power, _REGION) + floor)
        return band[None]

    def turn(self, bands: Bands, radians: float) -> Bands:
        return bands

    def rotate(self, bands: Bands, rotation: Array) -> Bands:
        return bands
