"""Warping a whole image: at once, or block by block as a huge result is read."""

import math
from functools import partial
from typing import Any, get_args, overload

import attrs
import cv2
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Mask, Window
from regkit.base.errors import InputError, unknown
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform
from regkit.images.arrays import channel_axis_of, from_array, numeric
from regkit.images.image import Image, holds, present
from regkit.images.windows import is_huge, relative, shape_of, whole
from regkit.warping.canvas import CanvasName, canvas_for
from regkit.warping.sampling import Interpolation
from regkit.warping.tiles import Resampler, has_gaps


@overload
def warp(image: Image, transform: Transform, **options: Any) -> Image: ...
@overload
def warp(image: ArrayLike, transform: Transform, **options: Any) -> Array: ...
def warp(  # type: ignore[misc]
    image: Image | ArrayLike,
    transform: Transform,
    *,
    interpolation: Interpolation | None = None,
    labels: bool = False,
    fill: ArrayLike | None = None,
    canvas: CanvasName = "reference",
    antialias: bool = True,
    masked: bool = False,
    channel_axis: int | None = None,
) -> Image | Array:
    """Resample the moving image onto the reference's grid, keeping its dtype and channels.

    Args:
        image: An `Image`, or an array of any layout, with the shape that the transform was fitted to.
        transform: From the moving image to the reference.
        interpolation: "nearest", "linear" (the default) or "cubic".
        labels: Whether the values are labels: then the result holds only those values, and `fill`.
        fill: The value where there is no data, or one for each channel. By default it is the image's
            nodata value, or NaN if the image holds any, or else 0.
        canvas: "reference", or the box around the "union" or the "intersection" of the two images.
        antialias: Whether to blur first if the image shrinks by 1.5 or more.
        masked: Whether to return a masked array, which hides the pixels that have no data.
        channel_axis: The axis of a 3-D array that holds channels, if its shape does not tell.

    Returns:
        For an `Image`, an `Image`, whose `mask` says which pixels have data. For an array, an array
        in the same layout, masked if it was. A huge `Image` is lazy, unless it comes of a huge one in memory.
    """
    if not isinstance(transform, Transform):
        raise InputError(f"expected a transform, not {type(transform).__name__}; wrap a matrix in Planar")
    array = None if isinstance(image, Image) else numeric(image, "image")
    source = (
        image if isinstance(image, Image) else _plain(image) or from_array(image, channel_axis=channel_axis)
    )
    if array is not None and source.alpha and not isinstance(image, np.ma.MaskedArray):
        # An array's alpha is only a guess, and a wrong one must not erase the other channels.
        source = attrs.evolve(source, mask=Image.of(source.pixels).mask)
    shape = source.frame.shape
    if transform.moving and transform.moving.shape != shape:
        raise InputError(
            f"the image has shape {shape}, but the transform is for one of shape {transform.moving.shape}; "
            "for a resized copy, use at_resolution"
        )
    method, grid = _method(interpolation, labels), canvas_for(transform, shape, canvas)
    resampler = Resampler(transform, shape, grid, _fill(source, fill), method, antialias)
    apart = _gaps_differ(source)
    if array is None and not masked and is_huge(grid.frame.shape) and (kept := _unchanging(source)):
        return Image.lazily(partial(_draw_bands, kept, resampler, apart), grid.frame)
    result = _draw_bands(source, resampler, apart, whole(grid.frame.shape))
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
    """One band of finite floats, with no mask built: that would cost a third of the warp."""
    if type(array) is not np.ndarray or array.ndim != 2 or array.dtype != np.float32 or not array.size:
        return None
    finite = math.isfinite(cv2.sumElems(array)[0])
    return Image(array, np.broadcast_to(True, array.shape), Frame(array.shape)) if finite else None


def _unchanging(image: Image) -> Image | None:
    """The image in a form that the caller cannot change before it is drawn, if that costs little."""
    if image.lazy:
        return image
    if is_huge(image.frame.shape):
        return None
    return attrs.evolve(image, pixels=image.pixels.copy(), mask=image.mask.copy())


def _method(interpolation: Interpolation | None, labels: bool) -> Interpolation:
    if interpolation is not None and interpolation not in get_args(Interpolation):
        raise InputError(unknown("interpolation", interpolation, get_args(Interpolation)))
    if labels and interpolation not in (None, "nearest"):
        raise InputError(f"labels cannot be mixed by {interpolation} interpolation; leave it out")
    return "nearest" if labels else interpolation or "linear"


def _fill(image: Image, fill: ArrayLike | None) -> Array:
    """The fill for each channel, in the image's dtype. Unless it is given, opacity is filled with 0."""
    pixels = image.corner
    if fill is None:
        fill = image.nodata if image.nodata is not None else np.nan if _holds_nan(image) else 0
    value = numeric(fill, "fill")
    if not holds(pixels.dtype, value):
        raise InputError(f"fill: {pixels.dtype} pixels cannot hold {fill!r}")
    if value.shape not in ((), (image.channels,), pixels.shape[2:]):
        raise InputError(f"fill: give one value, or one for each of the {image.channels} channels")
    if image.alpha and value.shape != pixels.shape[2:]:
        value = np.append(np.broadcast_to(value, image.channels), 0)
    return np.resize(value, pixels.shape[2:]).astype(pixels.dtype)


def _holds_nan(image: Image) -> bool:
    floating = image.corner.dtype.kind in "fc"
    return floating and any(has_gaps(part.mask) and np.isnan(part.pixels).any() for _, part in image.parts())


def _gaps_differ(image: Image) -> bool:
    """Whether some pixel is missing in one channel and present in another."""
    if image.channels == 1 or image.alpha or (image.nodata is None and image.corner.dtype.kind not in "fc"):
        return False
    gaps = (present(part.pixels[~part.mask], image.nodata) for _, part in image.parts())
    return any((there.any(axis=1) != there.all(axis=1)).any() for there in gaps)


def _draw_bands(image: Image, resampler: Resampler, apart: bool, window: Window) -> Image:
    """Draw a window of the canvas. Channels are drawn `apart` where a gap in one would erase the others."""
    if apart:
        bands = [
            _draw(image.channel(index), attrs.evolve(resampler, fill=np.array(resampler.fill[index])), window)
            for index in range(image.channels)
        ]
        pixels = np.stack([band[0] for band in bands], axis=2)
        valid = np.logical_and.reduce([band[1] for band in bands])
    else:
        pixels, valid = _draw(image, resampler, window)
    return attrs.evolve(
        image, pixels=pixels, mask=valid, frame=Frame(shape_of(window)), metadata=image.metadata.regridded()
    )


def _draw(image: Image, resampler: Resampler, within: Window) -> tuple[Array, Mask]:
    def read(window: Window) -> tuple[Array, Mask]:
        part = image.crop(window)
        return part.pixels, part.mask

    windows, shape = list(resampler.windows(within)), shape_of(within)
    if len(windows) == 1:
        return resampler.tile(read, windows[0])
    pixels, valid = np.empty(shape + image.corner.shape[2:], image.corner.dtype), np.empty(shape, bool)
    for window in windows:
        place = relative(window, within)
        pixels[place], valid[place] = resampler.tile(read, window)
    return pixels, valid
