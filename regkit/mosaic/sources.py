"""Taking tiles as they come: arrays, files, a folder, a pattern, one file of many images, or a list."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

import attrs
from numpy.typing import ArrayLike

from regkit.base.errors import InputError
from regkit.files import tile_lists
from regkit.files.faults import PathLike, reading
from regkit.files.formats import identify
from regkit.files.read import as_image, page_counts, read_image
from regkit.files.stores import is_store
from regkit.images.image import Image
from regkit.job.patterns import images_in, is_pattern
from regkit.prepared import ImageLike

TilesLike: TypeAlias = PathLike | Iterable[ImageLike] | ArrayLike
"""A folder, a pattern, a file of many images or a list of tiles; an array with its tiles first; or images."""


@attrs.frozen(eq=False)
class Source:
    """One tile, which is read whenever it is needed. It can be sent to another process.

    Attributes:
        number: Its place among the tiles, from 0.
        content: Its file, or else its pixels.
        page: Which of that file's images it is, if there are several.
    """

    number: int
    content: Any = attrs.field(repr=False)
    page: int | None = None
    channel_axis: int | None = None

    def anchored(self) -> Self:
        """The same for a process with another working folder, or for this one later."""
        return attrs.evolve(self, content=self.file.absolute()) if self.file else self

    @property
    def file(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    @property
    def name(self) -> str:
        """What a message calls it."""
        if self.file is None:
            return f"tile {self.number}"
        return str(self.file) if self.page is None else f"{self.file}, page {self.page}"

    def read(self, *, header: bool = False) -> Image:
        """The tile. Without its `header`, it may lack metadata."""
        if self.file is None:
            return as_image(self.content, channel_axis=self.channel_axis, role=self.name)
        if self.page is not None and not header and is_tiff(self.file):
            from regkit.files.formats.tiff.mosaics import read_tile

            with reading(self.file, "TIFF (is it truncated or damaged?)"):
                return read_tile(self.file, self.page)
        return read_image(self.file, page=self.page, channel_axis=self.channel_axis)


def is_tiff(path: Path) -> bool:
    with reading(path, "a tile"):
        return identify(path).name == "TIFF"


def is_list(tiles: object) -> bool:
    """Whether `tiles` is a file that lists them."""
    if not isinstance(tiles, str | os.PathLike):
        return False
    return Path(tiles).suffix.lower() in tile_lists.SUFFIXES and not Path(tiles).is_dir()


def sources_of(tiles: TilesLike, channel_axis: int | None) -> list[Source]:
    """Each tile. No pixels are kept but those that were given."""
    if isinstance(tiles, str | os.PathLike):
        items = _in(Path(tiles))
    elif isinstance(tiles, Image) or len(getattr(tiles, "shape", "nhw")) not in (3, 4):
        raise InputError("tiles: expected several images, or an array of shape (tiles, height, width)")
    elif isinstance(tiles, Iterable) and not isinstance(tiles, Mapping | set):
        items = [(Path(item) if isinstance(item, str | os.PathLike) else item, None) for item in tiles]
    else:
        raise InputError(f"tiles: expected a path, an array or a list, not {type(tiles).__name__}")
    files = [item for item, _ in items if isinstance(item, Path)]
    if missing := next((file for file in files if not file.exists()), None):
        raise InputError(f"{missing}: no such file" + _listed_in(tiles))
    if files and len(files) == len(items) and all(page is None for _, page in items):
        items = _pages_in(files) or items
    if len(items) < 2:
        raise InputError(f"tiles: a mosaic needs two or more, and there are {len(items)}")
    return [Source(number, item, page, channel_axis) for number, (item, page) in enumerate(items)]


def _listed_in(tiles: object) -> str:
    return f", though {tiles} lists it as a tile" if is_list(tiles) else ""


def _in(path: Path) -> list[tuple[Any, int | None]]:
    if is_list(path):
        listed = tile_lists.read_tile_list(path)
        if not all(tile.file for tile in listed):
            raise InputError(f"{path}: it does not name each tile's file; add the column `file`")
        return [(tile.file, tile.page) for tile in listed]
    several = not is_store(path) and (path.is_dir() or is_pattern(str(path), Path()))
    return [(file, None) for file in (images_in(path) if several else [path])]


def _pages_in(files: Sequence[Path]) -> list[tuple[Any, int | None]]:
    """The pages of a lone file, or of an OME-TIFF that is spread over these files, as each lists all."""
    first = files[0]
    if is_tiff(first):
        from regkit.files.formats.tiff.mosaics import pages_by_series

        with reading(first, "TIFF (is it truncated or damaged?)"):
            counts = pages_by_series(first)
        many = sum(counts) if len(files) == 1 or len(counts) == len(files) else 0
        deep = max(counts) if len(counts) > 1 or len(files) > 1 else 1
    else:
        counts = page_counts(first) if len(files) == 1 else []
        many, deep = math.prod(counts) * (len(files) == 1), math.prod(counts[1:])
    if deep > 1:
        raise InputError(f"{first}: each tile has {deep} slices or times, and a mosaic is made of one")
    return [(first, page) for page in range(many)]
