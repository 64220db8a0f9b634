"""Saying what of an image's place and meaning a format cannot hold."""

from pathlib import Path

from regkit.base.notices import notice
from regkit.files.formats import Format
from regkit.images.image import Image

_BY_GDAL = ("TIFF", "PNG", "JPEG", "JPEG 2000")


def say_what_is_lost(path: Path, kind: Format, image: Image) -> None:
    """Give one notice for all that `image` has and a file of this kind will not."""
    frame, name = image.frame, kind.name
    bands = [channel["gdal"] for channel in image.metadata.channels if "gdal" in channel]
    scaled = any(band["scale"] != 1 or band["offset"] for band in bands)
    in_patient = frame.anatomy and (any(frame.anatomy.codes))
    parts = {
        "georeferencing": (frame.geo or frame.control) and name not in _BY_GDAL,
        "the bands' scale and offset": scaled and name not in _BY_GDAL,
        "the WCS": frame.sky and name != "FITS",
        "the error and quality extensions": image.companions and name != "FITS",
        "the Bayer pattern": image.quantity.bayer is not None and name != "FITS",
        "the place in the patient": in_patient and name not in ("DICOM", "NIfTI"),
    }
    if lost := [part for part, gone in parts.items() if gone]:
        notice(f"{path.name}: {name} cannot hold {' or '.join(lost)}")
