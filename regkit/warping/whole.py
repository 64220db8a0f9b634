"""Warping a whole image: at once, or block by block as a huge result is read."""

import math
from typing import Any, overload

import attrs
import cv2
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform
from regkit.images.arrays import channel_axis_of, from_array, numeric
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.images.windows import is_huge, whole
from regkit.warping.canvas import CanvasName, canvas_for
from regkit.warping.drawing import Drawing
from regkit.warping.resolution import on_map
from regkit.warping.sampling import NATIVE, Interpolation
from regkit.warping.values import resampler_for
from regkit.warping.volumes import warp_volume


@overload
def warp(image: Image, transform: Transform, **options: Any) -> Image: ...
@overload
def warp(image: Volume, transform: Transform, **options: Any) -> Volume: ...
@overload
def warp(image: Image | Volume, transform: Transform, **options: Any) -> Image | Volume: ...
@overload
def warp(image: ArrayLike, transform: Transform, **options: Any) -> Array: ...
def warp(  # type: ignore[misc]
    image: Image | Volume | ArrayLike,
    transform: Transform,
    *,
    interpolation: Interpolation | None = None,
    labels: bool = False,
    fill: ArrayLike | None = None,
    canvas: CanvasName = "reference",
    antialias: bool = True,
    masked: bool = False,
    channel_axis: int | None = None,
) -> Image | Volume | Array:
    """Resample the moving image onto the reference's grid, keeping its dtype and channels.

    Args:
        image: An `Image`, or an array of any layout, with the shape that the transform was fitted to.
            A georeferenced `Image` may be on another grid in the moving image's coordinate system.
            Between volumes it is a `Volume`, on any grid in the moving one's space, or an array [z, y, x].
        transform: From the moving image to the reference.
        interpolation: "nearest", "linear" or "cubic". The default is linear, but for labels and masks.
        labels: Whether the values are labels: then the result holds only those values, and `fill`.
        fill: The value where there is no data, or one for each channel. By default it is the image's
            nodata value, or air in CT, or NaN if the image holds any, or else 0.
        canvas: "reference", or the box around the "union" or the "intersection" of the two images.
        antialias: Whether to blur first if the image shrinks by 1.5 or more.
        masked: Whether to return a masked array, which hides the pixels that have no data.
        channel_axis: The axis of a 3-D array that holds channels, if its shape does not tell.

    Returns:
        For an `Image`, an `Image`, whose `mask` says which pixels have data. For an array, an array
        in the same layout, masked if it was. A huge `Image` is lazy, unless it comes of a huge one in memory.
        A `Volume` gives a `Volume`.
    """
    if not isinstance(transform, Transform):
        raise InputError(f"expected a transform, not {type(transform).__name__}; wrap a matrix in Planar")
    if transform.ndim == 3 or isinstance(image, Volume):
        return warp_volume(
            image,
            transform,
            interpolation=interpolation,
            labels=labels,
            fill=fill,
            canvas=canvas,
            antialias=antialias,
            masked=masked,
            channel_axis=channel_axis,
        )
    array = None if isinstance(image, Image) else numeric(image, "image")
    source = (
        image if isinstance(image, Image) else _plain(image) or from_array(image, channel_axis=channel_axis)
    )
    if array is not None and source.alpha and not isinstance(image, np.ma.MaskedArray):
        # An array's alpha is only a guess, and a wrong one must not erase the other channels.
        source = attrs.evolve(source, mask=Image.of(source.pixels).mask)
    shape = source.frame.shape
    if transform.moving and transform.moving.shape != shape:
        if (placed := on_map(transform, source.frame)) is None:
            raise InputError(
                f"the image has shape {shape}, but the transform is for one of shape "
                f"{transform.moving.shape}; for a resized copy, use at_resolution"
            )
        transform = placed
    if transform.reference is None:
        transform = transform.between(reference=source.frame, moving=transform.moving)
    grid = canvas_for(transform, shape, canvas)
    resampler = resampler_for(source, transform, grid, interpolation, labels, fill, antialias)
    if fill is not None and np.size(fill) == 1:  # so that no writer puts its own mark in the gaps
        quantity = attrs.evolve(source.quantity, background=resampler.fill.flat[0].item())
        source = attrs.evolve(source, quantity=quantity)
    if resampler.labels:  # so that no writer blends them in a pyramid
        source = attrs.evolve(source, quantity=attrs.evolve(source.quantity, kind="labels"))
    lazy = array is None and not masked and is_huge(grid.frame.shape)
    if lazy and (kept := _unchanging(source)):
        return Image.lazily(Drawing(kept, resampler), grid.frame)
    if array is None and fill is None and resampler.still and _marks_its_gaps(source):
        metadata = source.metadata if grid.frame == source.frame else source.metadata.regridded()
        result = attrs.evolve(source, pixels=source.pixels.copy(), mask=source.mask.copy(), metadata=metadata)
    else:
        result = Drawing(source, resampler)(whole(grid.frame.shape))
    if array is None and not masked:
        return attrs.evolve(result, frame=grid.frame)
    pixels, valid = result.pixels, result.mask
    if masked or (type(image) is not np.ndarray and isinstance(image, np.ma.MaskedArray)):
        hidden = ~valid if pixels.ndim == 2 else np.repeat(~valid[..., None], pixels.shape[2], axis=2)
        pixels = np.ma.MaskedArray(pixels, hidden)
    if array is None:
        return pixels
    if (axis := channel_axis_of(array.shape[-3:], channel_axis, "image")) is not None:
        pixels = np.moveaxis(pixels, 2, axis)
    return pixels.reshape(array.shape[:-3] + pixels.shape).astype(array.dtype, copy=False)


def _plain(array: ArrayLike) -> Image | None:
    """One band with no gaps, and no mask built: that would cost a third of the warp."""
    if type(array) is not np.ndarray or array.ndim != 2 or array.dtype not in NATIVE or not array.size:
        return None
    finite = array.dtype.kind != "f" or math.isfinite(cv2.sumElems(array)[0])
    return Image(array, np.broadcast_to(True, array.shape), Frame(array.shape)) if finite else None


def _unchanging(image: Image) -> Image | None:
    """The image in a form that the caller cannot change before it is drawn, if that costs little."""
    if image.lazy:
        return image
    if is_huge(image.frame.shape):
        return None
    return attrs.evolve(image, pixels=image.pixels.copy(), mask=image.mask.copy())


def _marks_its_gaps(image: Image) -> bool:
    """Whether its pixels alone show which are missing, so that those need no fill."""
    return np.array_equal(image.mask, Image.of(image.pixels, alpha=image.alpha, nodata=image.nodata).mask)
