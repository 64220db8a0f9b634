"""A decomposition, with a fast path."""

import attrs
import cv2
import numpy as np

from regkit.plugin import Bands, Grey, Mask


@attrs.frozen
class EdgeStrength:
    """The gradient's length, which is the same if the contrast is inverted.

    Attributes:
        step: Pixels averaged along each side of a sample.
    """

    step: int = attrs.field(default=2, validator=attrs.validators.ge(1))

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        smooth = cv2.GaussianBlur(image, (0, 0), self.step / 2)
        length = np.hypot(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)) / 8
        # A block's mean lies at its centre, which is where regkit takes each sample to be.
        size = image.shape[1] // self.step, image.shape[0] // self.step
        return cv2.resize(length, size, interpolation=cv2.INTER_AREA)[None]

    def turn(self, bands: Bands, radians: float) -> Bands:
        """Optional. A length has no direction, so regkit may warp the band and skip `decompose`."""
        return bands
