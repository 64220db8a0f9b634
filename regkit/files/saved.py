"""Saved transforms: versioned JSON that loads without the plugins that made it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import cv2
import numpy as np

from regkit import __version__
from regkit.base.checking import plain
from regkit.base.errors import InputError
from regkit.files.atomic import write_text
from regkit.files.faults import PathLike, reading
from regkit.files.fields import check_field, is_field_name, read_field
from regkit.files.foreign import holds_foreign, read_foreign
from regkit.files.formats import OTHER, check_ending, named_by
from regkit.files.mappings import dump_mapping, load_mapping
from regkit.geometry.frame import Frame, Georeference, Physical, PixelSize
from regkit.geometry.places import Anatomy, GroundControl, Sky
from regkit.geometry.transform import Transform
from regkit.warping import at_resolution
from regkit.warping.regridding import on_grids

FORMAT = "regkit-transform"
VERSION = 1
CONVENTION = "moving (x, y) to reference; x is the column; pixel centres are at integers"
VOLUME_CONVENTION = (
    "moving voxel (x, y, z) to reference voxel; x is the fastest axis; centres are at integers"
)

_PARTS = {
    "pixel_size": PixelSize,
    "geo": Georeference,
    "physical": Physical,
    "control": GroundControl,
    "sky": Sky,
    "anatomy": Anatomy,
}


def save_transform(
    path: PathLike, transform: Transform, *, record: Mapping[str, Any] | None = None, overwrite: bool = False
) -> None:
    """Write a transform with both of its grids.

    Args:
        path: The JSON file to write.
        transform: The transform.
        record: Plain data to keep with it, such as the spec, model and verdict. JSON has no NaN or
            infinity, so those become text.
        overwrite: Whether to replace an existing file.
    """
    check_ending(path, ".json")
    document = {
        "format": FORMAT,
        "version": VERSION,
        "convention": CONVENTION if transform.ndim == 2 else VOLUME_CONVENTION,
        "mapping": dump_mapping(transform),
        "reference": _dump_frame(transform.reference),
        "moving": _dump_frame(transform.moving),
        "versions": {"regkit": __version__, "numpy": np.__version__, "opencv": cv2.__version__},
        "record": record or {},
    }
    write_text(path, _laid_out(plain(document)) + "\n", overwrite=overwrite)


def _laid_out(value: Any, margin: str = "\n") -> str:
    """JSON with a line for each key, row or stage. `indent` would give a thousand, and take far longer."""
    inner = margin + "  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items())
        return f"{{{','.join(lines)}{margin}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return f"[{','.join(inner + json.dumps(item) for item in value)}{margin}]"
    return json.dumps(value)


def load_transform(
    path: PathLike, *, reference: Frame | None = None, moving: Frame | None = None
) -> Transform:
    """Read a transform that `save_transform` wrote, or one from another tool.

    Args:
        path: The file: regkit's JSON, ITK's `.tfm`, ANTs' `.mat`, elastix's parameters, or a
            displacement field of ITK or ANTs. After the name of a
            bare 4x4 matrix, "#fsl" or "#ras" says what it means.
        reference: The grid of the reference that it will be used with.
        moving: That of the moving image. Another tool's transform needs both. A saved
            transform is resized to them if they are resized copies of its own. One between volumes is
            carried to any grids in the same two physical spaces.
    """
    with reading(path, "a saved transform"):
        if is_field_name(Path(path)):
            return read_field(Path(path), reference, moving)
        _refuse_image(path)
        if holds_foreign(Path(path)):
            return read_foreign(Path(path), reference, moving)
        document = _document(path)
        try:
            saved = _load_frame(document["reference"]), _load_frame(document["moving"])
            transform = load_mapping(document["mapping"]).between(reference=saved[0], moving=saved[1])
        except KeyError as error:
            raise InputError(f"the saved transform lacks its {error}") from error
        if any(frame and frame.ndim != transform.ndim for frame in (reference, moving)):
            raise InputError(f"this transform is between {'images' if transform.ndim == 2 else 'volumes'}")
        if transform.ndim == 3:
            return on_grids(transform, reference=reference, moving=moving)
        if any(
            old and new and old.shape != new.shape
            for old, new in zip(saved, (reference, moving), strict=True)
        ):
            return at_resolution(transform, reference=reference, moving=moving)
        return transform.between(reference=reference or saved[0], moving=moving or saved[1])


def is_foreign(path: PathLike) -> bool:
    """Whether a file is another tool's transform, which has no grids and no record."""
    with reading(path, "a saved transform"):
        if is_field_name(Path(path)):
            check_field(Path(path))
            return True
        _refuse_image(path)
        return holds_foreign(Path(path))


def load_record(path: PathLike) -> dict[str, Any]:
    """Read the `record` that was saved with a transform."""
    if is_foreign(path):
        return {}
    with reading(path, "a saved transform"):
        return dict(_document(path).get("record", {}))


def _refuse_image(path: PathLike) -> None:
    if named_by(Path(path)) is not OTHER:
        raise InputError("this is an image, where a saved transform is expected")


def _document(path: PathLike) -> dict[str, Any]:
    document = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("not a transform saved by regkit; `regkit register --transform T.json` writes one")
    if document.get("version") != VERSION:
        raise InputError(
            f"its format version is {document.get('version')!r}, but this regkit reads {VERSION}; upgrade it"
        )
    return document


def _dump_frame(frame: Frame | None) -> dict[str, Any] | None:
    return None if frame is None else attrs.asdict(frame, filter=lambda _, value: value is not None)


def _load_frame(data: Mapping[str, Any] | None) -> Frame | None:
    if data is None:
        return None
    parts: dict[str, Any] = {name: part(**data[name]) for name, part in _PARTS.items() if data.get(name)}
    return Frame(data["shape"], **parts)
