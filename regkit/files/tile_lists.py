"""Lists of a mosaic's tiles and their positions: CSV tables, and Fiji's TileConfiguration.txt."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from regkit.base.errors import InputError
from regkit.files.atomic import write_text
from regkit.files.faults import PathLike, reading
from regkit.files.formats import check_ending
from regkit.files.tables import read_table

SUFFIXES = (".txt", ".csv", ".tsv")
MAX_TILES = 100_000

_NAMES = ("file", "filename", "path", "name")
_NUMBER = r"\s*([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)\s*"
_TILE = re.compile(rf"([^;]+);\s*(\d{{0,9}})\s*;\s*\({_NUMBER},{_NUMBER}(?:,{_NUMBER})?\)")
_SETTING = re.compile(r"(dim|multiseries)\s*=\s*\w+", re.IGNORECASE)


class Listed(NamedTuple):
    """One tile of a list.

    Attributes:
        file: Its file, if the list names one.
        page: Which of that file's images it is, if there are several.
        x: Where its first pixel is, in pixels.
        y: Likewise.
    """

    file: Path | None
    page: int | None
    x: float
    y: float


def read_tile_list(path: PathLike) -> list[Listed]:
    """The tiles of a TileConfiguration.txt, or of a table with the columns x and y, and perhaps file."""
    with reading(path, "a list of tiles"):
        content = Path(path).read_bytes()
        if (lines := content.count(b"\n")) > 2 * MAX_TILES:  # before the time is spent on parsing them
            raise InputError(f"it has {lines:,} lines, and a mosaic has at most {MAX_TILES:,} tiles")
        is_fijis = re.search(rb"^(\xef\xbb\xbf)?[ \t]*dim[ \t]*=|;[ \t]*\(", content, re.MULTILINE)
        tiles = _from_fiji(content.decode("utf-8-sig"), Path(path).parent) if is_fijis else _from_table(path)
        if not tiles:
            raise InputError("it lists no tiles")
    return tiles


def _file(name: str, folder: Path) -> Path:
    """A list that was written on Windows is read anywhere."""
    return folder / (name if (folder / name).exists() else name.replace("\\", "/"))


def _from_fiji(text: str, folder: Path) -> list[Listed]:
    tiles, depths = [], set()
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#") or _SETTING.fullmatch(line):
            continue
        if not (match := _TILE.fullmatch(line)):
            raise InputError(f"line {number}: expected `tile.tif; ; (x, y)`, not {line[:60]!r}")
        name, page, x, y, z = match.groups()
        depths.add(float(z or 0))
        if len(depths) > 1:
            raise InputError(f"line {number}: the tiles lie at different depths, and a mosaic is flat")
        tiles.append(Listed(_file(name.strip(), folder), int(page) if page else None, float(x), float(y)))
    return tiles


def _from_table(path: PathLike) -> list[Listed]:
    table, tiles = read_table(path, ("x", "y")), []
    column = next((name for name in _NAMES if name in table.header), "")
    for row, (x, y) in zip(table, table.numbers(("x", "y")), strict=True):
        if not (math.isfinite(x) and math.isfinite(y)):
            raise table.fault(row, "a tile needs both x and y")
        if (page := row.cells.get("page", "")) and not page.isdecimal():
            raise table.fault(row, f"page is {page!r}; write a whole number, from 0")
        # A name that looks like a formula is written behind an apostrophe.
        name = re.sub(r"^'(?=[-=+@])", "", row.cells.get(column, "") if column else "")
        tiles.append(
            Listed(_file(name, table.path.parent) if name else None, int(page) if page else None, x, y)
        )
    return tiles


def name_from(folder: Path, file: Path) -> str:
    """How a list in `folder` names a file."""
    folder, file = folder.resolve(), file.parent.resolve() / file.name
    return Path(os.path.relpath(file, folder) if file.anchor == folder.anchor else file).as_posix()


def write_tile_configuration(
    path: PathLike, tiles: Iterable[Listed], *, folder: Path | None = None, overwrite: bool = False
) -> None:
    """Write what Fiji's Grid/Collection stitching reads. Files are named from `folder`, or else from its."""
    check_ending(path, ".txt")
    tiles = list(tiles)
    lines = ["dim = 2", *["multiseries = true"] * any(tile.page is not None for tile in tiles), ""]
    for number, (file, page, x, y) in enumerate(tiles):
        name = name_from(folder or Path(path).parent, file) if file else f"tile_{number}"
        if re.search(r"[;\r\n]", name):
            raise InputError(f"{path}: a semicolon ends a name there, so it cannot list {name!r}")
        lines.append(
            f"{'./' * name.startswith('#')}{name}; {'' if page is None else page}; ({x:z.3f}, {y:z.3f})"
        )
    write_text(path, "\n".join(lines) + "\n", overwrite=overwrite)
