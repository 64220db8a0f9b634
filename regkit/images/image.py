"""An image as the user gave it: pixels, which of them are valid, and its grid."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import attrs
import cv2
import numpy as np
from numpy.typing import DTypeLike

from regkit.base.arrays import Array, Mask, Window
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity
from regkit.images.raster import Raster
from regkit.images.windows import blocks, cells, is_huge, shape_of, whole

Channel: TypeAlias = int | str
"""A channel's number, from 0, or its name."""

LUMA = (0.299, 0.587, 0.114)
_NO_METADATA = Metadata()
_UNKNOWN = Quantity()


@attrs.define(eq=False)
class Deferred:
    """Pixels and a mask that are made a window at a time.

    Attributes:
        read: Gives any window, as an image in memory.
        corner: The first pixel, which shows the dtype and the channels.
        pixels: All of them, once they have been asked for.
        mask: Likewise.
    """

    read: Callable[[Window], "Image"] = attrs.field(repr=False)
    corner: Array = attrs.field(repr=False)
    pixels: Array | None = attrs.field(default=None, repr=False)
    mask: Mask | None = attrs.field(default=None, repr=False)

    def crop(self, window: Window, stride: int) -> tuple[Array, Mask]:
        """As `gather`, with no copy if one read will do."""
        if stride > 1 or is_huge(shape_of(window)):
            return self.gather(window, stride)
        part = self.read(window)
        return part.pixels, part.mask

    def gather(self, window: Window, stride: int = 1, *, mask_only: bool = False) -> tuple[Any, Mask]:
        """The pixels and the mask of a window of any size, at every `stride`th row and column."""
        shape = shape_of(window, stride)
        pixels = None if mask_only else np.empty(shape + self.corner.shape[2:], self.corner.dtype)
        mask = np.empty(shape, bool)
        for block, place in cells(window, stride):
            part = self.read(block)
            mask[place] = part.mask[::stride, ::stride]
            if pixels is not None:
                pixels[place] = part.pixels[::stride, ::stride]
        return pixels, mask


