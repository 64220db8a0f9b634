"""Writing a GeoTIFF: an image, a stack with a band for each frame, or a copy in another place."""

import base64
import math
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array, Mask, Shape
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.files.formats.gdal.dataset import convert, opened, ranges
from regkit.files.formats.gdal.reading import header_of
from regkit.files.formats.gdal.writing import (
    Bands,
    bands_of,
    describe,
    entries_of,
    finish,
    place,
    place_beside,
    tag,
)
from regkit.files.formats.header import has_inks, say_left_out
from regkit.files.sidecars import FOLLOWING
from regkit.files.stacks import Stack
from regkit.geometry.frame import Frame, Georeference
from regkit.images import windows
from regkit.images.image import Image, present
from regkit.images.metadata import SHARED

_LOSSLESS = ("DEFLATE", "LZW", "ZSTD", "LZMA", "PACKBITS", "NONE")
_TEXTS = {269: "DOCUMENTNAME", 306: "DATETIME", 315: "ARTIST", 316: "HOSTCOMPUTER", 33432: "COPYRIGHT"}


def write(path: Path, image: Image) -> None:
    if entries_of(image).get("structure", {}).get("LAYOUT") == "COG":
        with plain_copy(path, image) as plain:
            _optimize(plain, path, entries_of(image))
    else:
        _write(path, image, _storage(image))
    if image.channel_masks:
        write_masks(path, image)
    finish(path, image, bands_of(image))


def _optimize(source: Path, target: Path, entries: Mapping[str, Any]) -> None:
    """Lay a GeoTIFF out for the cloud, as the one with these entries was."""
    structure = entries["structure"]
    options = {
        "compress": _compression(structure),
        "predictor": "yes" if "PREDICTOR" in structure else "no",
        "blocksize": max(entries["block"] or [512]),
        "overviews": "force_use_existing",
    }
    convert(source, target, "COG", bigtiff="if_safer", **options)


def _compression(structure: Mapping[str, str]) -> str:
    compression = structure.get("COMPRESSION", "NONE")
    return compression if compression in _LOSSLESS else "DEFLATE"


@contextmanager
def plain_copy(path: Path, image: Image) -> Iterator[Path]:
    """The image as a GeoTIFF that is quick to write and read, for a driver that only writes copies."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        _write(Path(folder, path.name), image, {"tiled": True})
        yield Path(folder, path.name)


def _storage(image: Image) -> dict[str, Any]:
    """The input's compression, unless that loses, and its tiles or strips."""
    entries = entries_of(image)
    if entries.get("driver") != "GTiff":
        return {"compress": "DEFLATE", "tiled": True}
    structure, block = entries["structure"], entries["block"]
    storage = {
        "compress": _compression(structure),
        "interleave": structure.get("INTERLEAVE", "PIXEL"),
        "tiled": bool(block) or windows.is_huge(image.frame.shape),
    }
    if structure.get("PREDICTOR") == "2" or (structure.get("PREDICTOR") and image.corner.dtype.kind == "f"):
        storage["predictor"] = structure["PREDICTOR"]
    if block and not (block[0] % 16 or block[1] % 16):
        storage |= {"blockysize": block[0], "blockxsize": block[1]}
    return storage


