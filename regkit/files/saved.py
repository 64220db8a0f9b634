"""Saved transforms: versioned JSON that loads without the plugins that made it."""

import json
import math
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.errors import InputError
from regkit.files.atomic import write_text
from regkit.files.faults import PathLike, reading
from regkit.files.mappings import dump_mapping, load_mapping
from regkit.geometry.frame import Frame, Georeference, Physical, PixelSize
from regkit.geometry.transform import Transform

FORMAT = "regkit-transform"
VERSION = 1
CONVENTION = "moving (x, y) to reference; x is the column; pixel centres are at integers"

_PARTS = {"pixel_size": PixelSize, "geo": Georeference, "physical": Physical}


def save_transform(
    path: PathLike, transform: Transform, *, record: Mapping[str, Any] | None = None, overwrite: bool = False
) -> None:
    """Write a transform with both of its grids.

    Args:
        path: The JSON file to write.
        transform: The transform.
        record: Plain data to keep with it, such as the spec, model and verdict. JSON has no NaN or
            infinity, so those become null.
        overwrite: Whether to replace an existing file.
    """
    import cv2

    document = {
        "format": FORMAT,
        "version": VERSION,
        "convention": CONVENTION,
        "mapping": dump_mapping(transform),
        "reference": _dump_frame(transform.reference),
        "moving": _dump_frame(transform.moving),
        "versions": {"regkit": version("regkit-imaging"), "numpy": np.__version__, "opencv": cv2.__version__},
        "record": record or {},
    }
    write_text(path, json.dumps(plain(document), indent=2, allow_nan=False) + "\n", overwrite=overwrite)


def load_transform(path: PathLike) -> Transform:
    """Read a transform that `save_transform` wrote."""
    with reading(path, "a saved transform"):
        document = _document(path)
        try:
            reference, moving = _load_frame(document["reference"]), _load_frame(document["moving"])
            return load_mapping(document["mapping"]).between(reference=reference, moving=moving)
        except KeyError as error:
            raise InputError(f"the saved transform lacks its {error}") from error


def load_record(path: PathLike) -> dict[str, Any]:
    """Read the `record` that was saved with a transform."""
    with reading(path, "a saved transform"):
        return dict(_document(path).get("record", {}))


def plain(value: object) -> Any:
    """`value` in the types of strict JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Path):
        return str(value)
    if value is None or isinstance(value, str | int):
        return value
    raise InputError(f"a record holds only numbers, text, lists and mappings, not {type(value).__name__}")


def _document(path: PathLike) -> dict[str, Any]:
    document = json.loads(Path(path).read_bytes())
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("not a transform saved by regkit; `regkit register --transform T.json` writes one")
    if document.get("version") != VERSION:
        raise InputError(
            f"its format version is {document.get('version')!r}, and this regkit reads {VERSION}; upgrade regkit"
        )
    return document


def _dump_frame(frame: Frame | None) -> dict[str, Any] | None:
    return frame and attrs.asdict(frame, filter=lambda _, value: value is not None)


def _load_frame(data: Mapping[str, Any] | None) -> Frame | None:
    if data is None:
        return None
    parts: dict[str, Any] = {name: part(**data[name]) for name, part in _PARTS.items() if data.get(name)}
    return Frame(data["shape"], **parts)
