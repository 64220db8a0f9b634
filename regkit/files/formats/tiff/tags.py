"""From a TIFF's tags to a frame and metadata."""

import json
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.files.formats.gdal.reading import Header, header_of
from regkit.files.formats.header import printed_at
from regkit.files.formats.tiff.dialects import DIALECTS
from regkit.files.formats.tiff.pages import resolution_of
from regkit.files.layout import IMAGE_AXES, Layout
from regkit.geometry.frame import Frame
from regkit.images.metadata import Metadata

NODATA_TAG = 42113
_GEO_TAGS = ("GeoKeyDirectoryTag", "ModelTiepointTag", "ModelTransformationTag", "RPCCoefficientTag")
_TEXT_TAGS = ("DocumentName", "Make", "Model", "PageName", "DateTime", "Artist", "HostComputer", "Copyright")
_RESOLUTION_UNITS = {2: 25.4, 3: 10.0}


def gdal_header(page: Any, path: Path) -> Header | None:
    """What GDAL says of the file, from its tags and its sidecars, if that is anything."""
    placed = any(tag in page.tags for tag in _GEO_TAGS) or path.with_suffix(".tfw").exists()
    masked = page.parent.series[-1].keyframe.is_mask
    return header_of(path, "TIFF", placed=placed, tagged=masked or "GDAL_METADATA" in page.tags)


def nodata_of(page: Any) -> float | None:
    text = page.tags.valueof(NODATA_TAG)
    return float(text.replace(",", ".")) if text else None


def describe(series: Any, axes: str, index: tuple[int, ...] | None = None) -> tuple[Frame, Metadata]:
    """The grid as it is stored, and the metadata of the page at `index`, or else of the whole series."""
    page, layout = series.keyframe, Layout(axes, series.shape)
    frame, planes = Frame((layout.size("Y"), layout.size("X"))), layout.plane_numbers()
    if index is None:
        layout = Layout(series.axes, series.shape)
    else:
        counts = layout.only(re.sub(f"[{IMAGE_AXES}]", "", axes)).shape
        layout, planes = layout.only(IMAGE_AXES), planes[[np.ravel_multi_index((0, *index), (1, *counts))]]
    size, said = next(
        filter(None, (dialect.read(series, planes) for dialect in DIALECTS)), (None, Metadata())
    )
    texts = (page.tags[name] for name in _TEXT_TAGS if name in page.tags)
    header = {
        "layout": layout,
        "compressed": page.compression != 1,
        "texts": {tag.code: tag.value.encode() for tag in texts if isinstance(tag.value, str)},
        **({"icc": page.iccprofile} if page.iccprofile else {}),
        **(said.header or _plain_description(series)),
    }
    # Only a dialect states a size in the scene. A bare resolution is for printing.
    x, y = resolution_of(page)
    printing = {"resolution": (x, y), "resolutionunit": page.resolutionunit} if x and y else {}
    physical = printed_at(x, y, _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit")))
    channels = tuple(channel for channel in said.channels for _ in range(layout.size("S")))
    metadata = Metadata("TIFF", header, channels, {"size": size, "printing": printing, **said.grid})
    return attrs.evolve(frame, pixel_size=size, physical=physical), metadata


def _plain_description(series: Any) -> dict[str, Any]:
    """A program's own description would have readers look for that program's layout, and is left out."""
    page = series.keyframe
    if series.kind == "shaped" and page.description.startswith("{"):
        stated = json.loads(page.description)
        return {"shaped": {key: stated[key] for key in stated if key not in ("shape", "axes", "truncated")}}
    plain = series.kind in ("uniform", "generic") and not (page.is_ome or page.is_shaped)
    return {"description": page.description.encode()} if plain else {}