@contextmanager
def _created(path: Path, image: Image, count: int, storage: dict[str, Any]) -> Iterator[Any]:
    """A GeoTIFF with so many bands like the image's, which gets its overviews once they are written."""
    # GDAL has neither type; these hold every value of theirs.
    dtype = {"bool": "uint8", "float16": "float32"}.get(image.corner.dtype.name, image.corner.dtype.name)
    (height, width), own = image.frame.shape, count == image.channels + image.alpha
    indexed = image.palette is not None and own and dtype in ("uint8", "uint16")
    photometric = "rgb" if image.colour and own else "palette" if indexed else "minisblack"
    if has_inks(image) and own:
        photometric = "cmyk"
    elif photometric == "minisblack" and "MINISWHITE" in entries_of(image).get("structure", {}):
        photometric = "miniswhite"
    size = {"count": count, "height": height, "width": width, "dtype": dtype, "nodata": image.nodata}
    if photometric == "rgb" and "icc" in image.metadata.header:
        storage = storage | {"source_icc_profile": base64.b64encode(image.metadata.header["icc"]).decode()}
    with opened(path, "GTiff", "w", photometric=photometric, bigtiff="if_safer", **size, **storage) as raster:
        from rasterio.enums import ColorInterp, Resampling

        roles = [band.get("gdal", {}).get("role") for band in bands_of(image)]
        roles[-1] = "alpha" if image.alpha else roles[-1]
        if own and count > 1 and any(roles) and photometric != "cmyk":
            given = zip(roles, raster.colorinterp, strict=True)
            raster.colorinterp = [ColorInterp[role] if role else usual for role, usual in given]
        if indexed and image.palette is not None:
            raster.write_colormap(1, dict(enumerate(image.palette.tolist())))
        _carry_tags(raster, image.metadata.header, path)
        yield raster
        if factors := [n for n in entries_of(image).get("overviews", []) if n < max(height, width)]:
            classes = image.palette is not None or image.quantity.kind == "labels"
            raster.build_overviews(factors, Resampling.nearest if classes else Resampling.average)


def _carry_tags(raster: Any, header: Mapping[str, Any], path: Path) -> None:
    """Write what GDAL can of a picture's or a plain TIFF's header, and say what it cannot."""
    tags = {code: value for code, _, _, value, _ in header.get("tags", ())}
    texts = {_TEXTS[code]: tags[code].rstrip(b"\0").decode(errors="replace") for code in tags.keys() & _TEXTS}
    if description := header.get("description"):
        texts["IMAGEDESCRIPTION"] = description
    raster.update_tags(**{f"TIFFTAG_{name}": texts[name] for name in sorted(texts)})
    if header.get("xmp"):
        tag(raster, 0, "xml:XMP", {"xml:XMP": header["xmp"].decode(errors="replace")})
    lost = [SHARED[key] for key in ("exif", "iptc") if key in header] + list(header.get("dialect", ()))
    lost += ["colour profile"] * ("icc" in header and raster.colorinterp[0].name != "red")
    say_left_out(path, lost + ["other TIFF tags"] * bool(tags.keys() - _TEXTS.keys()))


def _planes(image: Image, dtype: str) -> Array:
    return np.moveaxis(np.atleast_3d(image.pixels), 2, 0).astype(dtype, copy=False)


def _hides_gaps(planes: Array, image: Image) -> bool:
    """Whether some missing pixel would pass for data."""
    return bool(present(planes[:, ~image.mask], image.nodata).all(axis=0).any())


def _packed(mask: Mask) -> bytes:
    return zlib.compress(np.packbits(mask, axis=None).tobytes(), 1)


def _unpacked(packed: bytes, shape: Shape) -> Mask:
    bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=math.prod(shape))
    return bits.reshape(shape).view(bool)


def _write(path: Path, image: Image, storage: dict[str, Any]) -> None:
    with _created(path, image, image.channels + image.alpha, storage) as raster:
        describe(raster, image, bands_of(image), path.name)
        # Only the last block may show that a mask is needed, so all are kept until then, as bits.
        masks, needed = [], False
        for window, part in image.parts():
            planes = _planes(part, raster.dtypes[0])
            raster.write(planes, window=ranges(window))
            masks.append((window, _packed(part.mask)))
            needed = needed or (not (image.alpha or image.channel_masks) and _hides_gaps(planes, part))
        for window, packed in masks if needed else []:
            raster.write_mask(_unpacked(packed, windows.shape_of(window)), window=ranges(window))


