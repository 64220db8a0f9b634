"""Writing an image in the format that its name asks for, without changing a value."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike, require
from regkit.files.formats import FORMATS, Format, named_by
from regkit.files.formats.header import MAX_PIXELS, has_inks, inks_as_light
from regkit.files.losses import carried
from regkit.files.read import as_image
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.image import Image

JPEG_LONGEST_SIDE = 65500


def check_format(path: PathLike, image: object, *, frame: Frame | None = None, labels: bool = False) -> None:
    """Refuse a file name whose format cannot hold these pixels. It is cheap: call it before the work.

    Args:
        path: The file to be written.
        image: An `Image` or array with the dtype and channels to be written.
        frame: The grid that it will have, if not its own.
        labels: Whether the values are labels, which lossy compression would ruin.
    """
    kind = named_by(Path(path))
    image = _in_colours_for(kind, as_image(image))
    if kind.dtypes == ():
        written = ", ".join(known.suffixes[0] for known in FORMATS if known.dtypes != ())
        raise InputError(f"{path}: regkit does not write this format; end the name with one of {written}")
    dtype, count = image.corner.dtype.name, image.channels + image.alpha
    sides = (frame or image.frame).shape
    odd_png = count in (2, 4) and not image.alpha
    lost = None
    if kind.derived and image.metadata.format != kind.name:
        lost = "an image that did not come from it, which has no patient or study"
    elif kind.name == "NIfTI" and count > 1 and not (image.colour and dtype == "uint8"):
        lost = f"{count} channels of {dtype} data"
    elif kind.dtypes is not None and dtype not in kind.dtypes:
        lost = f"{dtype} pixels"
    elif kind.channels is not None and count not in kind.channels and not has_inks(image):
        lost = "transparency" if image.alpha else f"{count} channels"
    elif kind.name == "PNG" and (odd_png or (count > 1 and dtype == "bool")):
        lost = f"{count} channels of {dtype} data"
    elif kind.name == "JPEG" and (labels or max(sides) > JPEG_LONGEST_SIDE):
        lost = "labels, as it is lossy" if labels else f"a side of {max(sides)} pixels"
    elif not kind.in_blocks and image.lazy and math.prod(sides) > MAX_PIXELS:
        lost = f"more than {MAX_PIXELS:,} pixels, as it is written whole"
    if lost:
        raise InputError(f"{path}: {kind.name} cannot hold {lost}; write a .tif instead")
    if kind.library:
        require(kind.library, f"{path}: writing {kind.name}")


def write_image(path: PathLike, image: object, *, overwrite: bool = False, labels: bool = False) -> None:
    """Write an `Image` or an array, atomically, in the format that `path` ends with.

    An `Image` that was read from that format keeps its metadata. A TIFF keeps georeferencing, nodata and
    pixel size, and is a BigTIFF if it must be. A huge one is written a block at a time. A format that cannot
    hold the pixels, or `labels`, is refused.
    """
    source, kind = as_image(image), named_by(Path(path))
    check_format(path, source, labels=labels)
    source = _in_colours_for(kind, source)
    if labels:
        source = attrs.evolve(source, quantity=attrs.evolve(source.quantity, kind="labels"))
    with atomic_write(path, overwrite=overwrite) as draft:
        kind.load().write(draft, attrs.evolve(source, metadata=carried(draft, kind, source)))


def _in_colours_for(kind: Format, image: Image) -> Image:
    """Inks, and a palette in a JPEG, as red, green and blue, where the format would not know them."""
    if has_inks(image) and ("inks" not in kind.carries or image.frame.geo):
        return _recoloured(image, inks_as_light, "inks")
    if image.palette is not None and kind.name == "JPEG":
        return _recoloured(image, partial(np.take, image.palette, axis=0, mode="clip"), "palette")
    return image


def _recoloured(image: Image, convert: Callable[[Array], Array], what: str) -> Image:
    def change(part: Image) -> Image:
        return attrs.evolve(part, pixels=convert(part.pixels), colour=True, palette=None, nodata=None)

    return attrs.evolve(image.changed(change), metadata=image.metadata.losing(what))


def check_stack_format(path: PathLike) -> None:
    """Refuse a file name whose format cannot hold a stack."""
    if not named_by(Path(path)).stacks:
        endings = ", ".join(kind.suffixes[0] for kind in FORMATS if kind.stacks)
        raise InputError(f"{path}: end an aligned stack's name with one of {endings}")


def write_stack(path: PathLike, stack: Stack, *, overwrite: bool = False) -> None:
    """Write a stack, atomically, in the format that `path` ends with. It is read one frame at a time."""
    check_stack_format(path)
    kind = named_by(Path(path))
    check_format(path, stack.sample)
    sample = attrs.evolve(stack.sample, metadata=stack.sample.metadata.for_format(kind.name))
    with atomic_write(path, overwrite=overwrite) as draft:
        metadata = carried(draft, kind, attrs.evolve(stack.sample, metadata=stack.metadata))
        kind.load().write_stack(draft, attrs.evolve(stack, sample=sample, metadata=metadata))
