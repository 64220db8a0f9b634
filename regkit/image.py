"""An image as the user gave it: pixels, which of them are valid, and its grid."""

import attrs
import numpy as np
from numpy.typing import DTypeLike

from regkit.arrays import Array, Mask
from regkit.errors import InputError
from regkit.geometry.frame import Frame

LUMA = (0.299, 0.587, 0.114)

# An axis this short is taken for channels. Stacks put their frames first, so less is assumed there.
MOST_CHANNELS_LAST = 16
MOST_CHANNELS_FIRST = 4


@attrs.frozen(eq=False)
class Image:
    """An image. `np.asarray(image)` gives its pixels.

    Attributes:
        pixels: (height, width) or (height, width, channels), in the source's own dtype.
        mask: (height, width), True where valid.
        frame: Its grid.
        colour: Whether the channels are red, green and blue.
        alpha: Whether the last channel is opacity. It is already in `mask`, and is not content.
        nodata: The value that marks missing pixels in the source, if one does.
        palette: (n, 3), uint8: the colours of the labels, if the pixels are indices into a palette.
    """

    pixels: Array
    mask: Mask
    frame: Frame
    colour: bool = attrs.field(default=False, kw_only=True)
    alpha: bool = attrs.field(default=False, kw_only=True)
    nodata: float | None = attrs.field(default=None, kw_only=True)
    palette: Array | None = attrs.field(default=None, kw_only=True, repr=False)

    @classmethod
    def of(
        cls,
        pixels: Array,
        frame: Frame | None = None,
        *,
        mask: Mask | None = None,
        colour: bool = False,
        alpha: bool = False,
        nodata: float | None = None,
    ) -> "Image":
        """Wrap channels-last pixels, masking what is transparent, `nodata`, NaN or infinite."""
        if not pixels.dtype.isnative:
            pixels = pixels.astype(pixels.dtype.newbyteorder("="))
        if nodata is not None and not holds(pixels.dtype, np.array(nodata)):
            nodata = None
        whole = nodata is None and pixels.dtype.kind not in "fc"
        valid: Array = np.ones(pixels.shape[:2], bool) if whole else present(pixels, nodata)
        if valid.ndim == 3:
            # In 8 bits a real pixel often has one channel at the nodata value, so all must be.
            valid = np.asarray(valid.any(axis=2) if pixels.itemsize == 1 else valid.all(axis=2))
        if alpha:
            valid &= pixels[..., -1] > 0
        if mask is not None:
            valid &= mask
        return cls(pixels, valid, frame or Frame(valid.shape), colour=colour, alpha=alpha, nodata=nodata)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    @property
    def channels(self) -> int:
        """The number of channels with content."""
        return 1 if self.pixels.ndim == 2 else self.pixels.shape[2] - self.alpha

    def channel(self, index: int) -> "Image":
        """One channel, counted from 0, as an image of its own."""
        if not isinstance(index, int | np.integer) or not 0 <= index < self.channels:
            raise InputError(f"there is no channel {index!r}; choose from 0 to {self.channels - 1}")
        if self.pixels.ndim == 2:
            return self
        there = present(self.pixels, self.nodata)
        own = there[..., index]
        # A pixel that was masked for a gap in another channel is still good in this one.
        mask = (
            self.mask if self.alpha or self.pixels.itemsize == 1 else own & (self.mask | ~there.all(axis=2))
        )
        return Image(self.pixels[..., index], mask, self.frame, nodata=self.nodata)

    def grey(self) -> Array:
        """One real value for each pixel: the only channel as it is, colour as luma, others as their mean."""
        pixels = np.abs(self.pixels) if self.pixels.dtype.kind == "c" else self.pixels
        if self.channels == 1:
            return pixels if pixels.ndim == 2 else pixels[..., 0]
        weights = LUMA if self.colour else [1 / self.channels] * self.channels
        dtype = np.result_type(pixels.dtype, np.float32)
        grey = np.zeros(pixels.shape[:2], dtype)
        with np.errstate(invalid="ignore", over="ignore"):  # masked pixels may hold anything
            for index, weight in enumerate(weights):
                grey += np.multiply(pixels[..., index], weight, dtype=dtype)
        return grey


def present(pixels: Array, nodata: float | None) -> Array:
    """True for each sample that is finite and not `nodata`."""
    there: Array = np.isfinite(pixels) if pixels.dtype.kind in "fc" else np.ones(pixels.shape, bool)
    if nodata is not None:
        there &= pixels != nodata
    return there


def holds(dtype: np.dtype, value: Array) -> bool:
    """Whether `dtype` can store `value`: exactly or, if it is a floating type, without overflow."""
    with np.errstate(invalid="ignore", over="ignore"):
        stored = value.astype(dtype)
    return bool(np.all(np.isfinite(stored) == np.isfinite(value) if dtype.kind in "fc" else stored == value))


def opaque(dtype: np.dtype) -> float:
    """The value of full opacity."""
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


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
        "set channel_axis if one of three axes is channels, or use register_stack"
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
