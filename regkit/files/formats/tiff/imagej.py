"""ImageJ's dialect of TIFF: hyperstacks, with their calibration, lookup tables and labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from regkit.base.arrays import Array
from regkit.files.formats.header import IN_MM, IN_SECONDS, in_unit
from regkit.files.formats.tiff.pages import resolution_of
from regkit.files.layout import Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata

NAME = "ImageJ"

_COLORMAP = 320
_IN_A_TAG = ("Info", "Properties", "Plot", "ROI", "Overlays")  # The other keys are lines of ASCII text.
_OF_GRID = re.compile(r"y?unit|[xy]origin|ROI|Overlays")
_DRAWN = {"ROI": "selection", "Overlays": "overlay", "xorigin": "origin", "yorigin": "origin"}
_SHOWN = re.compile(r"hyperstack|mode|loop|min|max|fps|spacing|zunit|finterval|tunit")  # or else shared
# These give the file's shape, which tifffile writes by itself, or are kept by channel.
_LEFT_OUT = re.compile(r"ImageJ|images|channels|slices|frames|order|axes|lengths|scales|units|Labels")


def holds(layout: Layout, image: Image) -> bool:
    if not re.fullmatch("T?Z?C?YXS?", layout.axes):
        return False
    if "S" in layout.axes:
        return image.colour and image.corner.dtype == np.uint8
    return image.corner.dtype.name in ("uint8", "uint16", "int16", "float32")


def read(series: Any, planes: Array) -> tuple[PixelSize | None, Metadata] | None:
    page, stated = series.keyframe, series.keyframe.parent.imagej_metadata
    if not stated:
        return None
    kept = {key: value for key, value in stated.items() if key in _IN_A_TAG}
    kept |= {
        k: v for k, v in stated.items() if isinstance(v, str | int | float) and not _LEFT_OUT.fullmatch(k)
    }
    grid = {key: kept.pop(key) for key in list(kept) if _OF_GRID.fullmatch(key)}
    labels, luts = (dict(enumerate(_listed(stated.get(key, [])))) for key in ("Labels", "LUTs"))
    ranges, channels = stated.get("Ranges", ()), []
    for index, numbers in enumerate(planes.T.tolist()):
        own = {
            "lut": luts.get(index),
            "colormap": None if index else page.colormap,
            "range": ranges[2 * index : 2 * index + 2],
            "inverted": page.photometric == PHOTOMETRIC.MINISWHITE,
        }
        channels.append({NAME: own, f"{NAME} planes": list(map(labels.get, numbers))})
        # A label names a channel if all of that channel's planes have it.
        if len(names := set(map(labels.get, numbers))) == 1 and planes.shape[1] > 1 and all(names):
            channels[-1]["name"] = str(names.pop()).splitlines()[0]
        if own["lut"] is not None:
            channels[-1]["colour"] = tuple(own["lut"][:, -1].tolist())
    unit, (x, y) = IN_MM.get(grid.get("unit", "")), resolution_of(page)
    down = IN_MM.get(grid.get("yunit", ""), unit)
    size = PixelSize.stated(unit / x, down / y) if unit and down and x and y else None
    if "spacing" in kept and "unit" in grid:
        kept.setdefault("zunit", grid["unit"])  # The spacing stays true under any other unit of x and y.
    shared = {
        "unit": size and grid["unit"],
        "z_step": _z_step(kept),
        "interval": _amount(kept.get("finterval"), IN_SECONDS.get(kept.get("tunit", "sec"))),
    }
    more = labels or luts or page.colormap is not None or not all(map(_SHOWN.fullmatch, kept))
    about = ("calibration of values",) * ("cf" in kept) + ("ImageJ metadata",) * bool(more)
    header = {NAME: kept, "about": about, **{key: value for key, value in shared.items() if value}}
    tied = [_DRAWN[key] for key in grid if key in _DRAWN]
    if not size and str(grid.get("unit", "")).strip() not in ("", "inch", "pixel", "pixels"):
        tied.append(f"scale in {grid['unit']}")
    return size, Metadata("TIFF", header, tuple(channels), {NAME: grid, "about": tuple(tied)})


def _z_step(entries: Mapping[str, Any]) -> float | None:
    return _amount(entries.get("spacing"), IN_MM.get(entries.get("zunit", "")))


def _amount(number: Any, unit: float | None) -> float | None:
    return abs(number * unit) if isinstance(number, int | float) and unit else None


def _listed(value: Any) -> list[Any]:
    """tifffile gives a list of one as its item."""
    return value if isinstance(value, list) else [value]


def options(
    layout: Layout,
    image: Image,
    metadata: Metadata,
    channels: Sequence[Mapping[str, Any]],
    planes: list[Any],
    size: PixelSize | None,
) -> dict[str, Any]:
    header = metadata.header
    stated = {**header.get(NAME, {}), **metadata.grid.get(NAME, {}), "axes": layout.axes}
    if (_z_step(stated) or 0) != header.get("z_step", 0):  # A volume takes the reference's.
        stated = {key: value for key, value in stated.items() if key not in ("spacing", "zunit")}
    if "z_step" in header and "spacing" not in stated:
        stated |= {"spacing": in_unit(header["z_step"], "um"), "zunit": "um"}
    if text := header.get("description", header.get("quoted")):  # a plain TIFF's
        stated["Info"] = text
    if "interval" in header:
        stated.setdefault("finterval", header["interval"])
    stated = {key: value if key in _IN_A_TAG else _ascii(value) for key, value in stated.items()}
    found: dict[str, Any] = {"imagej": True, "metadata": stated}
    if size:
        unit = header.get("unit", "um") if NAME in header else "um"
        found["resolution"], stated["unit"] = (IN_MM[unit] / size.x, IN_MM[unit] / size.y), _ascii(unit)
        found["resolutionunit"] = "none"
    if "unit" in stated and stated.get("zunit") == stated["unit"]:
        del stated["zunit"]
    while planes and planes[-1] is None:
        planes.pop()
    if planes:
        stated["Labels"] = [label or "" for label in planes]
    if not (own := [channel[NAME] for channel in channels if NAME in channel]):
        return found
    if all(each["lut"] is not None for each in own):
        stated["LUTs"] = [each["lut"] for each in own]
    if all(len(each["range"]) == 2 for each in own):
        stated["Ranges"] = tuple(end for each in own for end in each["range"])
    colormap = own[0]["colormap"]
    if len(own) == 1:  # ImageJ takes a lone channel's display from elsewhere than a composite's.
        stated |= zip(("min", "max"), own[0]["range"], strict=False)
        colormap = colormap if own[0]["lut"] is None else own[0]["lut"].astype(np.uint16) << 8
    if np.shape(colormap) == (3, 256) and image.corner.dtype == np.uint8:
        found["colormap"] = colormap
    elif np.shape(colormap) == (3, 256):  # Deeper values are shown through it, and are not its indices.
        found["extratags"] = [(_COLORMAP, "H", colormap.size, colormap.ravel(), False)]
    return found | ({"photometric": "miniswhite"} if own[0]["inverted"] else {})


def _ascii(value: Any) -> Any:
    """Text with other characters escaped, as ImageJ writes a micro sign."""
    return re.sub(r"[^\0-\x7f]", lambda c: f"\\u{ord(c[0]):04X}", value) if isinstance(value, str) else value
