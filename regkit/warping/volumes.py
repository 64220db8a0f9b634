"""`warp` for volumes: the same choices as for an image, drawn in three dimensions."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import translation
from regkit.geometry.transform import Linear, Transform
from regkit.images.arrays import numeric
from regkit.images.image import Image
from regkit.images.volume import Volume, background_of
from regkit.warping.blocks import VolumeResampler
from regkit.warping.canvas import CanvasName, canvas_for
from regkit.warping.labels import ROWS
from regkit.warping.regridding import on_grids
from regkit.warping.sampling import Interpolation
from regkit.warping.tiles import has_gaps
from regkit.warping.values import fill_for, method_for


def warp_volume(
    given: Image | Volume | ArrayLike,
    transform: Transform,
    *,
    interpolation: Interpolation | None,
    labels: bool,
    fill: ArrayLike | None,
    canvas: CanvasName,
    antialias: bool,
    masked: bool,
    channel_axis: int | None,
) -> Volume | Array:
    if transform.ndim != 3:
        raise InputError("this transform is between images, so it cannot move a volume; take a slice")
    source, axis = (given, 3) if isinstance(given, Volume) else _from_array(given, channel_axis)
    transform = on_grids(transform, moving=source.frame)
    if transform.reference is None:
        transform = transform.between(reference=source.frame, moving=transform.moving)
    grid, sheet = canvas_for(transform, source.frame.shape, canvas), _sheet(source)
    back = transform.inverse @ Linear(translation(grid.left, grid.top, grid.front))
    still = isinstance(back, Linear) and np.allclose(back.matrix, np.eye(4), rtol=0, atol=1e-9)
    method, labels = method_for(sheet, interpolation, labels, still)
    filler = fill_for(sheet, fill)
    voxels, valid = VolumeResampler(source, back, grid.frame.shape, filler, method, antialias).draw()
    if isinstance(given, Volume) and not masked:
        metadata = source.metadata if still and grid.frame == source.frame else source.metadata.regridded()
        quantity = attrs.evolve(source.quantity, kind="labels") if labels else source.quantity
        return source.replace(
            voxels=voxels, mask=valid, frame=grid.frame, metadata=metadata, quantity=quantity
        )
    if masked or isinstance(given, np.ma.MaskedArray):
        hidden = ~valid if voxels.ndim == 3 else np.repeat(~valid[..., None], source.channels, axis=3)
        voxels = np.ma.MaskedArray(voxels, hidden)
    return voxels if voxels.ndim == 3 else np.moveaxis(voxels, 3, axis)


def _from_array(given: Image | ArrayLike, channel_axis: int | None) -> tuple[Volume, int]:
    """The volume, and the axis at which the array has its channels."""
    if isinstance(given, Image) or (array := numeric(given, "volume")).ndim not in (3, 4):
        raise InputError("this transform is between volumes, so it needs a volume, and not one image")
    array = given if isinstance(given, np.ma.MaskedArray) else array
    if channel_axis is not None and (array.ndim == 3 or channel_axis not in range(-4, 4)):
        raise InputError(f"channel_axis: a volume of shape {array.shape} has no channels at {channel_axis}")
    axis = 3 if channel_axis is None else channel_axis
    return Volume(array if array.ndim == 3 else np.moveaxis(array, axis, 3)), axis


def _sheet(volume: Volume) -> Image:
    """Some of its rows as an image, to show what its values are. Rows of one value would show nothing."""
    varied = np.argwhere([(each != each[:, :1]).reshape(len(each), -1).any(axis=1) for each in volume.voxels])
    rows = tuple(varied[:: len(varied) // ROWS + 1].T) if len(varied) else (np.zeros(1, int),) * 2
    quantity = attrs.evolve(volume.quantity, background=_background(volume))
    mask = volume.mask[rows]
    return Image(volume.voxels[rows], mask, Frame(mask.shape), metadata=volume.metadata, quantity=quantity)


def _background(volume: Volume) -> float | None:
    if (known := background_of(volume)) is not None:
        return known
    gapped = volume.voxels.dtype.kind in "fc" and has_gaps(volume.mask)
    return np.nan if gapped and any(np.isnan(plane).any() for plane in volume.voxels) else None
