"""A batch's pairs: from a table or from patterns, each with a name of its own."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import attrs

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.faults import PathLike
from regkit.files.formats.header import Page
from regkit.files.tables import Row, Table, read_table
from regkit.images.image import Channel
from regkit.job.flags import channel_of
from regkit.job.patterns import expand, home, normalized
from regkit.job.run_table import output_name

IMAGES = ("reference", "moving")
EXTRAS = ("reference_mask", "moving_mask", "initial")
CHOICES = tuple(f"{whose}{what}" for what in ("channel", "page") for whose in ("", "reference_", "moving_"))
_ROLES = (*IMAGES, *EXTRAS)
_SHORT = {"reference": ("ref", "fixed"), "moving": ("mov",)}


def _path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a batch aligns files: expected a path, not {type(path).__name__}")
    return Path(path)


def _optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else _path(path)


@attrs.frozen
class Pair:
    """Two files to align.

    Attributes:
        reference: The image that stays where it is.
        moving: The image that is aligned to it.
        reference_mask: This pair's own mask, in place of the batch's.
        moving_mask: Likewise.
        initial: This pair's own start: a saved transform or an ITK .tfm.
        channel: The channel that this pair is fitted on, by number or name, in place of the batch's.
        reference_channel: The same for the reference alone.
        moving_channel: The same for the moving image alone.
        page: This pair's page of both files, likewise.
        reference_page: The same for the reference alone.
        moving_page: The same for the moving image alone.
        notes: Text to carry into the summary, by column.
        name: The relative path that its outputs are named after. By default it is the moving file's,
            below the folder that all moving files share.
    """

    reference: Path = attrs.field(converter=_path)
    moving: Path = attrs.field(converter=_path)
    reference_mask: Path | None = attrs.field(default=None, kw_only=True, converter=_optional_path)
    moving_mask: Path | None = attrs.field(default=None, kw_only=True, converter=_optional_path)
    initial: Path | None = attrs.field(default=None, kw_only=True, converter=_optional_path)
    channel: Channel | None = attrs.field(default=None, kw_only=True)
    reference_channel: Channel | None = attrs.field(default=None, kw_only=True)
    moving_channel: Channel | None = attrs.field(default=None, kw_only=True)
    page: Page | None = attrs.field(default=None, kw_only=True)
    reference_page: Page | None = attrs.field(default=None, kw_only=True)
    moving_page: Page | None = attrs.field(default=None, kw_only=True)
    notes: Mapping[str, str] = attrs.field(factory=dict, kw_only=True)
    name: Path | None = attrs.field(default=None, kw_only=True, converter=_optional_path)

    def files(self) -> dict[str, Path]:
        """The files that it names, by role."""
        return {role: path for role in _ROLES if (path := getattr(self, role))}

    def choices(self) -> dict[str, Any]:
        """The channels and pages that it chooses, for each image apart."""
        chosen = {}
        for role, what in product(IMAGES, ("channel", "page")):
            own, shared = getattr(self, f"{role}_{what}"), getattr(self, what)
            if own is not None or shared is not None:
                chosen[f"{role}_{what}"] = shared if own is None else own
        return chosen


def read_pairs(path: PathLike) -> list[Pair]:
    """The pairs in a CSV table with the columns `reference` and `moving`. Its paths are relative to it.

    The other columns that are named as a `Pair`'s masks, start, channels and pages are optional. The rest
    become notes.
    """
    table, pairs = read_table(path, IMAGES), []
    names = [_column_name(column) for column in table.header if column]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path}: two columns are named {twice[0]!r}")
    for row in table:
        if empty := [role for role in IMAGES if not row[role]]:
            raise table.fault(row, f"it names no {empty[0]} file")
        cells = {_column_name(column): text for column, text in row.cells.items() if column}
        files = {role: table.path.parent / home(cells[role]) for role in _ROLES if cells.get(role)}
        notes = {column: text for column, text in cells.items() if column not in _ROLES}
        chosen = {name: _choice(table, row, name, cells[name]) for name in CHOICES if cells.get(name)}
        given: dict[str, Any] = chosen | files
        pairs.append(Pair(**given, notes=notes))
    if not pairs:
        raise InputError(f"{path}: it lists no pairs under its header")
    if unused := [name for name in names if name not in (*_ROLES, *CHOICES)]:
        notice(f"{path}: these columns are only copied to the summary: {', '.join(unused)}")
    return pairs


def _choice(table: Table, row: Row, name: str, text: str) -> Any:
    if name.endswith("channel"):
        return channel_of(re.sub(r"^([0-9]+)[.,]0$", r"\1", text))  # as pandas writes a column with gaps
    if not re.fullmatch(r"[0-9]{1,9}(\.0|( *, *[0-9]{1,9})*)", text):
        raise table.fault(row, f"{name} is {text!r}; write it as 3, or as 3,0 for two axes")
    first, *others = map(int, text.removesuffix(".0").split(","))
    return (first, *others) if others else first


def _column_name(column: str) -> str:
    """A role however it is spelled: taken for a note, "moving mask" would leave the mask unused."""
    joined = re.sub(r"[\s_.-]", "", column)
    for name in (*EXTRAS, *CHOICES):
        whose, _, what = name.rpartition("_")
        for word in (whose, *_SHORT.get(whose, ())):
            if joined in (word + what, what + word):
                return name
    return column


def pairs_with(reference: PathLike, *patterns: PathLike, skip: Collection[Path] = ()) -> list[Pair]:
    """One reference with each file that these paths or patterns name, but for files and folders in `skip`."""
    files = expand([home(os.fspath(pattern)) for pattern in patterns], Path(), skip=skip)
    return [Pair(reference, moving, name=name) for moving, name in files.items()]


def names_of(pairs: Sequence[Pair]) -> list[Path]:
    """A name for each pair. No two give the same output, even on a file system that is blind to case."""
    files = [normalized(pair.moving) for pair in pairs]
    try:
        root = os.path.commonpath({file.parent for file in files})
    except ValueError as error:
        raise InputError("the moving files are on several drives; run each drive apart") from error
    names = [pair.name or file.relative_to(root) for pair, file in zip(pairs, files, strict=True)]
    slots = [output_name("output", name, file).casefold() for name, file in zip(names, files, strict=True)]
    uses, seen = Counter(slots), Counter[str]()
    for index, (pair, name) in enumerate(zip(pairs, names, strict=True)):
        if name.anchor or ".." in name.parts:
            raise InputError(f"a pair's name must stay inside the batch's folder, and {name} does not")
        if uses[slots[index]] > 1:
            # The tag comes from the pair's own files, so that rows can be added or sorted between runs.
            identity = repr([os.path.relpath(path, root) for path in pair.files().values()])
            identity += "".join(f"{key}={value!r}" for key, value in pair.choices().items())
            seen[identity] += 1
            tag = hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:10]
            names[index] = name.parent / f"{tag}-{name.name}"
    return names
