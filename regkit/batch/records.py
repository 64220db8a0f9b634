"""A batch's records: one line of JSON for each event, only ever added to.

    {"format": "regkit-batch", "version": 1}   the first line
    {"void": [...]}    a run begins: the pairs whose earlier records no longer hold
    {"wrote": {...}}   files are about to be put in place: each one's path and SHA-256
    {"pair": {...}}    a pair has finished: the fields of `Record`, with each input's SHA-256

A line that was cut short is passed over. regkit 0.1.0 listed outputs under "claim", with no digests.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import attrs
from filelock import FileLock, Timeout

from regkit.base.errors import InputError
from regkit.batch.stamps import Stamp
from regkit.files.atomic import write_text
from regkit.verdict.verdict import Status

FILE_NAME = "records.jsonl"
FORMAT = "regkit-batch"
VERSION = 1

SYNC_SECONDS = 1.0  # The work that a power cut may lose, against a wait for the disk after every pair.


@attrs.frozen(kw_only=True)
class Record:
    """How one pair went. Its verdict's fields are those of a `Result`.

    Attributes:
        name: The pair's name, which its outputs have too.
        status: The result's, or "error" if there is none: then `reason` gives the cause.
        unit: That of `error` and of shifts: "px", or "mm" between volumes.
        matrix: None if the transform is curved, like `parameters`.
        ground: With a georeferenced reference, the correction and the tie points' errors, in metres.
        notices: What its outputs could not carry, and what went unused.
        written: The files written, as "output", "transform", "valid", "report" and "thumbnail", from the
            batch's folder.
        digests: Their SHA-256 digests, likewise by kind.
        recipe: A digest of the pipeline, the options and regkit's version.
        inputs: The state of each file that was read, by role.
    """

    name: str
    status: Status | Literal["error"]
    reason: str
    confidence: float = 0.0
    overlap: float | None = None
    error: float | None = None
    unit: str = "px"
    model: str | None = None
    matrix: list[list[float]] | None = None
    parameters: Mapping[str, float] | None = None
    ground: Mapping[str, float | None] = attrs.field(factory=dict)
    notices: list[str] = attrs.field(factory=list)
    written: Mapping[str, str] = attrs.field(factory=dict)
    digests: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    recipe: str = attrs.field(default="", repr=False)
    inputs: Mapping[str, Stamp] = attrs.field(factory=dict, repr=False)

    @property
    def ok(self) -> bool:
        """True only if the alignment can be trusted."""
        return self.status == "aligned"

    def __bool__(self) -> bool:
        return self.ok


class Journal:
    """The records in a batch's folder. Get one from `opened`.

    Attributes:
        records: The last record of each pair, by name.
        written: The files of each pair's last result, by kind, even if its record has become void.
        digests: For each file that the batch has written, those of all that it has put there.
        claimed: The files that a run set out to write, if no digests have been recorded since.
    """

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._synced = file, time.monotonic()
        self.records: dict[str, Record] = {}
        self.written: dict[str, Mapping[str, str]] = {}
        self.digests: dict[str, set[str]] = {}
        self.claimed: set[str] = set()
        _check_header(file.readline(), path)
        line = b"\n"
        for line in file:
            try:
                self._take(json.loads(line))
            except (ValueError, TypeError, KeyError, AttributeError):
                continue  # A kill can cut a line short. Its pair is then done again.
        if not line.endswith(b"\n"):
            file.write(b"\n")

    def begin(self, pairs: Iterable[str]) -> None:
        """Make these pairs' records void, in case the run is killed while it does them again."""
        if void := sorted(self.records.keys() & pairs):
            self._append({"void": void})
            os.fsync(self._file.fileno())

    def vouch(self, digests: Mapping[str, str]) -> None:
        """Record that files with these names and digests are the batch's own."""
        self._append({"wrote": digests})

    def add(self, record: Record) -> None:
        """Record a pair that has finished."""
        self._append({"pair": attrs.asdict(record)})
        if time.monotonic() > self._synced + SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def _append(self, event: dict[str, Any]) -> None:
        self._file.write(json.dumps(event).encode() + b"\n")
        self._file.flush()
        self._take(event)

    def _take(self, event: dict[str, Any]) -> None:
        if "void" in event:
            self.claimed.update(event.get("claim", ()))
            for name in event["void"]:
                self.records.pop(name, None)
        elif "wrote" in event:
            self.claimed.clear()
            for name, digest in event["wrote"].items():
                self.digests.setdefault(name, set()).add(digest)
        else:
            stamps = {role: Stamp(**stamp) for role, stamp in event["pair"]["inputs"].items()}
            record = Record(**{**event["pair"], "inputs": stamps})
            self.records[record.name] = record
            if record.status != "error":
                self.written[record.name] = record.written


@contextmanager
def opened(folder: Path) -> Iterator[Journal]:
    """The folder's records, which no other run can open until this block ends or its process dies."""
    path, lock = folder / FILE_NAME, FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder}: another batch is running in this folder") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
    try:
        if not path.exists():
            write_text(path, json.dumps({"format": FORMAT, "version": VERSION}) + "\n")
        with path.open("rb+") as file:
            yield Journal(file, path)
    finally:
        lock.release()


def _check_header(line: bytes, path: Path) -> None:
    try:
        header = json.loads(line)
    except ValueError:
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InputError(f"{path}: these are not a batch's records; choose another folder")
    if header.get("version") != VERSION:
        version = header.get("version")
        raise InputError(f"{path}: its version is {version!r}, but this regkit reads {VERSION}; upgrade it")
