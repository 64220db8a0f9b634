"""What formats do with a header: check its size, choose a page, place the pixels, and say what is lost."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.wording import interface, option
from regkit.geometry.frame import Frame, Physical
from regkit.images.image import Image
from regkit.images.metadata import SHARED, Metadata

MAX_PIXELS = 2**30
"""The most pixels in one image that is read whole: 32,768 a side."""

MAX_LAZY_PIXELS = 2**36
"""The most in one that is read a window at a time: 262,144 a side."""

# Up to RGBA, channels do not count towards the limit.
FREE_CHANNELS = 4

INCH = 25.4
MICRONS = "\N{MICRO SIGN}m"
_LENGTHS = {
    1e-9: ("pm", "picometer"),
    1e-7: ("\N{LATIN CAPITAL LETTER A WITH RING ABOVE}", "\N{ANGSTROM SIGN}", "\\u00C5", "angstrom"),
    1e-6: ("nm", "nanometer"),
    1e-3: (MICRONS, "um", "micron", "microns", "micrometer", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m"),
    1.0: ("mm", "millimeter"),
    10.0: ("cm", "centimeter"),
    1e3: ("m", "meter"),
}
IN_MM = {name: length for length, names in _LENGTHS.items() for name in names}
"""Units of pixel size. Inches are left out: ImageJ writes them for any picture with a print resolution."""

_TIMES = {
    1e-3: ("ms", "msec", "millisecond"),
    1.0: ("s", "sec", "second"),
    60.0: ("min", "minute"),
    3600.0: ("h", "hr", "hour"),
}
IN_SECONDS = {name: time for time, names in _TIMES.items() for name in names}

Page: TypeAlias = int | Sequence[int]


@attrs.frozen
class ReadOptions:
    """What the caller wants of a file. See `read_image`."""

    page: Page | None = None
    channel_axis: int | None = None
    max_pixels: int | None = None
    labels: bool = False
    as_stored: bool = False

    def check_size(self, height: int, width: int, channels: int = 1, *, lazy: bool = False) -> None:
        limit = (MAX_LAZY_PIXELS if lazy else MAX_PIXELS) if self.max_pixels is None else self.max_pixels
        if height * width * max(1, channels / FREE_CHANNELS) > limit:
            depth = f" x {channels} channels" if channels > FREE_CHANNELS else ""
            raise InputError(
                f"its header claims {width} x {height} pixels{depth}, past the limit of {limit:,}; "
                f"if that is right, raise {option('max_pixels')}"
            )

    def choose(self, counts: Sequence[int], what: str = "page") -> tuple[int, ...]:
        """The index of the wanted page, along axes of these lengths."""
        total, page = math.prod(counts), self.page
        long = [count for count in counts if count > 1]
        held = " x ".join(map(str, long or [1])) + f" {what}" + "s" * (total > 1)
        if page is None and total > 1:
            one, every = option("page", "N"), "`regkit stack`"
            if interface() == "python":
                one, every = f"read_image(path, {one})", "register_stack"
            raise InputError(
                f"it holds {held}, not one image; choose one from 0 to {total - 1} with {one}, "
                f"or align them all with {every}"
            )
        try:
            flat = np.ravel_multi_index(tuple(page), long) if isinstance(page, Sequence) else page or 0
            return tuple(map(int, np.unravel_index(flat, (1, *counts))[1:]))
        except (TypeError, ValueError) as error:
            raise InputError(f"there is no {what} {page!r}: it holds {held}, counted from 0") from error

    def choose_among(self, series: Sequence[Sequence[int]]) -> tuple[int, tuple[int, ...]]:
        """Which of several series, each with axes of these lengths, has the wanted page; and its index."""
        if len(series) == 1:
            return 0, self.choose(series[0])
        starts = np.cumsum([0, *map(math.prod, series)])
        (page,) = self.choose([int(starts[-1])])
        which = int(np.searchsorted(starts, page, side="right")) - 1
        return which, ReadOptions(page - int(starts[which])).choose(series[which])


def upright(image: Image, orientation: int) -> Image:
    """Undo an EXIF or TIFF orientation."""
    if orientation not in range(2, 9):
        return image
    pixels, mask, to_stored = image.pixels, image.mask, np.eye(3)
    if orientation >= 5:
        pixels, mask, to_stored = pixels.swapaxes(0, 1), mask.T, to_stored[[1, 0, 2]]
    for axis, flipped in ((1, (2, 3, 6, 7)), (0, (3, 4, 7, 8))):
        if orientation in flipped:
            pixels, mask, flip = np.flip(pixels, axis), np.flip(mask, axis), np.eye(3)
            flip[1 - axis, [1 - axis, 2]] = -1, mask.shape[axis] - 1
            to_stored = to_stored @ flip
    frame = attrs.evolve(image.frame, physical=image.frame.physical or Physical())
    return attrs.evolve(
        image,
        pixels=np.ascontiguousarray(pixels),
        mask=np.ascontiguousarray(mask),
        frame=frame.regridded(mask.shape, to_stored),
        metadata=image.metadata.regridded(),
        companions=tuple(upright(each, orientation) for each in image.companions),
    )


def say_left_out(path: Path, things: Iterable[str]) -> None:
    """Tell the user what of its input's header a file goes without, if anything."""
    if things := list(dict.fromkeys(things)):
        notice(f"{path.name} is written without its input's {listed(things)}")


