"""Writing a stack as a cube, with a cube for each extension that moves with it, a frame at a time."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.files.formats.fits.gaps import Gaps, marked, zero_of
from regkit.files.formats.fits.writing import FIXING, header_for, others_of, quietly, say_what_is_left
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame
from regkit.images.image import Image


class _Cube:
    """One unit's pages. They wait in `spool`, as its header comes first and BLANK is known last."""

    def __init__(self, path: Path, sample: Image, spool: BinaryIO) -> None:
        self._path, self._sample, self._spool, self._gaps = path, sample, spool, Gaps(path, sample)
        self.name = _name(sample)
        self.count = 0

    def add(self, page: Image) -> None:
        np.save(self._spool, self._gaps.note(page))
        np.save(self._spool, np.packbits(page.mask))
        self.count += 1

    def takes(self, page: Image) -> bool:
        """Whether another frame's extension is this one."""
        ours, theirs = ((_name(each), each.channels, each.corner.dtype) for each in (self._sample, page))
        return ours == theirs

    def append(self, counts: tuple[int, ...], frame: Frame, *, main: bool) -> None:
        """Add it to the file, with pages along axes of these lengths."""
        dtype, blank, (height, width) = self._sample.corner.dtype, self._gaps.blank(), frame.shape
        shape = (*counts, *(n for n in [self._sample.channels] if n > 1), height, width)
        kind = fits.ImageHDU if self._path.exists() else fits.PrimaryHDU
        header = kind(np.zeros((1,) * len(shape), dtype)).header
        header.update({f"NAXIS{axis}": side for axis, side in enumerate(shape[::-1], 1)})
        if kind is fits.PrimaryHDU:
            header.set("EXTEND", True, after=f"NAXIS{len(shape)}")
        header.extend(header_for(self._sample, frame, main=main))
        if blank is not None:
            header["BLANK"] = blank - zero_of(dtype)
        stored = f"{'f' if dtype.kind == 'f' else 'u' if dtype.itemsize == 1 else 'i'}{dtype.itemsize}"
        self._spool.seek(0)
        with fits.StreamingHDU(str(self._path), header) as stream:
            for _ in range(self.count):
                planes, mask = np.load(self._spool), np.unpackbits(np.load(self._spool), count=height * width)
                if self._gaps.found:
                    planes = marked(planes, mask.reshape(height, width).view(bool), blank)
                # Adding BZERO to an integer flips its top bit.
                planes = planes ^ dtype.type(zero_of(dtype)) if zero_of(dtype) else planes
                stream.write(np.ascontiguousarray(planes).view(stored))


def _name(image: Image) -> str:
    return str(image.metadata.header.get("extension") or "unnamed")


def write_stack(path: Path, stack: Stack) -> None:
    """The frames lie along the last axis. An extension that some of them lack is left out."""
    if path.suffix.lower() in (".gz", ".fz"):
        raise InputError(f"{path}: a stack is not written compressed; end its name with .fits")
    sample, planes = stack.sample, len(stack.layout.pages(0))
    counts = (len(stack), planes) if planes > 1 else (len(stack),)
    with ExitStack() as spools, quietly():
        images = sample, *sample.companions
        cubes = [
            _Cube(path, each, spools.enter_context(tempfile.TemporaryFile(dir=path.parent)))
            for each in images
        ]
        for index in track("writing", range(len(stack))):
            for page in stack.read(index):
                cubes[0].add(page)
                for cube, each in zip(cubes[1:], page.companions, strict=False):
                    if cube.takes(each):
                        cube.add(each)
        units: dict[int, Any] = others_of(sample)
        for number, (cube, each) in enumerate(zip(cubes, images, strict=True)):
            if cube.count == len(stack) * planes:
                units[each.metadata.header.get("position", number)] = cube
        for _, unit in sorted(units.items()):
            if isinstance(unit, _Cube):
                unit.append(counts, sample.frame, main=unit is cubes[0])
            else:
                _append(path, unit)
    left = [cube.name for cube in cubes if cube not in units.values()]
    say_what_is_left(path, sample, [*left, *sample.metadata.header.get("left", [])])


def _append(path: Path, unit: Any) -> None:
    if isinstance(unit, fits.PrimaryHDU):
        unit.header.set("EXTEND", True, after=f"NAXIS{unit.header['NAXIS'] or ''}")
    with fits.open(path, "append") as file:
        file.append(unit)
        file.flush(output_verify=FIXING)
