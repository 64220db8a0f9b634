"""Taking an array of any layout as an image."""

import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.wording import interface, option
from regkit.images.image import Image, opaque

# An axis this short is taken for channels. Stacks put their frames first, so less is assumed there.
MOST_CHANNELS_LAST = 16
MOST_CHANNELS_FIRST = 4


def numeric(source: object, role: str) -> Array:
    """`source` as an array of numbers, with no copy if it is one."""
    try:
        array = np.asarray(source)
        if array.dtype.kind == "O" and array.ndim:
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{role}: this {type(source).__name__} is not an array of numbers") from error
    if array.dtype.kind not in "biufc":
        raise InputError(f"{role}: expected a path or an array of numbers, not {type(source).__name__}")
    return array


def find_channel_axis(shape: tuple[int, ...]) -> int | None:
    """The axis of a 3-D shape that can only be channels, if there is one."""
    if shape[2] <= MOST_CHANNELS_LAST and shape[2] <= min(shape[:2]):
        return 2
    return 0 if shape[0] <= MOST_CHANNELS_FIRST else None


def channel_axis_of(shape: tuple[int, ...], channel_axis: int | None, role: str) -> int | None:
    """Where one image's channels are: None if it is 2-D. Anything but one image is refused."""
    if len(shape) < 2 or 0 in shape:
        raise InputError(f"{role}: an image needs rows and columns, but this has shape {shape}")
    if channel_axis is not None and channel_axis not in range(-3, 3):
        raise InputError(f"{role}: channel_axis must be from -3 to 2, not {channel_axis!r}")
    if len(shape) == 2:
        return None
    if (
        len(shape) == 3
        and (axis := find_channel_axis(shape) if channel_axis is None else channel_axis) is not None
    ):
        return int(axis) % 3
    raise InputError(
        f"{role}: shape {shape} is a volume or a stack, not one image; pass one slice, such as array[0], "
        f"set {option('channel_axis')} if one of three axes is channels, or use register_stack"
    )


def is_volume(shape: tuple[int, ...]) -> bool:
    """Whether a bare array of this shape is a volume: none of its three axes is short enough for channels."""
    return len(shape) == 3 and min(shape) > MOST_CHANNELS_LAST


def refuse_slab(shape: tuple[int, ...], role: str, *, paged: bool = True) -> None:
    """Refuse a shape that a thin volume and a multispectral image would both have.

    Where the array may be `paged`, as a file's is, only a short last axis is in doubt.
    """
    if len(shape) != 3 or is_volume(shape) or (paged and find_channel_axis(shape) != 2):
        return
    if min(shape[0], shape[2]) > MOST_CHANNELS_FIRST and min(shape):
        axis = -1 if shape[2] == min(shape) else shape.index(min(shape))
        remedy = "wrap it in regkit.Volume" if interface() == "python" else "save it as NIfTI or NRRD"
        raise InputError(
            f"{role}: shape {shape} may be an image with {min(shape)} channels, or a thin volume; "
            f"for channels, give {option('channel_axis', axis)}, and for a volume, {remedy}"
        )


def is_opacity(channel: Array) -> bool:
    """Opacity is mostly full where it is not zero; a fourth band of data is not."""
    full = max(np.count_nonzero(channel == value) for value in {opaque(channel.dtype), 255})
    return bool(channel.dtype.kind != "b" and 2 * full > np.count_nonzero(channel))


def from_array(source: object, *, channel_axis: int | None = None, role: str = "image") -> Image:
    """Wrap an array of any layout, a masked array, or anything with `__array__`. It is not changed."""
    pixels = numeric(source, role)
    hidden = (
        np.ma.getmaskarray(source) if type(source) is not np.ndarray and np.ma.isMaskedArray(source) else None
    )
    while pixels.ndim > 3 and pixels.shape[0] == 1 and channel_axis is None:
        pixels, hidden = pixels[0], None if hidden is None else hidden[0]
    axis = channel_axis_of(pixels.shape, channel_axis, role)
    if axis is None:
        return Image.of(pixels, mask=None if hidden is None else ~hidden)
    pixels = np.moveaxis(pixels, axis, 2)
    alpha = pixels.shape[2] == 4 and is_opacity(pixels[..., 3])
    mask = None if hidden is None else ~np.asarray(hidden.any(axis=axis))
    return Image.of(pixels, mask=mask, colour=alpha or pixels.shape[2] == 3, alpha=alpha)
