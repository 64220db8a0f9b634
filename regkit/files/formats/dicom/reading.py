"""Reading one frame of a DICOM file."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.formats.dicom.place import frame_of
from regkit.files.formats.dicom.values import to_values, unpadded
from regkit.files.formats.header import ReadOptions
from regkit.images.image import Image, holds
from regkit.images.metadata import Metadata
from regkit.images.quantity import AIR, Quantity

_CAPTURE = pydicom.uid.SecondaryCaptureImageStorage
_LOSSY = pydicom.uid.JPEGBaseline8Bit, pydicom.uid.JPEGExtended12Bit
# By whether a file's value representations are implicit, and whether it is little-endian.
_PLAIN: dict[Any, pydicom.uid.UID] = {
    (True, True): pydicom.uid.ImplicitVRLittleEndian,
    (False, True): pydicom.uid.ExplicitVRLittleEndian,
    (False, False): pydicom.uid.ExplicitVRBigEndian,
}


def read_frame(path: Path, request: ReadOptions) -> Image:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)  # Old files have no preamble.
    if "Rows" not in header:
        raise InputError("this DICOM file holds no image, or is truncated")
    request.check_size(header.Rows, header.Columns)
    (index,) = request.choose([int(header.get("NumberOfFrames") or 1)], "frame")
    stored = decoded(path, header, index)
    frame = frame_of(header, index)
    header.setdefault("SOPClassUID", header.file_meta.get("MediaStorageSOPClassUID") or _CAPTURE)
    if header.file_meta.get("TransferSyntaxUID") in _LOSSY:  # An output's own syntax will not show that.
        header.LossyImageCompression = "01"
    entries = {"dataset": pydicom.Dataset(header), "index": index}
    metadata = Metadata("DICOM", entries, grid={"frame": frame})
    if header.PhotometricInterpretation == "PALETTE COLOR":
        if request.labels or request.as_stored:
            return attrs.evolve(Image.of(stored, frame, metadata=metadata), palette=_palette(header, stored))
        stored, metadata = apply_color_lut(stored, header), metadata.losing("palette")
    if stored.ndim == 3:
        return Image.of(stored, frame, colour=True, alpha=stored.shape[2] == 4, metadata=metadata)
    values, mask = to_values(stored, header, index), unpadded(stored, header)
    # A warp should fill with padding, or else with air: in CT, 0 is water.
    nodata = None if mask is None or mask.all() else values[~mask].min().item()
    return attrs.evolve(
        Image.of(values, frame, mask=mask, nodata=nodata, metadata=metadata),
        quantity=quantity_of(header, values.dtype),
    )


def quantity_of(header: Any, dtype: np.dtype) -> Quantity:
    air = header.get("Modality") == "CT" or header.get("RescaleType") == "HU"
    air = air or "CT Image" in pydicom.uid.UID(header.get("SOPClassUID", "")).name
    return Quantity(
        kind="labels" if header.get("SegmentationType") in ("BINARY", "LABELMAP") else None,
        background=AIR if air and holds(dtype, np.array(AIR)) else None,
    )


def decoded(path: Path, header: Any, index: int | None) -> Array:
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax is None or syntax.is_deflated:  # Any other is read one frame at a time.
        whole = pydicom.dcmread(path, force=True)
        whole.file_meta.TransferSyntaxUID = syntax or _PLAIN[whole.original_encoding]
        return pixel_array(whole, index=index)
    try:
        return pixel_array(path, index=index)
    except RuntimeError as error:
        if "JPEG" not in syntax.name or "pylibjpeg" in get_decoder(syntax).available_plugins:
            raise
        codec = "openjpeg" if "2000" in syntax.name else "libjpeg"
        raise InputError(
            f"its compression, {syntax.name}, needs another decoder: pip install pylibjpeg pylibjpeg-{codec}"
        ) from error


def _palette(header: Any, stored: Array) -> Array:
    colours = apply_color_lut(np.arange(2**header.BitsStored).astype(stored.dtype), header)[:, :3]
    return np.asarray(colours >> 8 * (colours.itemsize - 1), np.uint8)