def write_stack(path: Path, stack: Stack) -> None:
    """A band for each frame and channel, since a GIS shows only the first of a TIFF's pages."""
    sample, each = stack.sample, stack.sample.channels + stack.sample.alpha
    count = len(stack) * len(stack.layout.pages(0)) * each
    bands: list[Any] = []
    masks, needed = [], False
    with _created(path, sample, count, _storage(sample) | {"interleave": "BAND"}) as raster:
        for index in track("writing", range(len(stack))):
            for page in stack.read(index):
                planes = _planes(page, raster.dtypes[0])
                if page.nodata is not None and sample.nodata is not None:
                    planes = np.where(present(planes, page.nodata), planes, sample.nodata).astype(
                        planes.dtype
                    )
                raster.write(planes, range(len(bands) + 1, len(bands) + each + 1))
                bands += _of_frame(page, stack.files[index].stem if len(stack.files) == len(stack) else "")
                own = map(page.channel, range(each)) if page.channel_masks else [page] * each
                masks += [_packed(band.mask) for band in own]
                needed = needed or bool(present(planes[:, ~page.mask], sample.nodata).any())
        describe(raster, sample, bands, path.name)
    if needed:
        with _masks_beside(path, len(masks), sample.frame.shape) as raster:
            for number, packed in enumerate(masks, 1):
                raster.write(_unpacked(packed, sample.frame.shape) * np.uint8(255), number)
    finish(path, sample, bands)


def _of_frame(page: Image, name: str) -> Bands:
    """A frame's bands. If it was a file of its own, they take its name and its tags."""
    if not name:
        return bands_of(page)
    tags, bands = entries_of(page).get("tags", {}).get(None, {}), []
    for number, band in enumerate(bands_of(page), 1):
        own = dict(band.get("gdal", {}))
        own["tags"] = {**own.get("tags", {}), None: tags | own.get("tags", {}).get(None, {})}
        channel = band.get("name") or (number if page.channels > 1 else "")
        bands.append({"name": f"{name} {channel}".strip(), "gdal": own})
    return bands


@contextmanager
def _masks_beside(path: Path, bands: int, shape: Shape, *, shared: bool = False) -> Iterator[Any]:
    """The .msk of a raster. It has a mask for each band, as a TIFF itself cannot, or one that all share."""
    size = {"count": 1 if shared else bands, "height": shape[0], "width": shape[1], "dtype": "uint8"}
    storage = {"compress": "DEFLATE", "interleave": "BAND", "photometric": "minisblack", "tiled": True}
    with opened(Path(f"{path}.msk"), "GTiff", "w", **size, **storage) as raster:
        raster.update_tags(**{f"INTERNAL_MASK_FLAGS_{n + 1}": "2" if shared else "0" for n in range(bands)})
        yield raster


def write_masks(path: Path, image: Image) -> None:
    """Put a .msk beside a raster that cannot hold its masks, unless nodata or alpha shows every gap."""
    own = image.channel_masks
    if own or (not image.alpha and _hides_gaps(_planes(image, image.corner.dtype.name), image)):
        with _masks_beside(path, image.channels, image.frame.shape, shared=not own) as raster:
            for window, part in (own or image.validity()).parts():
                raster.write(_planes(part, "uint8"), window=ranges(window))


def copy_placed(source: Path, target: Path, kind: str, geo: Georeference) -> None:
    """Copy a raster and its sidecars with new georeferencing. No pixel changes."""
    shutil.copyfile(source, target)
    for ending in FOLLOWING:
        if Path(f"{source}{ending}").is_file():
            shutil.copyfile(f"{source}{ending}", f"{target}{ending}")
    if kind != "TIFF":  # GDAL would compress a JPEG 2000 again to change its header.
        place_beside(target, geo)
        if kind == "JPEG 2000":
            notice(f"{target.name}: its corrected place is in {target.name}.aux.xml, which must stay with it")
        return
    old = header_of(source, "TIFF", placed=True)
    with opened(target, "GTiff", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        place(raster, Frame(raster.shape, geo=geo))
    if old and old.control and old.control.rpcs:
        notice(f"{target.name}: its georeferencing is corrected, but not its RPCs")
    structure = old.entries["structure"] if old else {}
    if old and structure.get("LAYOUT") == "COG":  # The new header is at the file's end.
        if structure.get("COMPRESSION", "NONE") in _LOSSLESS:
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                _optimize(target, Path(folder, target.name), old.entries)
                Path(folder, target.name).replace(target)
        else:
            notice(
                f"{target.name} is no longer cloud-optimized: that would compress its pixels a second time"
            )
