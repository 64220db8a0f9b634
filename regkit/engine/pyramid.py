"""Sampling one grey image or volume on any grid, without aliasing."""

import math
from functools import cached_property

import numpy as np

from regkit.base.arrays import Array, Grey, Mask, Matrix, Shape
from regkit.geometry.matrices import inverted, scaling
from regkit.images.padding import inpaint
from regkit.kernels import kernels_for
from regkit.kernels.interface import followed_by, gaussian

_NATIVE = 0.25  # variance, in pixels squared, of the blur that any sharp image is taken to have
_WANTED = 0.5  # that of every sampled image: more loses detail, less lets interpolation bias a shift
_SHARP = 0.35  # the same for a volume at its finest, which has few samples across any detail
_HALVED = 0.33  # that of a halved level

Level = tuple[int, ...]
"""How often each axis has been halved, x first."""


class Pyramid:
    """An image at halving sizes, each made when it is first needed. Fine axes are halved first."""

    def __init__(self, pixels: Grey, mask: Mask, matrix: Matrix) -> None:
        """`matrix` takes the coordinates that callers use to those of `pixels`."""
        self._kernels, self._matrix = kernels_for(pixels.ndim), matrix
        self._rates: list[float] = [1 / math.hypot(*step) for step in inverted(matrix)[:-1, :-1].T.tolist()]
        self._widest = (
            min(side / rate for side, rate in zip(pixels.shape[::-1], self._rates, strict=True)) / 4
        )
        weight = mask.view(np.uint8) * np.uint8(255)
        if not mask.all():
            pixels = inpaint(np.where(mask, pixels, np.float32(0)), mask.astype(np.float32))
            # Pinholes are painted over well enough to count, and as gaps they would leave no window whole.
            weight = self._kernels.erode(self._kernels.dilate(weight, 1), 1, zeros=False)
        self._levels: dict[Level, tuple[Grey, Array]] = {(0,) * pixels.ndim: (pixels, weight)}
        self._blurred: dict[tuple[Level, Level], Grey] = {}

    @cached_property
    def _doubled(self) -> Grey:
        # Linear interpolation moves fine detail by up to 0.02 px; from a doubled copy, by an eighth of that.
        pixels, _ = self._level((0,) * self._kernels.ndim)
        return self._kernels.double(pixels, tuple(2 * side for side in pixels.shape))

    def _level(self, level: Level) -> tuple[Grey, Array]:
        if level not in self._levels:
            axes = [count > 0 for count in level]
            pixels, weight = self._level(tuple(max(count - 1, 0) for count in level))
            self._levels[level] = self._kernels.halve(pixels, axes), self._kernels.halve(weight, axes)
        return self._levels[level]

    def sample(
        self, mapping: Matrix | Array, shape: Shape, stride: float, *, exact: bool = False
    ) -> tuple[Grey, Array]:
        """Sample at the places that `mapping` gives, which are about `stride` apart.

        Returns the pixels, and how valid each is, from 0 to 255. `exact` buys hundredths of a pixel.
        """
        kernels, reach = self._kernels, min(stride * 2 ** (-0.5 if exact else 0.15), self._widest)
        level = tuple(max(int(math.log2(reach * rate)), 0) for rate in self._rates)
        source, weight = self._level(level)
        mapping = followed_by(mapping, scaling(*(0.5**count for count in level)) @ self._matrix)
        wanted = _SHARP if exact and kernels.ndim == 3 else _WANTED
        variances = [
            wanted * max(stride * rate / 2**count, 1) ** 2 - (_HALVED if count else _NATIVE)
            for rate, count in zip(self._rates, level, strict=True)
        ]
        if exact and kernels.ndim == 2 and not any(level) and max(variances) < 0.4:
            (pixels,) = kernels.resample([self._doubled], followed_by(mapping, scaling(2)), shape)
            return pixels, kernels.resample([weight], mapping, shape)[0]
        key = level, tuple(round(2 * math.log2(max(variance, 0.1))) for variance in variances)
        if key not in self._blurred:
            self._blurred[key] = kernels.filter(source, [gaussian(2 ** (width / 4)) for width in key[1]])
        pixels, valid = kernels.resample([self._blurred[key], weight], mapping, shape)
        return pixels, valid
