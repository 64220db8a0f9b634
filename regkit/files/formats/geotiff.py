"""A GeoTIFF's georeferencing and mask, through rasterio."""

import math
import shutil
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Mask, Shape, Window
from regkit.files.faults import require
from regkit.geometry.frame import Georeference
from regkit.images import windows
from regkit.images.image import Image, present

# GDAL would keep written tiles in a twentieth of the machine's memory.
GDAL_CACHE = 2**26


@contextmanager
def _opened(path: Path, mode: str = "r", **profile: object) -> Iterator[Any]:
    require("rasterio", "GeoTIFF")
    import rasterio

    with warnings.catch_warnings(), rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=GDAL_CACHE):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        # An absolute path, so that GDAL cannot take the name for an address.
        with rasterio.open(path.resolve(), mode, driver="GTiff", **profile) as raster:
            yield raster


def _placement(geo: Georeference) -> dict[str, Any]:
    require("rasterio", "GeoTIFF")
    from rasterio import Affine

    return {"transform": Affine.from_gdal(*geo.geotransform)} | ({"crs": geo.crs} if geo.crs else {})


def read_placement(path: Path) -> tuple[Georeference | None, bool]:
    """The georeferencing, and whether the file has a mask apart from nodata and alpha."""
    with _opened(path) as raster:
        masked = [flag.name for flag in raster.mask_flag_enums[0]] == ["per_dataset"]
        geo = Georeference(raster.transform.to_gdal(), raster.crs.to_wkt() if raster.crs else None)
        placed = not (raster.transform.is_identity or raster.transform.is_degenerate)
        return geo if placed else None, masked


def read_mask(path: Path, window: Window) -> Mask:
    with _opened(path) as raster:
        mask: Mask = raster.read_masks(1, window=_ranges(window)) > 0
    return mask


def _ranges(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((side.start, side.stop) for side in window)


def shape_of(path: Path) -> Shape:
    with _opened(path) as raster:
        return raster.height, raster.width


def write(path: Path, image: Image, geo: Georeference) -> None:
    # GDAL has neither type; these hold every value of theirs.
    dtype = {"bool": "uint8", "float16": "float32"}.get(image.corner.dtype.name, image.corner.dtype.name)
    (height, width), count = image.frame.shape, image.channels + image.alpha
    with _opened(
        path,
        "w",
        count=count,
        height=height,
        width=width,
        dtype=dtype,
        nodata=image.nodata,
        photometric="rgb" if image.colour else "minisblack" if image.palette is None else "palette",
        tiled=True,
        compress="deflate",
        bigtiff="if_safer",
        **_placement(geo),
    ) as raster:
        if image.alpha:
            from rasterio.enums import ColorInterp

            raster.colorinterp = [*raster.colorinterp[:-1], ColorInterp.alpha]
        if image.palette is not None:
            raster.write_colormap(1, dict(enumerate(image.palette.tolist())))
        # Only the last block may show that a mask is needed, so all are kept until then, as bits.
        masks, needed = [], False
        for window, part in image.parts():
            bands = np.moveaxis(np.atleast_3d(part.pixels), 2, 0).astype(dtype, copy=False)
            raster.write(bands, window=_ranges(window))
            masks.append((window, zlib.compress(np.packbits(part.mask, axis=None).tobytes(), 1)))
            if not (needed or image.alpha):
                needed = bool(present(bands[:, ~part.mask], image.nodata).all(axis=0).any())
        for window, packed in masks if needed else []:
            shape = windows.shape_of(window)
            bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=math.prod(shape))
            raster.write_mask(bits.reshape(shape).view(bool), window=_ranges(window))


def copy_placed(source: Path, target: Path, geo: Georeference) -> None:
    """Copy a TIFF with new georeferencing. Its pixels are not decoded."""
    shutil.copyfile(source, target)
    with _opened(target, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        for name, value in _placement(geo).items():
            setattr(raster, name, value)
