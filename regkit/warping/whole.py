"""Warping an image that is in memory."""

from typing import Any, get_args, overload

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.arrays import Array, Mask
from regkit.errors import InputError, unknown
from regkit.geometry.transform import Transform
from regkit.image import Image, channel_axis_of, from_array, holds, numeric, present
from regkit.warping.canvas import CanvasName, canvas_for
from regkit.warping.sampling import Interpolation
from regkit.warping.tiles import Resampler, Window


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
        in the same layout, masked if it was.
    """
    if not isinstance(transform, Transform):
        raise InputError(f"expected a transform, not {type(transform).__name__}; wrap a matrix in Planar")
    array = None if isinstance(image, Image) else numeric(image, "image")
    source = image if isinstance(image, Image) else from_array(image, channel_axis=channel_axis)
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
    pixels, valid = _draw_bands(source, resampler)
    result = attrs.evolve(source, pixels=pixels, mask=valid, frame=grid.frame)
    if array is None and not masked:
        return result
    if masked or (type(image) is not np.ndarray and isinstance(image, np.ma.MaskedArray)):
        hidden = ~valid if pixels.ndim == 2 else np.repeat(~valid[..., None], pixels.shape[2], axis=2)
        pixels = np.ma.MaskedArray(pixels, hidden)
    if array is None:
        return pixels
    if (axis := channel_axis_of(array.shape[-3:], channel_axis, "image")) is not None:
        pixels = np.moveaxis(pixels, 2, axis)
    return pixels.reshape(array.shape[:-3] + pixels.shape).astype(array.dtype, copy=False)


def _method(interpolation: Interpolation | None, labels: bool) -> Interpolation:
    if interpolation is not None and interpolation not in get_args(Interpolation):
        raise InputError(unknown("interpolation", interpolation, get_args(Interpolation)))
    if labels and interpolation not in (None, "nearest"):
        raise InputError(f"labels cannot be mixed by {interpolation} interpolation; leave it out")
    return "nearest" if labels else interpolation or "linear"


def _fill(image: Image, fill: ArrayLike | None) -> Array:
    """The fill for each channel, in the image's dtype. Unless it is given, opacity is filled with 0."""
    pixels = image.pixels
    if fill is None:
        gaps = pixels.dtype.kind in "fc" and not image.mask.all() and np.isnan(pixels).any()
        fill = image.nodata if image.nodata is not None else np.nan if gaps else 0
    value = numeric(fill, "fill")
    if not holds(pixels.dtype, value):
        raise InputError(f"fill: {pixels.dtype} pixels cannot hold {fill!r}")
    if value.shape not in ((), (image.channels,), pixels.shape[2:]):
        raise InputError(f"fill: give one value, or one for each of the {image.channels} channels")
    if image.alpha and value.shape != pixels.shape[2:]:
        value = np.append(np.broadcast_to(value, image.channels), 0)
    return np.resize(value, pixels.shape[2:]).astype(pixels.dtype)


def _draw_bands(image: Image, resampler: Resampler) -> tuple[Array, Mask]:
    """Draw all channels together, unless their gaps differ: a gap in one must not erase the others."""
    if image.channels > 1 and not image.alpha and not image.mask.all():
        there = present(image.pixels[~image.mask], image.nodata)
        if (there.any(axis=1) != there.all(axis=1)).any():
            bands = [
                _draw(image.channel(index), attrs.evolve(resampler, fill=np.array(resampler.fill[index])))
                for index in range(image.channels)
            ]
            return np.stack([band[0] for band in bands], axis=2), np.logical_and.reduce([b[1] for b in bands])
    return _draw(image, resampler)


def _draw(image: Image, resampler: Resampler) -> tuple[Array, Mask]:
    def read(window: Window) -> tuple[Array, Mask]:
        return image.pixels[window], image.mask[window]

    windows, shape = list(resampler.windows()), resampler.canvas.frame.shape
    if len(windows) == 1:
        return resampler.tile(read, windows[0])
    pixels, valid = np.empty(shape + image.pixels.shape[2:], image.pixels.dtype), np.empty(shape, bool)
    for window in windows:
        pixels[window], valid[window] = resampler.tile(read, window)
    return pixels, valid
