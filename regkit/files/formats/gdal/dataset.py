"""Opening a raster with GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from regkit.base.arrays import Window
from regkit.files.faults import require

# GDAL would keep written tiles in a twentieth of the machine's memory.
GDAL_CACHE = 2**26


@contextmanager
def opened(path: Path, driver: str, mode: str = "r", **profile: object) -> Iterator[Any]:
    """The driver is always named: some others would open whatever files or addresses a header lists."""
    require("rasterio", "georeferencing")
    import rasterio

    with warnings.catch_warnings(), rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=GDAL_CACHE):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        # An absolute path, so that GDAL cannot take the name for an address.
        with rasterio.open(path.absolute(), mode, driver=driver, **profile) as raster:
            yield raster


def convert(source: Path, target: Path, driver: str, **options: object) -> None:
    """Copy a GeoTIFF through a driver that only writes copies."""
    with opened(source, "GTiff") as raster:
        import rasterio.shutil

        rasterio.shutil.copy(raster, target.absolute(), driver=driver, **options)


def ranges(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((side.start, side.stop) for side in window)