@attrs.frozen(eq=False)
class Image(Raster):
    """An image. `np.asarray(image)` gives its pixels.

    A huge one may be lazy: it is then read or warped a window at a time, until `pixels` is asked for.

    Attributes:
        frame: Its grid.
        colour: Whether the channels are red, green and blue.
        alpha: Whether the last channel is opacity. It is already in `mask`, and is not content.
        nodata: The value that marks missing pixels in the source, if one does.
        palette: (n, 3), uint8: the colours of the labels, if the pixels are indices into a palette.
        metadata: The rest of its file's header, which `write_image` restores in the same format.
        quantity: What its values measure, which decides how they are resampled.
        companions: Images on its grid that move with it, such as its errors and its quality flags.
    """

    _pixels: Array | Deferred
    _mask: Mask | Deferred
    frame: Frame
    colour: bool = attrs.field(default=False, kw_only=True)
    alpha: bool = attrs.field(default=False, kw_only=True)
    nodata: float | None = attrs.field(default=None, kw_only=True)
    palette: Array | None = attrs.field(default=None, kw_only=True, repr=False)
    metadata: Metadata = attrs.field(default=_NO_METADATA, kw_only=True, repr=False)
    quantity: Quantity = attrs.field(default=_UNKNOWN, kw_only=True, repr=False)
    companions: tuple["Image", ...] = attrs.field(default=(), kw_only=True, repr=False)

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
        metadata: Metadata = _NO_METADATA,
    ) -> "Image":
        """Wrap channels-last pixels, masking what is transparent, `nodata`, NaN or infinite."""
        if not pixels.dtype.isnative:
            pixels = pixels.astype(pixels.dtype.newbyteorder("="))
        if nodata is not None and not holds(pixels.dtype, np.array(nodata)):
            nodata = None
        shape = pixels.shape[:2]
        # A huge image's whole mask would cost as much time as its registration.
        later = partial(_with_gaps, pixels, mask, alpha, nodata)
        valid = Deferred(later, pixels[:1, :1]) if is_huge(shape) else _valid(pixels, mask, alpha, nodata)
        return cls(
            pixels, valid, frame or Frame(shape), colour=colour, alpha=alpha, nodata=nodata, metadata=metadata
        )

    @classmethod
    def lazily(cls, read: Callable[[Window], "Image"], frame: Frame) -> "Image":
        """An image whose windows `read` gives when they are needed."""
        corner = read(whole((1, 1)))
        deferred = Deferred(read, corner.pixels.copy())
        companions = tuple(
            cls.lazily(partial(_companion, read, index), frame) for index in range(len(corner.companions))
        )
        return attrs.evolve(corner, pixels=deferred, mask=deferred, frame=frame, companions=companions)

    @property
    def pixels(self) -> Array:
        """(height, width) or (height, width, channels), in the source's own dtype."""
        source = self._pixels
        if not isinstance(source, Deferred):
            return source
        if source.pixels is None:
            pixels, mask = source.gather(whole(self.frame.shape))
            source.pixels, source.mask = pixels, mask if source.mask is None else source.mask
        return source.pixels

    @property
    def mask(self) -> Mask:
        """(height, width), True where valid."""
        source = self._mask
        if not isinstance(source, Deferred):
            return source
        if source.mask is None:
            source.mask = source.gather(whole(self.frame.shape), mask_only=True)[1]
        return source.mask

    @property
    def lazy(self) -> bool:
        """Whether its pixels are not in memory."""
        return isinstance(self._pixels, Deferred) and self._pixels.pixels is None

    @property
    def corner(self) -> Array:
        """`pixels[:1, :1]`, which shows the dtype and the channels without reading a lazy image."""
        return self._pixels.corner if isinstance(self._pixels, Deferred) else self._pixels[:1, :1]

    def crop(self, window: Window, stride: int = 1) -> "Image":
        """A window that is not empty, at every `stride`th row and column, in memory and on a plain grid."""
        rows, columns = (
            slice(*side.indices(n)[:2]) for side, n in zip(window, self.frame.shape, strict=True)
        )
        window, source, gaps = (rows, columns), self._pixels, self._mask
        if isinstance(source, Deferred) and self.lazy:
            pixels, mask = source.crop(window, stride)
        else:
            pixels = self.pixels[window][::stride, ::stride]
        if not isinstance(gaps, Deferred) or gaps.mask is not None:
            mask = self.mask[window][::stride, ::stride]
        elif gaps is not source:
            mask = gaps.crop(window, stride)[1]
        return attrs.evolve(
            self,
            pixels=pixels,
            mask=mask,
            frame=Frame(mask.shape),
            metadata=self.metadata.regridded(),
            quantity=self.quantity.cropped(rows.start, columns.start, stride),
            companions=tuple(companion.crop(window, stride) for companion in self.companions),
        )

    def parts(self) -> Iterator[tuple[Window, "Image"]]:
        """Its windows, row by row: blocks if it is huge, and otherwise just one."""
        everything = whole(self.frame.shape)
        for window in blocks(everything) if is_huge(self.frame.shape) else [everything]:
            yield window, self.crop(window)

    def changed(self, change: Callable[..., "Image"], *others: "Image") -> "Image":
        """`change(self, *others)`, which must treat each pixel on its own. For a huge image it is lazy."""
        if not is_huge(self.frame.shape):
            return change(self, *others)
        return Image.lazily(partial(_changed, change, (self, *others)), self.frame)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    @property
    def channels(self) -> int:
        """The number of channels with content."""
        return 1 if self.corner.ndim == 2 else self.corner.shape[2] - self.alpha

    @property
    def channel_names(self) -> list[str]:
        """Each channel's name, as its file gives it, or else ""."""
        usual = dict(enumerate(("red", "green", "blue") if self.colour else ()))
        named = {number: channel.get("name") for number, channel in enumerate(self.metadata.channels)}
        return [named.get(number) or usual.get(number, "") for number in range(self.channels)]

    def channel_number(self, index: Channel) -> int:
        """The number of a channel that it has."""
        return number_of(index, self.channel_names)

    def channel(self, index: Channel) -> "Image":
        """One channel, by its number from 0 or by its name, as an image of its own."""
        index = self.channel_number(index)
        return self if self.corner.ndim == 2 else self.changed(partial(Image._channel, index=index))

    def _channel(self, index: int) -> "Image":
        there, masks = present(self.pixels, self.nodata), self.channel_masks
        if masks:
            there &= masks.pixels != 0
        shared = self.alpha or (self.pixels.itemsize == 1 and not masks)
        # A pixel that was masked for a gap in another channel is still good in this one.
        mask = self.mask if shared else there[..., index] & (self.mask | ~there.all(axis=2))
        others = (each for each in self.companions if each is not masks)
        return Image(
            self.pixels[..., index],
            mask,
            self.frame,
            nodata=self.nodata,
            metadata=self.metadata.channel(index),
            quantity=self.quantity,
            companions=tuple(each.channel(index) if each.channels > 1 else each for each in others),
        )

    @property
    def channel_masks(self) -> "Image | None":
        """If its file has a mask for each channel, those: 0 where it is missing. `mask` is what all share."""
        return next((each for each in self.companions if each.quantity.marks_gaps), None)

    def validity(self) -> "Image":
        """The mask as an image: 255 where there is data, and 0 elsewhere."""
        return self.changed(_validity)

    def grey(self) -> Array:
        """One real value for each pixel: one channel as it is, any colours as luma, others as their mean."""
        pixels = np.abs(self.pixels) if self.pixels.dtype.kind == "c" else self.pixels
        if self.quantity.bayer is not None:
            return _luminance(pixels, self.mask)
        if self.palette is not None and pixels.ndim == 2:  # Its indices may be in any order.
            return np.asarray((self.palette @ np.array(LUMA, np.float32)).take(pixels, mode="clip"))
        if self.channels == 1:
            return pixels if pixels.ndim == 2 else pixels[..., 0]
        weights = LUMA if self.colour else [1 / self.channels] * self.channels
        dtype = np.result_type(pixels.dtype, np.float32)
        grey = np.zeros(pixels.shape[:2], dtype)
        with np.errstate(invalid="ignore", over="ignore"):  # masked pixels may hold anything
            for index, weight in enumerate(weights):
                grey += np.multiply(pixels[..., index], weight, dtype=dtype)
        return grey


