"""A volume: voxels in physical space."""

from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from regkit.base.arrays import Array, Mask, Matrix
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame, Physical
from regkit.geometry.matrices import is_affine, scaling
from regkit.geometry.places import Anatomy
from regkit.geometry.transform import numbers
from regkit.images.arrays import numeric
from regkit.images.image import Channel, Image, number_of, present
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity, air_in
from regkit.images.raster import Raster

_FLAT = 1e-6  # axes that span less than this share of a box with their lengths lie in a plane


@attrs.frozen(eq=False, init=False)
class Volume(Raster):
    """A 3-D scan. `np.asarray(volume)` gives its voxels, which are not copied.

    Args:
        voxels: Indexed [z, y, x], or [z, y, x, channel]. Channels are averaged for the fit.
        affine: 4x4, from a voxel's (x, y, z, 1) to LPS millimetres. It may be oblique or sheared.
        spacing: A voxel's size along (x, y, z) in millimetres, if its place is not known. With neither this
            nor `affine`, voxels are cubes of 1 mm.
        mask: Nonzero where the volume is to be used. NaN and infinity never are.

    Attributes:
        frame: Its grid.
        metadata: The rest of its file's header, which `write_volume` restores in the same format.
        quantity: What its values measure, which decides how they are resampled.
    """

    voxels: Array = attrs.field(repr=False)
    _mask: Mask = attrs.field(repr=False)
    frame: Frame
    metadata: Metadata = attrs.field(repr=False)
    quantity: Quantity = attrs.field(repr=False)

    def __init__(
        self,
        voxels: ArrayLike,
        affine: ArrayLike | None = None,
        *,
        spacing: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        values = _native(numeric(voxels, "voxels"))
        if values.ndim not in (3, 4) or not values.size:
            raise InputError(
                f"voxels: a volume is indexed [z, y, x] or [z, y, x, channel], not of shape {values.shape}"
            )
        frame, valid = _frame(values.shape[:3], affine, spacing), _finite(values)
        if isinstance(voxels, np.ma.MaskedArray):
            valid = valid & ~np.ma.getmaskarray(voxels).reshape(*frame.shape, -1).any(axis=3)
        if mask is not None:
            if (chosen := numeric(mask, "mask")).shape != frame.shape:
                raise InputError(f"mask: its shape is {chosen.shape}, but the volume's is {frame.shape}")
            valid = valid & present(chosen, 0)
        self.__attrs_init__(values, valid, frame, Metadata(), Quantity())

    @classmethod
    def of(cls, voxels: Array, frame: Frame, **fields: Any) -> Self:
        """Voxels on a grid that a reader has made, with any of `mask`, `metadata` and `quantity`."""
        volume = cls(voxels)
        if (mask := fields.pop("mask", None)) is None:
            mask = volume.mask
        elif any(volume.mask.strides):  # If all are finite, a mask that is spread over the slices stays so.
            mask = volume.mask & mask
        return volume.replace(frame=frame, mask=mask, **fields)

    def replace(self, **fields: Any) -> Self:
        """A copy with other `voxels`, `mask`, `frame`, `metadata` or `quantity`, which are not checked."""
        volume = object.__new__(type(self))
        volume.__attrs_init__(**{f.alias: getattr(self, f.name) for f in attrs.fields(Volume)} | fields)
        return volume

    @property
    def mask(self) -> Mask:
        """[z, y, x], True where valid."""
        return self._mask

    @property
    def affine(self) -> Matrix:
        """4x4, from a voxel's (x, y, z, 1) to LPS millimetres."""
        return self.frame.affine

    @property
    def spacing(self) -> tuple[float, ...]:
        """A voxel's size along (x, y, z), in millimetres."""
        return self.frame.spacing

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.voxels, dtype=dtype, copy=copy)

    @property
    def channels(self) -> int:
        """The number of values at each voxel."""
        return 1 if self.voxels.ndim == 3 else self.voxels.shape[3]

    def channel(self, index: Channel) -> Self:
        """One channel, by its number from 0 or by its name, as a volume of its own."""
        named = {number: channel.get("name") for number, channel in enumerate(self.metadata.channels)}
        index = number_of(index, [named.get(number) or "" for number in range(self.channels)])
        if self.voxels.ndim == 3:
            return self
        return self.replace(voxels=self.voxels[..., index], metadata=self.metadata.channel(index))

    def slice(self, index: int) -> Image:
        """The plane at one z, as an image on a plain grid."""
        plane = Image.of(self.voxels[index], mask=self.mask[index], metadata=self.metadata.regridded())
        return attrs.evolve(plane, quantity=self.quantity)

    def validity(self) -> Self:
        """The mask as a volume: 255 where there is data, and 0 elsewhere."""
        return self.of(self.mask * np.uint8(255), self.frame)

    def grey(self) -> Array:
        """One real value for each voxel: the mean of its channels."""
        values = np.abs(self.voxels) if self.voxels.dtype.kind == "c" else self.voxels
        if self.channels == 1:
            return values.reshape(values.shape[:3])
        with np.errstate(invalid="ignore", over="ignore"):  # masked voxels may hold anything
            return np.asarray(values.mean(axis=3, dtype=np.result_type(values.dtype, np.float32)))


def placed(shape: tuple[int, ...], affine: Matrix, **anatomy: Any) -> Frame:
    """The grid that an affine puts in LPS millimetres, with any of `Anatomy`'s other fields."""
    if affine.shape != (4, 4) or not is_affine(affine) or affine[3, 3] != 1:
        raise InputError("affine: expected a 4x4 matrix whose last row is 0, 0, 0, 1")
    steps = affine[:3, :3]
    if (
        not np.isfinite(affine).all()
        or abs(np.linalg.det(steps)) <= _FLAT * np.linalg.norm(steps, axis=0).prod()
    ):
        raise InputError("affine: it must be finite, and its three axes must not lie in one plane")
    return Frame(shape, physical=Physical.of(affine), anatomy=Anatomy(affine[:3].ravel(), **anatomy))


def spaced(shape: tuple[int, ...], spacing: ArrayLike) -> Frame:
    """The grid that knows no more than its voxels' size."""
    sides = numbers(spacing, "spacing")
    if sides.shape not in ((), (3,)) or not (np.isfinite(sides) & (sides > 0)).all():
        raise InputError(f"spacing: expected three sizes above 0, along (x, y, z), not {sides.tolist()}")
    return Frame(shape, physical=Physical.of(scaling(*np.broadcast_to(sides, 3))))


def _frame(shape: tuple[int, ...], affine: ArrayLike | None, spacing: ArrayLike | None) -> Frame:
    if affine is not None and spacing is not None:
        raise InputError("give a volume its affine or its spacing, not both: an affine holds the spacing")
    if affine is not None:
        return placed(shape, numbers(affine, "affine"))
    return Frame(shape) if spacing is None else spaced(shape, spacing)


def _native(values: Array) -> Array:
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def _finite(values: Array) -> Mask:
    """True where all channels are finite. If that is everywhere, it takes no memory."""
    if values.dtype.kind not in "fc" or all(np.isfinite(plane).all() for plane in values):
        return np.broadcast_to(True, values.shape[:3])
    return np.asarray(np.isfinite(values).reshape(*values.shape[:3], -1).all(axis=3))


def background_of(raster: Image | Volume) -> float | None:
    """What lies beyond it, if that is known, such as a CT's air."""
    known = raster.quantity.background
    return air_in(raster.voxels) if isinstance(raster, Volume) and not known else known
