"""Saying what of an image's place, meaning and header a format cannot hold."""

from pathlib import Path

from regkit.base.notices import notice
from regkit.files.formats import Format
from regkit.files.formats.header import listed
from regkit.images.image import Image
from regkit.images.metadata import Metadata


def carried(path: Path, kind: Format, image: Image) -> Metadata:
    """What of the image's metadata this format's writer restores. One notice tells of all the rest."""
    frame, metadata = image.frame, image.metadata
    by_gdal = "gdal" in kind.carries and bool(frame.geo or "gdal" in metadata.header)
    kept = metadata.for_format(kind.name, kind.carries + ("name",) * by_gdal)
    if "unit" in metadata.header and not (frame.pixel_size or frame.geo):
        kept = kept.losing("pixel size (the reference states none)")
    # A bare mask of what is valid has nothing to lose.
    unheld = _unheld(kind, image) if metadata.format or image.quantity.kind != "labels" else []
    clauses = [f"{path.name} is written without its input's {listed(kept.lost)}"] if kept.lost else []
    if unheld:
        subject = kind.name if clauses else f"{path.name}: {kind.name}"
        clauses.append(f"{subject} cannot hold {' or '.join(unheld)}")
    if clauses:
        notice("; ".join(clauses))
    return kept


def _unheld(kind: Format, image: Image) -> list[str]:
    frame, name, by_gdal = image.frame, kind.name, "gdal" in kind.carries
    bands = [channel["gdal"] for channel in image.metadata.channels if "gdal" in channel]
    scaled = any(band["scale"] != 1 or band["offset"] for band in bands)
    in_patient = frame.anatomy and (any(frame.anatomy.codes))
    parts = {
        "georeferencing": (frame.geo or frame.control) and not by_gdal,
        "the bands' scale and offset": scaled and not by_gdal,
        "the WCS": frame.sky and name != "FITS",
        "the error and quality extensions": image.companions and not image.channel_masks and name != "FITS",
        "a mask for each band": image.channel_masks and not by_gdal,
        "the Bayer pattern": image.quantity.bayer is not None and name != "FITS",
        "the place in the patient": in_patient and name not in ("DICOM", "NIfTI", "NRRD", "MetaImage"),
        "the pixel size": frame.pixel_size and not frame.sky and "pixel_size" not in kind.carries,
    }
    return [part for part, gone in parts.items() if gone]
