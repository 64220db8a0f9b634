"""Edge directions: what two sensors agree on when they agree on nothing else."""

import math

import attrs
import cv2
import numpy as np

from regkit.base.arrays import Bands, Grey, Mask

_FAINT = 0.5  # of the mean gradient: weaker edges count for less, so that noise does not count in full
_POOL = 0.3  # samples of blur before pooling: more tolerates a coarser lattice, less locates better
_REGION = 3.0  # samples over which energy is evened out, so that no one object outvotes the rest
_COMMON = 0.85  # of a region's mean direction is taken out: a shared grain matches in too many places
_EMPTY = 0.3  # of the mean energy: keeps empty regions from being raised to the level of the others


@attrs.frozen
class Orientation:
    """Edge directions as two bands, the cosine and sine of twice the angle, so that contrast may be inverted.

    Directions are found on the pixels and then pooled, so texture too fine for the samples still shows.
    It is a poor choice for smooth images, such as PET, and for the last hundredths of a pixel.

    Attributes:
        step: Pixels pooled along each side of a sample.
    """

    step: int = attrs.field(default=2, validator=[attrs.validators.ge(1), attrs.validators.le(16)])

    @property
    def margin(self) -> int:
        return 0

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        size = image.shape[1] // self.step, image.shape[0] // self.step
        square = np.ones((3, 3), np.uint8)
        inner = cv2.erode(mask.view(np.uint8), square, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        along_x: Grey = cv2.Scharr(image, -1, 1, 0)
        along_y: Grey = cv2.Scharr(image, -1, 0, 1)
        xx, yy = along_x * along_x, along_y * along_y
        energy = xx + yy
        energy += np.float32((_FAINT * cv2.mean(np.sqrt(energy), inner)[0]) ** 2 + 1e-8)
        valid: Grey = inner.astype(np.float32)
        weight = np.divide(valid, energy, out=energy)
        xx -= yy
        xx *= weight
        along_x *= along_y
        along_x *= weight
        bands = np.array([self._pool(xx, size), 2 * self._pool(along_x, size)])
        valid = cv2.resize(valid, size, interpolation=cv2.INTER_AREA)
        area = max(float(valid.sum()), 1.0)
        cover = np.maximum(_regional(valid), 0.05)
        for band in bands:
            band -= _regional(band) * (_COMMON * valid / cover)
        power = bands[0] * bands[0] + bands[1] * bands[1]
        local = _regional(power) / cover
        bands /= np.sqrt(local + np.float32(_EMPTY * power.sum() / area + 1e-12))
        return bands

    def _pool(self, values: Grey, size: tuple[int, int]) -> Grey:
        blurred = cv2.GaussianBlur(values, (2 * math.ceil(self.step / 2) + 1,) * 2, _POOL * self.step)
        return cv2.resize(blurred, size, interpolation=cv2.INTER_AREA)

    def turn(self, bands: Bands, radians: float) -> Bands:
        cos, sin = math.cos(2 * radians), math.sin(2 * radians)
        turned: Bands = np.array([[cos, -sin], [sin, cos]], np.float32) @ bands.reshape(2, -1)
        return turned.reshape(bands.shape)


def _regional(values: Grey) -> Grey:
    return cv2.GaussianBlur(values, (2 * round(2 * _REGION) + 1,) * 2, _REGION)
