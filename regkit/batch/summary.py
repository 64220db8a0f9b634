"""A batch's summary, as a table and as a page, with the least trusted pairs first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from regkit.base.wording import length
from regkit.batch.pairs import IMAGES, Pair
from regkit.batch.records import Record
from regkit.batch.typed import without_home
from regkit.files.atomic import write_text
from regkit.files.sheets import (
    GROUND_COLUMNS,
    TRANSFORM_COLUMNS,
    VOLUME_COLUMNS,
    transform_cells,
    write_sheet,
)
from regkit.job.options import Settings
from regkit.report.markup import as_html

SHEET, INDEX = "summary.csv", "index.html"
STATUSES = ("error", "failed", "ambiguous", "aligned")
LISTED = 2000  # Rows on the page. Browsers crawl on many more, and the table has them all.

_VERDICT = ("status", "ok", "confidence", "overlap", "error", "model")
_FILES = {"output": "aligned", "transform": "transform", "valid": "valid", "report": "report"}


def write(sheet: Path, index: Path, pairs: Sequence[Pair], records: Sequence[Record]) -> None:
    """Write both. They hold no times, so the same batch gives the same files."""
    ranked = sorted(
        zip(pairs, records, strict=True),
        key=lambda item: (STATUSES.index(item[1].status), item[1].confidence, item[1].name),
    )
    write_sheet(sheet, _rows(ranked), overwrite=True)
    page = Template(files(__package__).joinpath("index.html").read_text(encoding="utf-8")).substitute(
        tally=tally(records),
        sheet=SHEET,
        extent=f"The {LISTED:,} least trusted." if len(ranked) > LISTED else "Least trusted first.",
        rows="\n".join(_page_row(*item) for item in ranked[:LISTED]),
    )
    write_text(index, page.encode(errors="backslashreplace").decode(), overwrite=True)


def tally(records: Iterable[Record]) -> str:
    """As in "3 pairs: 2 aligned, 1 error"."""
    counts = Counter[str](record.status for record in records)
    parts = [
        _counted(n, status) if status == "error" else f"{n:,} {status}" for status, n in _ordered(counts)
    ]
    return f"{_counted(counts.total(), 'pair')}: {', '.join(parts)}"


def _ordered(counts: Counter[str]) -> list[tuple[str, int]]:
    return [(status, counts[status]) for status in reversed(STATUSES) if counts[status]]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _rows(ranked: Sequence[tuple[Pair, Record]]) -> Iterator[Sequence[object]]:
    ground = GROUND_COLUMNS if any(record.ground for _, record in ranked) else {}
    units = {record.unit for _, record in ranked if record.status != "error"} or {"px"}
    terms = list(dict.fromkeys(TRANSFORM_COLUMNS * ("px" in units) + VOLUME_COLUMNS * ("mm" in units)))
    verdict = (*_VERDICT, "unit") if "mm" in units else _VERDICT
    own = ["name", "reference", "moving", *verdict, *terms, *ground.values(), *_FILES.values()]
    own += ["reason", "notices"]
    notes = list(dict.fromkeys(column for pair, _ in ranked for column in pair.notes))
    yield [*own, *(f"input_{column}" if column in own else column for column in notes)]
    for pair, record in ranked:
        yield [
            *(record.name, str(pair.reference), str(pair.moving)),
            *(getattr(record, name) for name in verdict),
            *transform_cells(record.parameters, record.matrix, terms),
            *map(record.ground.get, ground),
            *map(record.written.get, _FILES),
            record.reason,
            "; ".join(record.notices),
            *map(pair.notes.get, notes),
        ]


def _page_row(pair: Pair, record: Record) -> str:
    """Only a trusted pair's row says "aligned", or gives an error."""
    urls = {kind: "./" + quote(path, errors="surrogateescape") for kind, path in record.written.items()}
    labels = {"report": "report"} | _FILES | ({} if record.ok else {"output": "forced output"})
    links = (f'<a href="{urls[kind]}">{label}</a>' for kind, label in labels.items() if kind in urls)
    chosen = Settings(**pair.choices())
    reference, moving = (escape(without_home(chosen.named(role, getattr(pair, role)))) for role in IMAGES)
    reason, *notices = (as_html(without_home(said)) for said in (record.reason, *record.notices))
    facts = [] if record.status == "error" else [f"confidence {record.confidence:.2f}"]
    if record.ok and record.error is not None:
        facts += [f"error {length(record.error, record.unit)}", escape(record.model or "")]
    picture = '<a href="{report}"><img src="{thumbnail}" alt="Colour overlay" loading="lazy"></a>'
    cells = [
        picture.format_map(urls) if "thumbnail" in urls else "",
        f"<b>{record.status}</b>" + "".join(f"<small>{fact}</small>" for fact in facts),
        f"<bdi>{moving}</bdi><small>to <bdi>{reference}</bdi></small>",
        reason + "".join(f"<small>{said}</small>" for said in notices),
        " ".join(links),
    ]
    return f'<tr class="{record.status}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
