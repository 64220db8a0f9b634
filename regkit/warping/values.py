"""From what an image's values are, and what the caller asks, to how they are resampled."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Shape
from regkit.base.errors import InputError, unknown
from regkit.base.notices import notice
from regkit.base.wording import option
from regkit.geometry.matrices import centre_of, translation
from regkit.geometry.transform import Planar, Transform
from regkit.images.arrays import numeric
from regkit.images.image import Image, holds
from regkit.warping.canvas import Canvas
from regkit.warping.footprint import areas
from regkit.warping.labels import looks_like_labels
from regkit.warping.sampling import Interpolation, working_type
from regkit.warping.tiles import Resampler, has_gaps, is_still

# Counts whose pixels change in area by more than this would overflow, or be lost to rounding.
SAME_AREA = 0.05
# A palette whose neighbouring colours differ by no more is a ramp, which only shows amounts.
RAMP_STEP = 16


def resampler_for(
    image: Image,
    transform: Transform,
    canvas: Canvas,
    interpolation: Interpolation | None,
    labels: bool,
    fill: ArrayLike | None,
    antialias: bool,
) -> Resampler:
    """The resampler for this image, given the options of `warp`."""
    shape, kind = image.frame.shape, image.quantity.kind
    method, labels = method_for(image, interpolation, labels, is_still(transform, shape, canvas))
    power, dtype = 0.0 if labels else image.quantity.area_power, image.corner.dtype
    if power and changes_area(transform, shape):
        dtype = working_type(dtype)
    flags = kind == "flags" and method != "nearest"
    return Resampler(
        transform,
        shape,
        canvas,
        fill_for(image, fill).astype(dtype),
        "linear" if flags else method,
        antialias,
        area_power=power,
        flags=flags,
        labels=labels,
        nodata=image.nodata,
    )


def method_for(
    image: Image, interpolation: Interpolation | None, labels: bool, still: bool
) -> tuple[Interpolation, bool]:
    """How to read between its pixels, and whether they are labels, which is moot if they stay `still`."""
    if interpolation is not None and interpolation not in get_args(Interpolation):
        raise InputError(unknown("interpolation", interpolation, get_args(Interpolation)))
    labels = labels or image.quantity.kind == "labels" or _has_classes(image)
    if labels and interpolation not in (None, "nearest"):
        raise InputError(f"labels cannot be mixed by {interpolation} interpolation; leave it out")
    if not (labels or interpolation or image.quantity.kind or still):
        labels = _seems_labelled(image)
    return "nearest" if labels else interpolation or "linear", labels


def _has_classes(image: Image) -> bool:
    if image.palette is None:
        return False
    return len(image.palette) < 256 or bool(abs(np.diff(image.palette.astype(int), axis=0)).max() > RAMP_STEP)


def _seems_labelled(image: Image) -> bool:
    """Files often keep masks as floats. An array of floats is one to compute with."""
    if (image.corner.dtype.kind == "f" and not image.metadata.format) or not looks_like_labels(image):
        return False
    notice(
        f"the image looks like a mask or labels, so its values were not blended; {option('labels', True)} "
        f"confirms that, and {option('interpolation', 'linear')} blends them"
    )
    return True


def changes_area(transform: Transform, shape: Shape) -> bool:
    """Whether the moving image's middle pixel grows or shrinks so much that counts must become floats."""
    return bool(abs(areas(transform @ Planar(translation(*centre_of(shape))), (1, 1)).mean() - 1) > SAME_AREA)


def fill_for(image: Image, fill: ArrayLike | None) -> Array:
    """The fill for each channel, in the image's dtype. Unless it is given, opacity is filled with 0."""
    pixels = image.corner
    if fill is None:
        fill = image.quantity.background if image.nodata is None else image.nodata
    if fill is None:
        fill = np.nan if _holds_nan(image) else 0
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
