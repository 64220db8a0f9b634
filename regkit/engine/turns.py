"""The rotations that a search tries, shared out between the two images."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from regkit.base.arrays import Array

_GOLDEN = math.pi * (3 - math.sqrt(5))


class Turns(NamedTuple):
    """One image is turned by each of `copies`, and the other by each of `spins`.

    The images are then transformed as often as the sum of the two counts, and compared at their product.

    Attributes:
        copies, spins: (n, ndim, ndim).
        whole: Whether they cover all of space's rotations, so that it does not matter where they start.
    """

    copies: Array
    spins: Array
    whole: bool = False

    @classmethod
    def in_plane(cls, radians: Array) -> Self:
        """Round a whole circle, turning the other image upside down stands in for half of the copies."""
        cos, sin, half = np.cos(radians), np.sin(radians), len(radians) // 2
        copies = np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)
        if len(copies) % 2 or not np.allclose(copies[half:], -copies[:half]):
            return cls(copies, np.eye(2)[None])
        return cls(copies[:half], np.array([np.eye(2), -np.eye(2)]))

    @classmethod
    def in_space(cls, vectors: Array) -> Self:
        """Those about each vector, by its length in radians."""
        return cls(_rotations(vectors), np.eye(3)[None])

    @classmethod
    def all_in_space(cls, step: float) -> Self:
        """Every rotation, `step` radians apart: copies tilt each direction on to z, and spins are about z."""
        count, around = math.ceil(4 * math.pi / step**2), round(2 * math.pi / step)
        # The directions spiral evenly over the sphere.
        down, azimuth = np.arccos(1 - (2 * np.arange(count) + 1) / count), _GOLDEN * np.arange(count)
        tilts = down[:, None] * np.stack([np.sin(azimuth), -np.cos(azimuth), np.zeros(count)], axis=1)
        spins = np.outer(np.arange(around) * 2 * math.pi / around, (0, 0, 1))
        return cls(_rotations(tilts), _rotations(spins), whole=True)


def _rotations(vectors: Array) -> Array:
    return np.array([cv2.Rodrigues(vector)[0] for vector in vectors])
