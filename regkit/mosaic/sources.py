"""Taking tiles as they come: arrays, files, a folder, a pattern, one file of many images, or a list."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files import tile_lists
from regkit.files.faults import PathLike, reading
from regkit.files.formats import identify
from regkit.files.read import as_image, page_counts, read_image
from regkit.files.sidecars import beside
from regkit.files.stores import is_store
from regkit.files.tile_lists import MAX_TILES
from regkit.images.image import Image
from regkit.job.patterns import SEAM_MAP, images_in, is_pattern
from regkit.prepared import ImageLike

if TYPE_CHECKING:
    from regkit.files.formats.tiff.mosaics import Held

TilesLike: TypeAlias = PathLike | Iterable[ImageLike] | ArrayLike
"""A folder, a pattern, a file of many images or a list of tiles; an array with its tiles first; or images."""

_FUSED = 1.2  # times a tile's area: the least that a mosaic has


@attrs.frozen(eq=False)
class Source:
    """One tile, which is read whenever it is needed. It can be sent to another process.

    Attributes:
        number: Its place among the tiles, from 0.
        content: Its file, or else its pixels.
        page: Which of that file's images it is, if there are several.
        parts: The files that hold that page's pixels, as an OME-TIFF may be spread over many.
    """

    number: int
    content: Any = attrs.field(repr=False)
    page: int | None = None
    channel_axis: int | None = None
    parts: tuple[Path, ...] = ()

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
        try:
            return read_image(self.file, page=self.page, channel_axis=self.channel_axis)
        except InputError as error:
            if self.page is None and (pages := math.prod(page_counts(self.file))) > 1:
                raise InputError(
                    f"{self.file}: it holds {pages} images, and among several files each must be one tile"
                ) from error
            raise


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
    _check_count(len(items))
    if not is_list(tiles) and len(files) == len(items):
        files = _without_mosaics(files)
        items = [(file, None) for file in files]
    if missing := next((file for file in files if not file.exists()), None):
        raise InputError(f"{missing}: no such file" + _listed_in(tiles))
    held_in = cache(_held_in)
    if files and len(files) == len(items) and all(page is None for _, page in items):
        _check_count(len(pages := _pages_in(files, held_in(files[0]))))
        items = [(files[0], page) for page in pages] or items
    if len(items) < 2:
        raise InputError(f"tiles: a mosaic needs two or more, and there are {len(items)}")

    def parts(file: Path, page: int | None) -> tuple[Path, ...]:
        return () if page is None else next((each.files for each in held_in(file)[page : page + 1]), ())

    return [Source(at, item, page, channel_axis, parts(item, page)) for at, (item, page) in enumerate(items)]


def _check_count(count: int) -> None:
    if count > MAX_TILES:
        raise InputError(f"tiles: there are {count:,}, past the limit of {MAX_TILES:,}; stitch them in parts")


def _without_mosaics(files: list[Path]) -> list[Path]:
    """An earlier run may have written among its tiles. The table beside its mosaic then lists them."""
    made: set[Path] = set()
    given = {file.resolve() for file in files}
    for file in files:
        if file.name and (table := beside(file, ".csv")).is_file():
            with suppress(InputError):  # some other table
                listed = {tile.file.resolve() for tile in tile_lists.read_tile_list(table) if tile.file}
                if file.resolve() not in listed and not listed.isdisjoint(given):
                    notice(f"{file} is an earlier mosaic of these tiles, so it is not taken for one of them")
                    made |= {file, beside(file, SEAM_MAP)}
    return [file for file in files if file not in made]


def check_sizes(tiles: TilesLike, sources: Sequence[Source], sizes: Array) -> None:
    """Refuse one large image among a folder's equal tiles. It is most likely their mosaic, with no table."""
    if not isinstance(tiles, str | os.PathLike) or is_list(tiles) or sources[0].page is not None:
        return
    largest = int(sizes.prod(axis=1).argmax())
    rest = np.delete(sizes, largest, axis=0)
    if len(rest) > 1 and (rest == rest[0]).all() and sizes[largest].prod() > _FUSED * rest[0].prod():
        raise InputError(
            f"{sources[largest].name} is far larger than the other tiles, as an earlier mosaic would be; "
            "move it away or, if it is a tile, name the files one by one"
        )


def files_of(sources: Iterable[Source]) -> list[Path]:
    """Every file that the tiles are read from, once."""
    return list(dict.fromkeys(file for source in sources for file in (source.file, *source.parts) if file))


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


def _held_in(file: Path) -> "list[Held]":
    """Nothing, unless it is a TIFF."""
    if not is_tiff(file):
        return []
    from regkit.files.formats.tiff.mosaics import images_of

    with reading(file, "TIFF (is it truncated or damaged?)"):
        return images_of(file)


def _pages_in(files: Sequence[Path], held: "Sequence[Held]") -> Collection[int]:
    """The first file's pages: all if it is alone, or those that these parts of one OME-TIFF hold."""
    alone = len(files) == 1
    if held:
        counts = [each.pages for each in held]
        many, deep = sum(counts), 1 if alone and len(held) == 1 else max(counts)
    else:
        counts = page_counts(files[0]) if alone else []
        many, deep = math.prod(counts), math.prod(counts[1:])
    if deep > 1:
        raise InputError(f"{files[0]}: each tile has {deep} slices or times, and a mosaic is made of one")
    if alone:
        return range(many)
    pages = defaultdict(list)
    for page, each in enumerate(held):
        for part in each.files:
            pages[part].append(page)
    if len(pages) < 2:
        return ()
    if other := next((file for file in files if file.resolve() not in pages), None):
        raise InputError(f"{other} is no part of the OME-TIFF that {files[0]} describes")
    return dict.fromkeys(page for file in files for page in pages[file.resolve()])
