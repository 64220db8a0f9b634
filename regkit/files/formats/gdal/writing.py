"""From a frame and metadata to what GDAL will say of a raster."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from regkit.base.notices import notice
from regkit.files.formats.gdal.dataset import convert, opened
from regkit.geometry.frame import Frame, Georeference
from regkit.images.image import Image

Bands = Sequence[Mapping[str, Any]]


def is_needed(image: Image) -> bool:
    """Whether it has anything that only GDAL writes."""
    return bool(image.frame.geo or image.frame.control or "gdal" in image.metadata.header)


def entries_of(image: Image) -> Mapping[str, Any]:
    entries: Mapping[str, Any] = image.metadata.header.get("gdal", {})
    return entries


def bands_of(image: Image) -> Bands:
    """The metadata of each channel, alpha too."""
    count, channels = image.channels + image.alpha, image.metadata.channels
    return channels if len(channels) == count else [{}] * count


def place(raster: Any, frame: Frame) -> None:
    """Give an open raster this frame's place on the ground."""
    from rasterio import CRS, Affine
    from rasterio.control import GroundControlPoint

    if frame.geo:
        raster.transform = Affine.from_gdal(*frame.geo.geotransform)
        if frame.geo.crs:
            raster.crs = frame.geo.crs
    elif frame.control and frame.control.points:
        points = [
            GroundControlPoint(line, pixel, x, y, z, id=str(number))
            for number, (pixel, line, x, y, z) in enumerate(frame.control.points, 1)
        ]
        raster.gcps = points, frame.control.crs or CRS()
    if frame.control and frame.control.rpcs:
        raster.update_tags(ns="RPC", **dict(frame.control.rpcs))


def describe(raster: Any, image: Image, bands: Bands, name: str) -> None:
    """Give an open raster, which will have this name, the image's place and tags, and these bands' own."""
    entries = entries_of(image)
    place(raster, image.frame)
    if entries.get("placed") and not (image.frame.geo or image.frame.control):
        notice(f"{name} has no georeferencing, as the grid that it is drawn on has none")
    own = [band.get("gdal", {}) for band in bands]
    for number, tags in enumerate([entries.get("tags", {}), *(band.get("tags", {}) for band in own)]):
        for domain, pairs in tags.items():
            tag(raster, number, domain, pairs)
    for number, (band, said) in enumerate(zip(bands, own, strict=True), 1):
        if band.get("name"):
            raster.set_band_description(number, band["name"])
        if said.get("unit"):
            raster.set_band_unit(number, said["unit"])
    scales, offsets = [band.get("scale", 1) for band in own], [band.get("offset", 0) for band in own]
    if {*scales} != {1} or any(offsets):
        raster.scales, raster.offsets = scales, offsets


def tag(raster: Any, band: int, domain: str | None, pairs: Mapping[str, str]) -> None:
    """Add tags to a band, or to the whole if it is 0."""
    if domain and domain.startswith("xml:"):
        # Such a domain is one document, and rasterio writes only "name=text": so it is cut at an equals sign.
        pairs = dict(text.split("=", 1) for text in pairs.values() if "=" in text)
    if pairs := {name: text for name, text in pairs.items() if name not in ("bidx", "ns")}:
        raster.update_tags(band, ns=domain, **pairs)


def finish(path: Path, image: Image, bands: Bands, *, nodata: float | None = None) -> None:
    """Put class names and attribute tables beside a finished raster, and a `nodata` that it cannot hold."""
    sidecar, legends = Path(f"{path}.aux.xml"), [band.get("gdal", {}).get("legend", []) for band in bands]
    if any(legends) or nodata is not None:
        root = ElementTree.parse(sidecar).getroot() if sidecar.exists() else ElementTree.Element("PAMDataset")
        for number, parts in enumerate(legends, 1):
            band = root.find(f"PAMRasterBand[@band='{number}']")
            band = ElementTree.SubElement(root, "PAMRasterBand", band=str(number)) if band is None else band
            band.extend(map(ElementTree.fromstring, parts))
            if nodata is not None:
                ElementTree.SubElement(band, "NoDataValue").text = str(nodata)
        sidecar.write_text(ElementTree.tostring(root, "unicode"), encoding="utf-8")
    if table := entries_of(image).get("table"):
        Path(f"{path}.vat.dbf").write_bytes(table)
    if table or any(b"GDALRasterAttributeTable" in part for parts in legends for part in parts):
        notice(f"{path.name}: any pixel counts in its attribute table are still the input's")


def place_beside(path: Path, geo: Georeference) -> None:
    """State a raster's place in its .aux.xml, which GDAL believes over its header and its world file."""
    sidecar = Path(f"{path}.aux.xml")
    root = ElementTree.parse(sidecar).getroot() if sidecar.exists() else ElementTree.Element("PAMDataset")
    stated = {"GeoTransform": ", ".join(map(repr, geo.geotransform))} | ({"SRS": geo.crs} if geo.crs else {})
    root[:] = [
        part for part in root if part.tag not in (*stated, "GCPList") and part.get("domain") != "xml:ESRI"
    ]
    for name, text in stated.items():
        ElementTree.SubElement(root, name).text = text
    sidecar.write_text(ElementTree.tostring(root, "unicode"), encoding="utf-8")


def write_sidecar(path: Path, image: Image) -> None:
    """Put what a PNG or a JPEG cannot hold in an .aux.xml beside it, as GDAL would for one pixel of it."""
    bands = bands_of(image)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        model, copy = Path(folder, "model.tif"), Path(folder, "model.png")
        with opened(model, "GTiff", "w", width=1, height=1, count=len(bands), dtype="uint8") as raster:
            describe(raster, image, bands, path.name)
        convert(model, copy, "PNG")
        if Path(f"{copy}.aux.xml").exists():
            Path(f"{copy}.aux.xml").replace(f"{path}.aux.xml")
    finish(path, image, bands, nodata=image.nodata)
