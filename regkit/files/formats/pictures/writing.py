"""Writing a PNG or a JPEG."""

from importlib.util import find_spec
from pathlib import Path

from regkit.base.notices import notice
from regkit.files.formats import named_by
from regkit.files.formats.gdal.geotiff import write_masks
from regkit.files.formats.gdal.writing import is_needed, write_sidecar
from regkit.files.formats.pictures import png
from regkit.files.formats.pictures.dialects import dialect_of
from regkit.images.image import Image


def write(path: Path, image: Image) -> None:
    pixels = image.pixels[..., 0] if image.pixels.shape[2:] == (1,) else image.pixels
    (dialect_of(named_by(path).name) or png).write(path, pixels, image)
    if is_needed(image) and find_spec("rasterio") is None:
        notice(f"{path.name} has no georeferencing, as that needs rasterio, which the geo extra installs")
    elif is_needed(image):
        write_sidecar(path, image)
        write_masks(path, image)
