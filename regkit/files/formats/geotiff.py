"""A GeoTIFF's georeferencing and mask, through rasterio."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from regkit.arrays import Mask, Shape
from regkit.files.faults import require
from regkit.geometry.frame import Georeference
from regkit.image import Image, present


@contextmanager
def _opened(path: Path, mode: str = "r", **profile: object) -> Iterator[Any]:
    require("rasterio", "GeoTIFF")
    import rasterio

    with warnings.catch_warnings(), rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        # An absolute path, so that GDAL cannot take the name for an address.
        with rasterio.open(path.resolve(), mode, driver="GTiff", **profile) as raster:
            yield raster


def _placement(geo: Georeference) -> dict[str, Any]:
    require("rasterio", "GeoTIFF")
    from rasterio import Affine

    return {"transform": Affine.from_gdal(*geo.geotransform)} | ({"crs": geo.crs} if geo.crs else {})


def read_placement(path: Path) -> tuple[Georeference | None, Mask | None]:
    """The georeferencing, and the mask if the file has one apart from nodata and alpha."""
    with _opened(path) as raster:
        masked = [flag.name for flag in raster.mask_flag_enums[0]] == ["per_dataset"]
        geo = Georeference(raster.transform.to_gdal(), raster.crs.to_wkt() if raster.crs else None)
        placed = not (raster.transform.is_identity or raster.transform.is_degenerate)
        return geo if placed else None, raster.read_masks(1) > 0 if masked else None


def shape_of(path: Path) -> Shape:
    with _opened(path) as raster:
        return raster.height, raster.width


def write(path: Path, image: Image, geo: Georeference) -> None:
    bands = np.moveaxis(np.atleast_3d(image.pixels), 2, 0)
    # GDAL has neither type; these hold every value of theirs.
    bands = bands.astype(
        {"bool": "uint8", "float16": "float32"}.get(bands.dtype.name, bands.dtype), copy=False
    )
    count, height, width = bands.shape
    with _opened(
        path,
        "w",
        count=count,
        height=height,
        width=width,
        dtype=bands.dtype,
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
        raster.write(bands)
        if not image.alpha and present(bands[:, ~image.mask], image.nodata).all(axis=0).any():
            raster.write_mask(image.mask)


def copy_placed(source: Path, target: Path, geo: Georeference) -> None:
    """Copy a TIFF with new georeferencing. Its pixels are not decoded."""
    shutil.copyfile(source, target)
    with _opened(target, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        for name, value in _placement(geo).items():
            setattr(raster, name, value)
