"""Where the tiles are said to be: by the caller, a list, a grid, or their own headers."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Points, Shape
from regkit.base.checking import checked, mistake
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.faults import PathLike, reading
from regkit.files.tile_lists import read_tile_list
from regkit.geometry.transform import numbers
from regkit.mosaic.sources import Source, is_tiff


@attrs.frozen
class TileGrid:
    """Tiles that were taken in rows and columns, starting at the top left.

    Attributes:
        rows: How many there are.
        columns: Likewise.
        overlap: The share of a tile that its neighbour covers, such as 0.1; or that along x and that along y.
        snake: Whether every other row, or column, was taken backwards. If not, it is a raster.
        by_columns: Whether the tiles run down each column, and not along each row.
    """

    rows: int
    columns: int
    overlap: float | tuple[float, float] = 0.1
    snake: bool = attrs.field(default=False, kw_only=True)
    by_columns: bool = attrs.field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name in "rows", "columns":
            if checked(getattr(self, name), int, name) < 1:
                raise mistake(name, f"expected 1 or more, not {getattr(self, name)}")
        shares = numbers(self.overlap, "overlap")
        if shares.shape not in ((), (2,)) or not ((shares > 0) & (shares < 1)).all():
            raise mistake("overlap", f"expected a share between 0 and 1, as 0.1 for 10%, not {self.overlap}")

    def positions(self, shape: Shape) -> Points:
        """The (x, y) of each tile's first pixel, in the order that they were taken."""
        length = self.rows if self.by_columns else self.columns
        lines, places = np.divmod(np.arange(self.rows * self.columns), length)
        places = np.where(self.snake & (lines % 2 == 1), length - 1 - places, places)
        cells = np.column_stack([lines, places] if self.by_columns else [places, lines])
        return np.asarray(cells * (1 - np.array(self.overlap)) * shape[::-1])


PositionsLike: TypeAlias = ArrayLike | PathLike | TileGrid
"""Rows of (x, y) in pixels, a CSV table or a TileConfiguration.txt, or a grid."""


def positions_of(given: PositionsLike | None, sources: Sequence[Source], shape: Shape) -> Points | None:
    """(tiles, 2), in pixels, or None if nothing says. `shape` is the first tile's."""
    if given is None:
        return _from_headers(sources)
    if isinstance(given, str | os.PathLike):
        return _from_list(Path(given), sources)
    if isinstance(given, TileGrid):
        if (cells := given.rows * given.columns) != len(sources):
            raise InputError(
                f"a {given.rows}x{given.columns} grid has {cells:,} tiles, but there are {len(sources):,}"
            )
        return given.positions(shape)
    positions = numbers(given, "positions")
    if positions.shape != (len(sources), 2):
        raise InputError(
            f"positions: {len(sources):,} tiles need the shape ({len(sources)}, 2), each row (x, y), "
            f"not {positions.shape}"
        )
    if not (finite := np.isfinite(positions).all(1)).all():
        raise InputError(f"positions: that of {sources[int(finite.argmin())].name} is not finite")
    return positions


def _from_list(path: Path, sources: Sequence[Source]) -> Points:
    """Tiles are found by their files' names, if both have them, and otherwise taken in order."""
    listed = read_tile_list(path)
    if not all(tile.file for tile in listed) or not all(source.file for source in sources):
        if len(listed) != len(sources):
            raise InputError(
                f"{path}: it has {len(listed):,} positions, but there are {len(sources):,} tiles"
            )
        return np.array([(tile.x, tile.y) for tile in listed])
    by_name = defaultdict(list)
    for tile in listed:
        by_name[Path(tile.file or "").name, tile.page].append(tile)
    positions = []
    for source in sources:
        file, page = Path(source.file or ""), source.page
        if source.parts and not by_name[file.name, page]:
            file, page = source.parts[0], None
        found = by_name[file.name, page]
        if len(found) > 1:
            found = [tile for tile in found if Path(tile.file or "").resolve() == file.resolve()]
        if len(found) != 1:
            raise InputError(
                f"{path}: it has {'several positions' if found else 'no position'} for {source.name}"
            )
        positions.append((found[0].x, found[0].y))
        by_name[file.name, page].remove(found[0])
    if left := next((tile for tiles in by_name.values() for tile in tiles), None):
        raise InputError(f"{path}: it lists {Path(left.file or '').name}, which is not among the tiles")
    return np.array(positions)


def _from_headers(sources: Sequence[Source]) -> Points | None:
    """OME's stage positions, unless they are all the same, as placeholders are."""
    stated: dict[Path, list[tuple[float, float]]] = {}
    positions = np.full((len(sources), 2), np.nan)
    for number, source in enumerate(sources):
        if (file := source.file) is None or not is_tiff(file):
            continue
        if file not in stated:
            from regkit.files.formats.tiff.mosaics import stage_positions

            with reading(file, "OME-TIFF"):
                stated[file] = stage_positions(file)
        if (source.page or 0) < len(stated[file]):
            positions[number] = stated[file][source.page or 0]
    known = np.isfinite(positions).all(1)
    if known.sum() > 1 and not known.all():
        notice(f"{sources[known.argmin()].name} states no stage position, so the other tiles' are not used")
    return positions if known.all() and np.ptp(positions, axis=0).any() else None