def listed(things: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(things[:-1]), things[-1])))


def in_unit(millimetres: float, unit: str) -> float:
    """A length as a header would state it, without the rounding errors of converting it there and back."""
    return float(f"{millimetres / IN_MM[unit]:.15g}")


def has_inks(image: Image) -> bool:
    """Whether its channels are cyan, magenta, yellow and black."""
    return "inks" in image.metadata.header and image.corner.shape[2:] == (4,)


def inks_as_light(pixels: Array) -> Array:
    """Cyan, magenta, yellow and black as red, green and blue, with no profile."""
    full = np.iinfo(pixels.dtype).max
    light = full - pixels
    colours: Array = np.rint(light[..., :3] * (light[..., 3:] / full)).astype(pixels.dtype)
    return colours


def profile_of(path: Path, image: Image, metadata: Metadata) -> bytes | None:
    """The ICC profile, if the image is still in its colour space. A lone channel of a colour image is not."""
    profile: bytes | None = metadata.header.get("icc")
    space = b"CMYK" if has_inks(image) else b"RGB " if image.colour or image.palette is not None else b"GRAY"
    if profile and profile[16:20] != space:
        say_left_out(path, [f"{SHARED['icc']} (it is for other channels)"])
        return None
    return profile


def dpi_of(frame: Frame, metadata: Metadata) -> tuple[float, float] | None:
    """The print resolution: that of the grid, which is the reference's, or else the image's own."""
    own: tuple[float, float] | None = metadata.header.get("dpi")
    if frame.physical is None or frame.pixel_size or frame.anatomy:
        return own
    x, y = (INCH / np.hypot(*frame.physical.matrix[:2, :2])).tolist()
    # A picture that was only turned upright has ITK's default spacing, and a PNG's may be in metres.
    printable = 1 <= min(x, y) <= max(x, y) < 2**16 and not np.allclose((x, y), INCH)
    return (x, y) if printable and not (own and np.allclose((x, y), own)) else own


def printed_at(x: float, y: float, unit_in_mm: float | None) -> Physical | None:
    """The spacing that ITK makes of a print resolution, in dots for each unit."""
    return Physical.spaced(unit_in_mm / x, unit_in_mm / y) if unit_in_mm and x > 0 and y > 0 else None


def slice_of_patient(steps: Array, origin: Array) -> Physical:
    """A slice's place as ITK has it in 2-D: `steps` is (3, 2), a pixel along x and along y in LPS."""
    flat = steps[:2]
    if np.linalg.det(flat) == 0:  # sagittal or coronal: ITK falls back on unturned axes
        flat = np.diag(np.linalg.norm(steps, axis=0))
    return Physical.of(np.column_stack([flat, origin[:2]]))
