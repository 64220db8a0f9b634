"""CSV tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.files.faults import PathLike, reading

DELIMITERS = ",;\t|"
BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@attrs.frozen
class Row:
    """One row of data.

    Attributes:
        index: Its place among all the file's rows, the header and blank ones included.
        line: The line of the file on which it ends, from 1.
        cells: Its text by column name. Names are in lower case, and neither has space around it.
    """

    index: int
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


@attrs.frozen
class Table:
    """A table that can be written again in the style that it came in. Iterating gives its rows of data.

    Attributes:
        path: Its file.
        header: The column names, in lower case.
        rows: The rows under the header that are not blank.
        grid: Every cell of the file, as written.
        delimiter: What separates cells.
        newline: What ends lines.
        prefix: The byte-order mark, if it had one.
    """

    path: Path
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    grid: tuple[list[str], ...] = attrs.field(repr=False)
    delimiter: str
    newline: str
    prefix: str

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def fault(self, row: Row, cause: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.path}: line {row.line}: {cause}")

    def decimal_mark(self, columns: Sequence[str]) -> str:
        """Whether these columns write 1.5 or 1,5. It is refused if that cannot be told."""
        cells = [(row, row[name]) for row in self for name in columns if _NUMBER.fullmatch(row[name])]
        commas, points = ([(row, text) for row, text in cells if mark in text] for mark in ",.")
        if commas and points:
            raise self.fault(commas[0][0], f"{commas[0][1]!r} has a comma, but {points[0][1]!r} has a point")
        if commas and self.delimiter != ";" and all(_THOUSANDS.fullmatch(text) for _, text in commas):
            row, text = commas[0]
            raise self.fault(
                row, f"the comma in {text!r} may mark decimals or thousands; write it with a point"
            )
        if points and all(_THOUSANDS.fullmatch(text) for _, text in points) and self._is_continental():
            row, text = points[0]
            raise self.fault(
                row,
                f"the point in {text!r} may mark decimals or thousands; "
                "write decimals with a comma, and thousands with no mark",
            )
        return "," if commas else "."

    def _is_continental(self) -> bool:
        """Whether its other numbers, or failing them its semicolons, speak for decimal commas."""
        clear = (text for row in self for text in row.cells.values() if not _THOUSANDS.fullmatch(text))
        marks = {mark for text in clear if _NUMBER.fullmatch(text) for mark in ",." if mark in text}
        return "," in marks if marks else self.delimiter == ";"

    def numbers(self, columns: Sequence[str]) -> list[list[float]]:
        """These columns' numbers, row by row. An empty cell is NaN."""
        self.decimal_mark(columns)
        return [[self._number(row, name) for name in columns] for row in self]

    def _number(self, row: Row, column: str) -> float:
        text = row[column].replace("\N{MINUS SIGN}", "-")
        if text and not _NUMBER.fullmatch(text):
            raise self.fault(
                row, f"{column} is {row[column]!r}; write a plain number, with no unit or grouping"
            )
        return float(text.replace(",", ".")) if text else math.nan

    def text_with(self, changes: Iterable[tuple[Row, str, str]]) -> str:
        """The file's text with these cells replaced, each given as (row, column, text)."""
        grid = [list(cells) for cells in self.grid]
        for row, column, text in changes:
            grid[row.index][self.header.index(column)] = text
        out = io.StringIO()
        csv.writer(out, delimiter=self.delimiter, lineterminator=self.newline).writerows(grid)
        return self.prefix + out.getvalue()


def read_table(path: PathLike, columns: Sequence[str], *alternatives: Sequence[str]) -> Table:
    """Read a UTF-8 table whose header has `columns`, or those of one of `alternatives`, in any case.

    The header is the first row that has them, so a title above it does no harm, and the delimiter is
    the one that makes it so.
    """
    with reading(path, "a CSV table"):
        text = Path(path).read_bytes().decode()
        prefix, text = BOM * text.startswith(BOM), text.removeprefix(BOM)
        wanted = [{_name(column) for column in choice} for choice in (columns, *alternatives)]
        for delimiter in DELIMITERS:
            rows = enumerate(_rows(text, delimiter, strict=False))
            found = (
                (at, choice) for at, (_, cells) in rows for choice in wanted if choice <= {*map(_name, cells)}
            )
            if match := next(found, None):
                break
        else:
            first = next((line for line in text.splitlines() if line.strip()), "")
            raise InputError(
                f"it needs a header row with the columns {' and '.join(columns)}, but "
                + (f"starts with {first[:60]!r}" if first else "is empty")
            )
        (start, needed), lines = match, list(_rows(text, delimiter, strict=True))
        header = tuple(map(_name, lines[start][1]))
        if twice := sorted(name for name in needed if header.count(name) > 1):
            raise InputError(f"line {lines[start][0]}: two columns are named {twice[0]!r}")
        data = (_row(at, line, cells, header) for at, (line, cells) in enumerate(lines) if at > start)
        filled = tuple(row for row in data if row)
        newline = "\r\n" if "\r\n" in text else "\n"
        return Table(
            Path(path), header, filled, tuple(cells for _, cells in lines), delimiter, newline, prefix
        )


def _name(text: str) -> str:
    return text.strip().casefold()


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise InputError(f"line {reader.line_num}: {error}; check its quotation marks") from error


def _row(index: int, line: int, cells: list[str], header: tuple[str, ...]) -> Row | None:
    texts = [cell.strip() for cell in cells]
    if any(texts[len(header) :]):
        raise InputError(
            f"line {line}: it has {len(cells)} cells, and the header {len(header)}; "
            "put quotation marks around a cell that holds the delimiter"
        )
    if not any(texts) or tuple(map(_name, cells)) == header:
        return None
    return Row(index, line, dict(zip(header, texts + [""] * len(header), strict=False)))
