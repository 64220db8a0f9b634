"""A volume: voxels in physical space."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Mask
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame, Physical
from regkit.geometry.matrices import is_affine
from regkit.geometry.transform import numbers
from regkit.images.arrays import numeric
from regkit.images.image import present
from regkit.images.metadata import Metadata
from regkit.images.raster import Raster


@attrs.frozen(eq=False, init=False)
class Volume(Raster):
    """A 3-D scan.

    Args:
        voxels: Indexed [z, y, x].
        affine: 4x4, from a voxel's (x, y, z, 1) to LPS millimetres.
        mask: Nonzero where the volume is to be used. NaN and infinity never are.
    """

    voxels: Array = attrs.field(repr=False)
    _mask: Mask = attrs.field(repr=False)
    frame: Frame
    metadata: Metadata = attrs.field(repr=False)

    def __init__(
        self,
        voxels: ArrayLike,
        affine: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        metadata: Metadata | None = None,
    ) -> None:
        values, matrix = numeric(voxels, "voxels"), numbers(affine, "affine")
        if values.ndim != 3:
            raise InputError(f"voxels: a volume has three axes, [z, y, x], not shape {values.shape}")
        if matrix.shape != (4, 4) or not is_affine(matrix) or not 0 < abs(np.linalg.det(matrix)) < np.inf:
            raise InputError("affine: expected an invertible 4x4 matrix whose last row is 0, 0, 0, 1")
        valid = present(values, None)
        if mask is not None:
            if (chosen := numeric(mask, "mask")).shape != values.shape:
                raise InputError(f"mask: its shape is {chosen.shape}, but the volume's is {values.shape}")
            valid &= chosen != 0
        frame = Frame(values.shape, physical=Physical.of(matrix))
        self.__attrs_init__(values, valid, frame, metadata or Metadata())

    @property
    def mask(self) -> Mask:
        return self._mask

    def grey(self) -> Array:
        return np.abs(self.voxels) if self.voxels.dtype.kind == "c" else self.voxels
