"""From what GDAL says of a raster to a frame and metadata. The pixels are its own format's business."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regkit.base.arrays import Array, Window
from regkit.base.notices import notice
from regkit.files.formats.gdal.dataset import opened, ranges
from regkit.files.sidecars import believed
from regkit.geometry.frame import Georeference
from regkit.geometry.places import GroundControl
from regkit.images.image import Image
from regkit.images.quantity import Quantity
from regkit.images.windows import whole

DRIVERS = {
    "TIFF": "GTiff",
    "PNG": "PNG",
    "JPEG": "JPEG",
    "JPEG2000": "JP2OpenJPEG",
    "BMP": "BMP",
    "GIF": "GIF",
}

# These domains tell of one file's storage or grid.
_UNCARRIED = {"IMAGE_STRUCTURE", "SUBDATASETS", "DERIVED_SUBDATASETS", "RPC", "GEOLOCATION", "COLOR_PROFILE"}
_STALE = ("STATISTICS_", "TIFFTAG_MINSAMPLEVALUE", "TIFFTAG_MAXSAMPLEVALUE")
# A description by which another program would look for its own layout.
_LAYOUTS = re.compile(r'^ImageJ=|^\{"shape"|<OME\b')
_LEGENDS = ("CategoryNames", "GDALRasterAttributeTable")


@attrs.frozen(eq=False, kw_only=True)
class Header:
    """What GDAL says of a raster, from its tags and its sidecars together.

    Attributes:
        masked: Whether it has a mask that its nodata and its alpha do not show.
        entries: What is kept in the metadata's header, under "gdal".
        bands: The metadata's entries for each band.
        chosen: The one band that it is about, from 0, where the bands are a stack's frames.
    """

    path: Path
    driver: str
    geo: Georeference | None
    control: GroundControl | None
    nodata: float | None
    masked: bool
    palette: Array | None
    entries: Mapping[str, Any]
    bands: tuple[Mapping[str, Any], ...]
    chosen: int | None = None

    def of_band(self, index: int) -> "Header":
        return attrs.evolve(self, bands=self.bands[index : index + 1], chosen=index)

    def masking(self, image: Image, window: Window) -> Image:
        """A window of the raster, with its mask, and each band's own if they have one each."""
        if not self.masked:
            return image
        with opened(self.path, self.driver) as raster:
            one = self.chosen is not None or "per_dataset" in _flags(raster)
            masks = raster.read_masks([(self.chosen or 0) + 1] if one else None, window=ranges(window))
        image = attrs.evolve(image, mask=image.mask & masks.all(axis=0))
        if len(masks) == 1 or len(masks) != image.channels:
            return image
        own = attrs.evolve(
            Image.of(np.moveaxis(masks, 0, 2)), quantity=Quantity(kind="labels", marks_gaps=True)
        )
        return attrs.evolve(image, companions=(own,))

    def describing(self, image: Image) -> Image:
        """The image, as it is stored, with this place and this metadata."""
        own = image.metadata
        channels = own.channels
        if len(self.bands) == image.channels + image.alpha:
            theirs = channels if len(channels) == len(self.bands) else [{}] * len(self.bands)
            channels = tuple({**old, **new} for old, new in zip(theirs, self.bands, strict=True))
        metadata = attrs.evolve(own, header={**own.header, "gdal": self.entries}, channels=channels)
        frame = attrs.evolve(image.frame, geo=self.geo, control=self.control)
        named = any(band["gdal"]["legend"] for band in self.bands) or "table" in self.entries
        quantity = attrs.evolve(image.quantity, kind="labels") if named else image.quantity
        return attrs.evolve(image, frame=frame, metadata=metadata, quantity=quantity)

    def completing(self, image: Image) -> Image:
        """The same, for a reader that has not heeded its nodata and its mask."""
        image = self.masking(image, whole(image.frame.shape))
        nodata = image.nodata if self.nodata is None else self.nodata
        gaps = Image.of(image.pixels, mask=image.mask, alpha=image.alpha, nodata=nodata)
        return self.describing(attrs.evolve(image, mask=gaps.mask, nodata=gaps.nodata))


