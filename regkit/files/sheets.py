"""Writing tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from regkit.files.atomic import write_text
from regkit.files.faults import PathLike
from regkit.files.formats import check_ending
from regkit.files.tables import BOM

_TERMS = ("shift_x", "shift_y", "angle", "scale_x", "scale_y", "shear_x")
TRANSFORM_COLUMNS = (*_TERMS, *(f"m{row}{column}" for row in range(3) for column in range(3)))
_VOLUME_TERMS = (
    *(f"{kind}_{axis}" for kind in ("shift", "angle", "scale") for axis in "xyz"),
    *("shear_xy", "shear_xz", "shear_yz"),
)
VOLUME_COLUMNS = (*_VOLUME_TERMS, *(f"m{row}{column}" for row in range(4) for column in range(4)))

_FORMULA_MARKS = ("=", "+", "-", "@")
GROUND_COLUMNS = {name: f"{name}_m" for name in ("east", "north", "rmse", "ce90")}
"""The columns for a result's "ground", by its keys. A table has them only if some row does."""


def write_sheet(path: PathLike, rows: Iterable[Sequence[object]], *, overwrite: bool = False) -> None:
    """Write rows as CSV, atomically. None is an empty cell, and text never becomes a formula."""
    check_ending(path, ".csv")
    out = io.StringIO()
    csv.writer(out).writerows(map(_cell, row) for row in rows)
    text = out.getvalue().encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8
    # Excel needs the mark to read UTF-8. Other readers trip on it, so plain ASCII goes without.
    write_text(path, text if text.isascii() else BOM + text, overwrite=overwrite)


def transform_cells(
    parameters: Mapping[str, float] | None,
    matrix: Sequence[Sequence[float]] | None,
    columns: Sequence[str] = TRANSFORM_COLUMNS,
) -> list[float | None]:
    """A linear transform's cells under these columns, or empty ones if there is none."""
    entries = {f"m{i}{j}": value for i, row in enumerate(matrix or ()) for j, value in enumerate(row)}
    return list(map({**(parameters or {}), **entries}.get, columns))


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_MARKS) else value
