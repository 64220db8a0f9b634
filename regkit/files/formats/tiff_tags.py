"""What a TIFF's tags say of its pixels: their size, and which are missing."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from regkit.base.arrays import Shape
from regkit.files.formats.header import printed_at
from regkit.geometry.frame import Frame, PixelSize

NODATA_TAG = 42113
_GEO_TAGS = ("GeoKeyDirectoryTag", "ModelPixelScaleTag", "ModelTransformationTag")

_MICRONS = ("um", "micron", "microns", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m")
# Inches are left out: ImageJ writes them for any picture that came with a print resolution.
_IN_MM = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3} | dict.fromkeys(_MICRONS, 1e-3)
_RESOLUTION_UNITS = {2: 25.4, 3: 10.0}


def _resolution(page: Any) -> tuple[float, float]:
    (x, per_x), (y, per_y) = (page.tags.valueof(tag, (0, 1)) for tag in ("XResolution", "YResolution"))
    return (x / per_x, y / per_y) if per_x and per_y else (0, 0)


def _pixel_size(page: Any) -> PixelSize | None:
    """Only OME and ImageJ state a size in the scene. A bare resolution is for printing."""
    file = page.parent
    if file.is_ome and (pixels := ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")) is not None:
        x, y = (
            float(pixels.get(name, 0)) * _IN_MM.get(pixels.get(f"{name}Unit", "um"), 0)
            for name in ("PhysicalSizeX", "PhysicalSizeY")
        )
        return PixelSize.stated(x, y)
    unit = _IN_MM.get((file.imagej_metadata or {}).get("unit", ""))
    x, y = _resolution(page)
    return PixelSize.stated(unit / x, unit / y) if unit and x and y else None


def frame_of(page: Any, shape: Shape) -> Frame:
    physical = printed_at(*_resolution(page), _RESOLUTION_UNITS.get(page.tags.valueof("ResolutionUnit", 2)))
    return Frame(shape, pixel_size=_pixel_size(page), physical=physical)


def is_placed(page: Any, path: Path) -> bool:
    """Whether it has georeferencing, in its tags or in a world file."""
    return any(tag in page.tags for tag in _GEO_TAGS) or path.with_suffix(".tfw").exists()


def nodata_of(page: Any) -> float | None:
    text = page.tags.valueof(NODATA_TAG)
    return float(text.replace(",", ".")) if text else None


def size_tags(frame: Frame) -> dict[str, Any]:
    """The options for `tifffile.imwrite` that keep a pixel size, as ImageJ states it."""
    size = frame.pixel_size
    if size is None or size.unit != "mm":
        return {"metadata": None}
    return {
        "description": "ImageJ=1.11a\nunit=um\n",
        "resolution": (1e-3 / size.x, 1e-3 / size.y),
        "resolutionunit": "none",
        "metadata": None,
    }
