"""From a TIFF's tags to a frame and metadata."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from tifffile import DATATYPE, EXTRASAMPLE

from regkit.files.formats.gdal.reading import Header, header_of
from regkit.files.formats.header import INCH, MICRONS, printed_at
from regkit.files.formats.pyramids import factors_of
from regkit.files.formats.tiff.dialects import DIALECTS
from regkit.files.formats.tiff.pages import resolution_of
from regkit.files.layout import IMAGE_AXES, Layout
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.metadata import Metadata

NODATA_TAG = 42113
SIDE_PICTURES = ("Thumbnail", "Label", "Macro", "Overview")
PACKETS = {"xmp": 700, "iptc": 33723}

_GEO_TAGS = ("GeoKeyDirectoryTag", "ModelTiepointTag", "ModelTransformationTag", "RPCCoefficientTag")
_RESOLUTION_UNITS = {2: INCH, 3: 10.0}
_OPEN_KINDS = ("uniform", "generic", "shaped", "ome", "imagej")  # tifffile's names for no maker's own layout
_TEXT_TAGS = (269, 271, 272, 285, 306, 315, 316, 33432)  # such as the artist, the camera and the date
_COLORIMETRY = (301, 318, 319)
_FIRST_PRIVATE = 2**15
# Private tags that are dealt with elsewhere, or tell only of storage: GDAL's, EXIF's and ImageJ's.
_PRIVATE_KNOWN = {
    *(33550, 33922, 34264, 34735, 34736, 34737, 42112, NODATA_TAG, 50844),
    *(34665, 34675, 34853, 33723, 50838, 50839, 32997, 32998, 33432),
}
_MICRO_MANAGER = 51123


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
    told = (dialect.read(series, planes) for dialect in DIALECTS)
    size, said = next(filter(None, told), None) or _plain(series)
    # Only a dialect states a size in the scene. A bare resolution is for printing.
    x, y = resolution_of(page)
    unit = _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2))
    printing = {"resolution": (x, y), "resolutionunit": page.resolutionunit} if x and y else {}
    copied = [_copy(tag) for tag in page.tags if _is_copied(tag)]
    entries = {
        "layout": layout,
        "tags": copied,
        "software": series.kind in _OPEN_KINDS and page.software.encode(),
        "premultiplied": EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        "dpi": printing and unit and not size and (x * INCH / unit, y * INCH / unit),
        "printing": printing,
        **_storage(series),
        **_photographic(page),
    }
    header = {key: value for key, value in entries.items() if value} | {**said.header}
    header["dialect"] = () if "description" in header or "quoted" in header else header["about"]
    in_exif = _TEXT_TAGS if "exif" in header else ()
    header["about"] += ("TIFF tags",) * any(tag[0] not in in_exif for tag in copied)
    channels = tuple(channel for channel in said.channels for _ in range(layout.size("S")))
    metadata = Metadata("TIFF", header, channels, {"size": size, "printing": printing, **said.grid})
    physical = printed_at(x, y, unit) if "ResolutionUnit" in page.tags else None  # ITK assumes no unit
    frame = attrs.evolve(frame, pixel_size=size, physical=physical)
    return frame, metadata.losing(*said.lost, *_uncarried(series))


def _is_copied(tag: Any) -> bool:
    """A maker's text can be copied, as it holds no offsets into the old file."""
    private = tag.code >= _FIRST_PRIVATE and tag.code not in (*_PRIVATE_KNOWN, _MICRO_MANAGER)
    return tag.code in _COLORIMETRY or (tag.dtype == DATATYPE.ASCII and (private or tag.code in _TEXT_TAGS))


def _copy(tag: Any) -> tuple[Any, ...]:
    """The tag as tifffile takes it. Text goes as its bytes, in whatever encoding they are."""
    value = tag.astuple()[3] if tag.dtype == DATATYPE.ASCII else np.ravel(tag.value).tolist()
    return tag.code, int(tag.dtype), tag.count, value, True


def _uncarried(series: Any) -> Iterator[str]:
    page = series.keyframe
    private = (tag for tag in page.tags if tag.code >= _FIRST_PRIVATE and tag.code not in _PRIVATE_KNOWN)
    if names := [tag.name for tag in private if not _is_copied(tag)]:
        yield f"private tags ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"
    if sides := [other.name.lower() for other in page.parent.series if other.name in SIDE_PICTURES[1:]]:
        yield f"side pictures ({', '.join(sides)})"


def _storage(series: Any) -> dict[str, Any]:
    page = series.keyframe
    return {
        "compressed": page.compression != 1,
        "codec": (int(page.compression), page.predictor != 1),
        "pyramid": factors_of(level.keyframe.imagewidth for level in series.levels),
        "subifds": bool(page.subifds),
        "tiled": page.is_tiled,
    }


def _photographic(page: Any) -> dict[str, Any]:
    entries = {key: page.tags[code].astuple()[3] for key, code in PACKETS.items() if code in page.tags}
    if entries or "ExifTag" in page.tags or "GPSTag" in page.tags:
        from regkit.files.formats import exif

        entries["xmp"] = exif.upright_xmp(entries.get("xmp"))
        if any(tag in page.tags for tag in exif.POINTERS):
            with Path(page.parent.filehandle.path).open("rb") as file:
                entries["exif"] = exif.of_tiff(file, page.offset)
    return entries | {"icc": page.iccprofile}


def _plain(series: Any) -> tuple[PixelSize | None, Metadata]:
    """What a file in neither dialect says in its description."""
    page = series.keyframe
    if series.kind == "shaped" and page.description.startswith("{"):
        stated = json.loads(page.description)
        own = {key: stated[key] for key in stated if key not in ("shape", "axes", "truncated")}
        return None, Metadata("TIFF", {"shaped": own, "about": ("description",) * bool(own)})
    if not page.description or page.is_ome or page.is_shaped:
        return None, Metadata("TIFF", {"about": ()})
    if series.kind in _OPEN_KINDS:
        stored = page.tags["ImageDescription"].astuple()[3].rstrip(b"\0")
        return None, Metadata(
            "TIFF", {"description": page.description, "bytes": stored, "about": ("description",)}
        )
    # A program's own description would have readers look for that program's layout, so it is only quoted.
    header: dict[str, Any] = {"quoted": page.description, "about": ("description",)}
    microns = re.search(r"\|\s*MPP = (\d*\.?\d+)", page.description) if page.is_svs else None
    side = float(microns[1]) / 1e3 if microns else 0
    size = PixelSize.stated(side, side)
    return size, Metadata("TIFF", header | ({"unit": MICRONS} if size else {}))
