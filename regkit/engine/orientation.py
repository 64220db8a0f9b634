"""Edge directions: what two sensors agree on when they agree on nothing else."""

import math
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Array, Bands, Grey, Mask
from regkit.kernels import kernels_for

# Of the mean gradient: weaker edges count for less, so that noise does not count in full. In a CT, all of the
# soft tissue's are far weaker than those of skin and bone.
_FAINT = {2: 0.5, 3: 0.12}
_POOL = 0.3  # samples of blur before pooling: more tolerates a coarser lattice, less locates better
_REGION = 3.0  # samples over which energy is evened out, so that no one object outvotes the rest
_COMMON = 0.85  # of a region's mean direction is taken out: a shared grain matches in too many places
_EMPTY = 0.3  # of the mean energy: keeps empty regions from being raised to the level of the others
_CLEAR = 2.0  # times a faint edge: one this strong adds half as much to the density as the strongest
_DENSITY = 0.7  # that band's root mean square: more misleads where two sensors stress different edges

# A basis of the symmetric 3x3 matrices that have no trace, in the order of a volume's bands.
_TRACELESS = np.array(
    [
        np.diag([1, -1, 0]),
        np.diag([-1, -1, 2]) / math.sqrt(3),
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 1], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
    ]
)


@attrs.frozen
class Orientation:
    """Edge directions as two bands, the cosine and sine of twice the angle, so that contrast may be inverted.

    In a volume they are five: the structure tensor without its trace. Directions are found on the pixels and
    then pooled, so texture too fine for the samples still shows. It is a poor choice for smooth images, such
    as PET, and for the last hundredths of a pixel.

    Attributes:
        step: Pixels pooled along each side of a sample.
        density: Whether to add a band for how thickly edges lie, which is the tensor's trace. Two cuts of one
            tissue share their holes and clumps, though few of their edges.
    """

    step: int = attrs.field(default=2, validator=[attrs.validators.ge(1), attrs.validators.le(16)])
    density: bool = False

    @property
    def margin(self) -> int:
        return 0

    def for_dimension(self, ndim: int) -> Self:
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        kernels, step = kernels_for(image.ndim), self.step
        inner = kernels.erode(mask.view(np.uint8), 1)
        valid: Grey = inner.astype(np.float32)
        bands = pooled(
            _tensor(kernels.scharr(image), valid, int(np.count_nonzero(inner)), trace=self.density), step
        )
        valid = kernels.pool(valid, bands.shape[1:])
        area = max(float(valid.sum()), 1.0)
        cover = np.maximum(_regional(valid), 0.05)
        if self.density:
            bands, trace = bands[:-1], bands[-1]
            trace -= _regional(trace) * valid / cover
        common = _COMMON * valid / cover
        for band in bands:
            band -= _regional(band) * common
        power = np.square(bands).sum(0)
        bands /= np.sqrt(_regional(power) / cover + np.float32(_EMPTY * power.sum() / area + 1e-12))
        if not self.density:
            return bands
        trace *= _DENSITY * math.sqrt(area / (float(np.vdot(trace, trace)) + 1e-12))
        return np.concatenate([bands, trace[None]])

    def turn(self, bands: Bands, radians: float) -> Bands:
        cos, sin = math.cos(2 * radians), math.sin(2 * radians)
        return _mixed(bands, np.array([[cos, -sin], [sin, cos]], np.float32))

    def rotate(self, bands: Bands, rotation: Array) -> Bands:
        turned = (rotation @ _TRACELESS @ rotation.T).reshape(5, 9)
        return _mixed(bands, (_TRACELESS.reshape(5, 9) @ turned.T / 2).astype(np.float32))


def pooled(bands: Bands | list[Grey], step: int) -> Bands:
    """Each band's smooth means over blocks of this side."""
    kernels, shape = kernels_for(bands[0].ndim), tuple(side // step for side in bands[0].shape)
    return np.array([kernels.pool(kernels.blur(b, _POOL * step, math.ceil(step / 2)), shape) for b in bands])


def _tensor(slopes: list[Grey], valid: Grey, count: int, *, trace: bool) -> list[Grey]:
    """The gradient's square in the traceless basis, weighted so that all clear edges count alike."""
    xx, yy, *zz = squares = [slope * slope for slope in slopes]
    energy = sum(squares[1:], xx)
    faint = _FAINT[valid.ndim] * float(np.vdot(np.sqrt(energy), valid)) / max(count, 1)
    traces = [valid * energy / (energy + np.float32((_CLEAR * faint) ** 2 + 1e-8))] if trace else []
    energy += np.float32(faint**2 + 1e-8)
    weight = np.divide(valid, energy, out=energy)
    bands = [(2 * depth - xx - yy) * weight / np.float32(math.sqrt(3)) for depth in zz]
    xx -= yy
    xx *= weight
    weight *= 2
    for index, slope in enumerate(slopes[:-1]):
        slope *= weight
        bands += [slope * other for other in slopes[index + 1 :]]
    return [xx, *bands, *traces]


def _mixed(bands: Bands, matrix: Array) -> Bands:
    """A trace, which may follow the bands that the matrix mixes, stays as it is."""
    mixed = (matrix @ bands[: len(matrix)].reshape(len(matrix), -1)).reshape(-1, *bands.shape[1:])
    return np.concatenate([mixed, bands[len(matrix) :]]) if len(bands) > len(matrix) else np.asarray(mixed)


def _regional(values: Grey) -> Grey:
    return kernels_for(values.ndim).blur(values, _REGION, round(2 * _REGION))
