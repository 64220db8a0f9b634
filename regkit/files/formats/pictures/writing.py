"""Writing a PNG or a JPEG."""

from pathlib import Path

from regkit.files.formats import named_by
from regkit.files.formats.gdal.writing import is_needed, write_sidecar
from regkit.files.formats.pictures import jpeg, png
from regkit.images.image import Image


def write(path: Path, image: Image) -> None:
    pixels = image.pixels[..., 0] if image.pixels.shape[2:] == (1,) else image.pixels
    (jpeg if named_by(path).name == "JPEG" else png).write(path, pixels, image)
    if is_needed(image):
        write_sidecar(path, image)