def _luminance(mosaic: Array, mask: Mask) -> Array:
    """(R + 2 G + B) / 4 at each pixel of a Bayer mosaic. The bare pattern would align with itself."""
    dtype, kernel = np.result_type(mosaic.dtype, np.float32), np.array([1.0, 2.0, 1.0])
    total, weight = (
        cv2.sepFilter2D(part.astype(dtype), -1, kernel, kernel) for part in (np.where(mask, mosaic, 0), mask)
    )
    return np.asarray(total / np.maximum(weight, 1))


def _companion(read: Callable[[Window], Image], index: int, window: Window) -> Image:
    return read(window).companions[index]


def number_of(index: Channel, names: list[str]) -> int:
    """The number of one of the channels that have these names."""
    if isinstance(index, str):
        return _named(index, names)
    if not isinstance(index, int | np.integer) or not 0 <= index < len(names):
        raise InputError(f"there is no channel {index!r}; choose from 0 to {len(names) - 1}")
    return int(index)


def _named(name: str, names: list[str]) -> int:
    """Case counts only where it tells two channels apart."""
    found = [n for n, each in enumerate(names) if each == name]
    found = found or [n for n, each in enumerate(names) if each.strip().casefold() == name.strip().casefold()]
    if len(found) == 1 and name:
        return found[0]
    if not any(names):
        raise InputError(
            f"its channels have no names, so give a number from 0 to {len(names) - 1}, not {name!r}"
        )
    listed = ", ".join(f"{number} {each!r}" for number, each in enumerate(names))
    raise InputError(
        f"{'several channels are' if found else 'no channel is'} named {name!r}; it has {listed}"
    )


def _changed(change: Callable[..., Image], images: tuple[Image, ...], window: Window) -> Image:
    return change(*(image.crop(window) for image in images))


def _validity(image: Image) -> Image:
    return Image.of(image.mask * np.uint8(255), image.frame)


def _with_gaps(pixels: Array, mask: Mask | None, alpha: bool, nodata: float | None, window: Window) -> Image:
    valid = _valid(pixels[window], None if mask is None else mask[window], alpha, nodata)
    return Image(pixels[window], valid, Frame(valid.shape))


def _valid(pixels: Array, mask: Mask | None, alpha: bool, nodata: float | None) -> Mask:
    gapless = nodata is None and pixels.dtype.kind not in "fc"
    valid: Array = np.ones(pixels.shape[:2], bool) if gapless else present(pixels, nodata)
    if valid.ndim == 3:
        # In 8 bits a real pixel often has one channel at the nodata value, so all must be.
        valid = np.asarray(valid.any(axis=2) if pixels.itemsize == 1 else valid.all(axis=2))
    if alpha:
        valid &= pixels[..., -1] > 0
    if mask is not None:
        valid &= mask
    return valid


def present(pixels: Array, nodata: float | None) -> Array:
    """True for each sample that is finite and not `nodata`."""
    there: Array = np.isfinite(pixels) if pixels.dtype.kind in "fc" else np.ones(pixels.shape, bool)
    if nodata is not None and pixels.dtype.kind == "f" and math.isfinite(nodata):
        low, high = nodata_range(nodata, pixels.dtype)
        there &= (pixels < low) | (pixels > high)
    elif nodata is not None:
        there &= pixels != nodata
    return there


def nodata_range(nodata: float, dtype: np.dtype) -> Array:
    """The least and greatest floats that count as `nodata`.

    GDAL allows for rounding, and the largest float, a common choice, is often written to six digits.
    """
    limits = np.finfo(dtype)
    extreme = abs(nodata) > 0.9999 * float(limits.max)
    slack = abs(nodata) * (1e-4 if extreme else 4 * float(limits.eps))
    return np.clip([nodata - slack, nodata + slack], float(limits.min), float(limits.max)).astype(dtype)


def holds(dtype: np.dtype, value: Array) -> bool:
    """Whether `dtype` can store `value`: exactly or, if it is a floating type, without overflow."""
    with np.errstate(invalid="ignore", over="ignore"):
        stored = value.astype(dtype)
    return bool(np.all(np.isfinite(stored) == np.isfinite(value) if dtype.kind in "fc" else stored == value))


def opaque(dtype: np.dtype) -> float:
    """The value of full opacity."""
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1
