"""What the formats of volumes share: a limit on size, and a slice as an image."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from regkit.base.arrays import Array, Matrix, Shape
from regkit.base.errors import InputError
from regkit.base.wording import option
from regkit.files.formats.header import ReadOptions, slice_of_patient
from regkit.geometry.frame import Frame, PixelSize
from regkit.geometry.matrices import identity, translation
from regkit.images.image import Image
from regkit.images.quantity import air_in
from regkit.images.volume import Volume

MAX_VOXELS = 2**32
"""The most values in a volume, which is read whole: 1,625 a side."""


def check_size(request: ReadOptions, shape: Shape, channels: int = 1) -> None:
    limit = MAX_VOXELS if request.max_pixels is None else request.max_pixels
    if math.prod(shape) * channels > limit:
        size = " x ".join(map(str, shape[::-1])) + " voxels" + f" x {channels} channels" * (channels > 1)
        raise InputError(
            f"its header claims {size}, past the limit of {limit:,}; "
            f"if that is right, raise {option('max_pixels')}"
        )


def slice_of(volume: Volume, index: int) -> Image:
    """One slice, with its pixel size and its place."""
    frame, plane = volume.frame, volume.slice(index)
    if frame.physical is None:
        return plane
    moved = frame.regridded(frame.shape, translation(0, 0, index))
    physical = slice_of_patient(moved.affine[:3, :2], moved.affine[:3, 3])
    size = PixelSize(frame.spacing[0], frame.spacing[1])
    return attrs.evolve(
        plane, frame=Frame(frame.shape[1:], pixel_size=size, physical=physical, anatomy=moved.anatomy)
    )


def chosen_slice(request: ReadOptions, depth: int, read: Callable[[], Volume]) -> Image:
    """The wanted slice of a file that can only be decoded whole."""
    (index,) = request.choose([depth], "slice")
    plane = slice_of(read(), index)
    return attrs.evolve(plane, quantity=attrs.evolve(plane.quantity, background=air_in(plane.pixels)))


def as_voxels(image: Image) -> tuple[Array, Matrix]:
    """An image's values and its affine to LPS: with two axes, unless it is a slice that needs three."""
    frame = image.frame
    if not (frame.anatomy and any(frame.anatomy.codes)):
        return image.pixels, frame.physical.matrix if frame.physical else identity(2)
    affine = frame.anatomy.matrix
    if np.allclose(affine[2], (0, 0, 1, 0)):
        return image.pixels, affine[np.ix_((0, 1, 3), (0, 1, 3))]
    return image.pixels[None], affine