def header_of(path: Path, kind: str, *, placed: bool = False, tagged: bool = False) -> Header | None:
    """What GDAL says of a file, or None if that is nothing that its own format's reader misses.

    Args:
        path: The file.
        kind: Its format, as Pillow names it.
        placed: Whether it has georeferencing of its own, which must not be done without.
        tagged: Whether it may have anything else of GDAL's.
    """
    beside = believed(path)
    if kind not in DRIVERS or not (placed or tagged or beside):
        return None
    if not placed and find_spec("rasterio") is None:
        unread = beside[0].name if beside else "its georeferencing and band metadata, if it has any,"
        notice(f"{path.name}: {unread} cannot be read without rasterio, which the geo extra installs")
        return None
    with opened(path, DRIVERS[kind]) as raster:
        header = _header(raster, path.absolute(), DRIVERS[kind])
        said = any(raster.descriptions) or any(raster.units) or {*raster.scales} != {1} or any(raster.offsets)
        gaps = header.masked or header.nodata is not None
    legend = any(band["gdal"]["legend"] for band in header.bands)
    # A GIS leaves statistics beside any picture that it has shown.
    return header if placed or tagged or said or gaps or legend or header.entries["placed"] else None


def _flags(raster: Any) -> set[str]:
    return {flag.name for flag in raster.mask_flag_enums[0]}


def _header(raster: Any, path: Path, driver: str) -> Header:
    unplaced = raster.transform.is_identity or raster.transform.is_degenerate
    geo = None if unplaced else Georeference(raster.transform.to_gdal(), _wkt(raster.crs))
    (points, crs), rpcs = raster.gcps, raster.tags(ns="RPC")
    rows = [(point.col, point.row, point.x, point.y, point.z or 0) for point in points]
    control = GroundControl(rows, _wkt(crs), rpcs) if rows or "LINE_OFF" in rpcs else None
    entries = {
        "tags": _tags(raster, 0),
        "placed": bool(geo or control),
        "driver": driver,
        "structure": raster.tags(ns="IMAGE_STRUCTURE"),
        "block": raster.block_shapes[0] if raster.profile.get("tiled") else None,
        "overviews": raster.overviews(1),
    }
    if (table := Path(f"{path}.vat.dbf")).is_file():
        entries["table"] = table.read_bytes()
    legends = _legends(path)
    colours = raster.colormap(1) if raster.colorinterp[0].name == "palette" else {}
    return Header(
        path=path,
        driver=driver,
        geo=geo,
        control=control,
        nodata=raster.nodata,
        masked=not _flags(raster) & {"all_valid", "nodata", "alpha"}
        or len({*map(str, raster.nodatavals)}) > 1,
        palette=np.array(list(colours.values()), np.uint8)[:, :3] if colours else None,
        entries=entries,
        bands=tuple(_band(raster, index, legends) for index in range(raster.count)),
    )


def _wkt(crs: Any) -> str | None:
    return str(crs.to_wkt()) if crs else None


def _band(raster: Any, index: int, legends: Mapping[int, list[bytes]]) -> dict[str, Any]:
    entries = {
        "scale": raster.scales[index],
        "offset": raster.offsets[index],
        "unit": raster.units[index],
        "role": raster.colorinterp[index].name,
        "tags": _tags(raster, index + 1),
        "legend": legends.get(index + 1, []),
    }
    name = raster.descriptions[index]
    return {"gdal": entries} | ({"name": name} if name else {})


def _tags(raster: Any, band: int) -> dict[str | None, dict[str, str]]:
    """The tags of a band, or of the whole if it is 0, by their domains."""
    domains = [None, *(name for name in raster.tag_namespaces(band) if name and name not in _UNCARRIED)]
    return {
        domain: {
            name: text
            for name, text in raster.tags(band, ns=domain).items()
            if not (name.startswith(_STALE) or _LAYOUTS.search(text))
            # GDAL shows a file's own EXIF as tags. Those that it copied into a GeoTIFF are only that.
            and (not name.startswith("EXIF_") or (raster.driver, domain) == ("GTiff", None))
        }
        for domain in domains
    }


def _legends(path: Path) -> dict[int, list[bytes]]:
    """Each band's class names and attribute table, as the sidecar's XML: rasterio has no call for them."""
    from xml.etree import ElementTree

    sidecar = Path(f"{path}.aux.xml")
    if not sidecar.is_file():
        return {}
    try:
        bands = ElementTree.parse(sidecar).findall("PAMRasterBand")
    except ElementTree.ParseError:  # GDAL passes over it too.
        notice(f"{sidecar.name} is not valid XML, so it was not used")
        return {}
    return {
        int(band.get("band", 0)): [ElementTree.tostring(part) for part in band if part.tag in _LEGENDS]
        for band in bands
    }
