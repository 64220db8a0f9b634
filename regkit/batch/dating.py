"""Telling a batch's files from a user's in records that hold no digests of outputs, as regkit 0.1.0's.

A pair's files were written in a row, its transform first, and then its record. The summary's table was
written just before its page. A file whose date is out of that order has been changed since.
"""

from collections.abc import Iterator
from pathlib import Path

from regkit.batch.records import FILE_NAME, Journal
from regkit.batch.stamps import Stamp
from regkit.batch.summary import INDEX, SHEET

IN_A_ROW = 600  # Seconds: time to draw a huge image.


def adopt_by_date(journal: Journal, folder: Path) -> None:
    """Give such records the digests of the files that are still the batch's. It is done once."""
    if journal.claimed:
        journal.vouch({name: Stamp.of(folder / name).sha256 for name in _unchanged(journal, folder)})


def _unchanged(journal: Journal, folder: Path) -> Iterator[str]:
    dates = {name: file.stat().st_mtime for name in journal.claimed if (file := folder / name).is_file()}
    recorded = (folder / FILE_NAME).stat().st_mtime
    for written in journal.written.values():
        if (first := dates.get(written.get("transform", ""))) is not None:
            last = min(recorded, first + IN_A_ROW)
            yield from (name for name in written.values() if first <= dates.get(name, -1) <= last)
    # A killed run may leave a transform that it had not yet recorded.
    finished = {record.written.get("transform") for record in journal.records.values()}
    unfinished = (name for name in dates if name.endswith(".json") and name not in finished)
    yield from (name for name in unfinished if dates[name] <= recorded + IN_A_ROW)
    pair = [name for name in (SHEET, INDEX) if name in dates]
    if pair == [INDEX] or (len(pair) == 2 and 0 <= dates[INDEX] - dates[SHEET] <= IN_A_ROW):
        yield from pair
