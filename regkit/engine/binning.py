"""What is registered of a volume: no scanner's padding and, if it is large, only the means of blocks."""

import math

import numpy as np

from regkit.base.arrays import Array, Mask
from regkit.images.quantity import air_in
from regkit.images.volume import Volume
from regkit.kernels import kernels_for

MOST_VOXELS = 2**24
"""In what is registered. Each costs about 15 bytes, and more add little: no stage takes as many samples."""

_ALIKE = 1.5  # Axes whose voxels are within this factor of the finest are halved with it.
_BELOW_AIR = 100  # Hounsfield units. What is lower still is padding, whose round edge stays with the scanner.


def factors_for(volume: Volume) -> tuple[int, ...]:
    """How many voxels along (x, y, z) go into a block. The finest axes are halved first."""
    factors, sides = np.ones(3, int), np.array(volume.frame.shape[::-1])
    while math.prod((sides // factors).tolist()) > MOST_VOXELS:
        sizes = np.where(sides // factors > 1, factors * volume.spacing, np.inf)
        factors[sizes < _ALIKE * sizes.min()] *= 2
    return tuple(factors.tolist())


def binned(volume: Volume, factors: tuple[int, ...]) -> tuple[Array, Mask]:
    """The mean of each block's valid voxels, and whether most of them are. It works a slab at a time."""
    air = air_in(volume.voxels)

    def read(window: tuple[slice, ...]) -> tuple[Array, Mask]:
        grey, mask = volume.replace(voxels=volume.voxels[window]).grey(), volume.mask[window]
        return grey, mask if air is None else mask & (grey > air - _BELOW_AIR)

    if max(factors) == 1:
        return read(np.s_[:, :, :])
    depth, *plane = (side // factor for side, factor in zip(volume.frame.shape, factors[::-1], strict=True))
    (x, y, z), pool = factors, kernels_for(3).pool
    dtype = np.result_type(volume.voxels.real.dtype, np.float32)
    means, valid = np.empty((depth, *plane), dtype), np.empty((depth, *plane), bool)
    for index in range(depth):
        grey, mask = read(np.s_[index * z : (index + 1) * z, : plane[0] * y, : plane[1] * x])
        share = np.ones(plane, dtype) if mask.all() else pool(mask.astype(dtype), (1, *plane))
        means[index] = pool(np.where(mask, grey, 0).astype(dtype), (1, *plane)) / np.maximum(share, 1e-6)
        valid[index] = share > 0.49
    return means, valid
