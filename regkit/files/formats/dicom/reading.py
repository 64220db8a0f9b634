"""Reading one frame of a DICOM file."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.files.formats.dicom.place import frame_of
from regkit.files.formats.dicom.values import AIR, to_values, unpadded
from regkit.files.formats.header import ReadOptions
from regkit.images.image import Image, holds
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity

_CAPTURE = pydicom.uid.SecondaryCaptureImageStorage


def read(path: Path, request: ReadOptions) -> Image:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError("this DICOM file holds no image, or is truncated")
    request.check_size(header.Rows, header.Columns)
    (index,) = request.choose([int(header.get("NumberOfFrames") or 1)], "frame")
    # Only a whole dataset can be inflated; any other is read one frame at a time.
    deflated = header.file_meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian
    stored = pixel_array(pydicom.dcmread(path) if deflated else path, index=index)
    frame = frame_of(header, index)
    header.setdefault("SOPClassUID", header.file_meta.get("MediaStorageSOPClassUID") or _CAPTURE)
    entries = {"dataset": pydicom.Dataset(header), "index": index}
    metadata = Metadata("DICOM", entries, grid={"frame": frame})
    if header.PhotometricInterpretation == "PALETTE COLOR":
        if request.labels:
            return attrs.evolve(Image.of(stored, frame, metadata=metadata), palette=_palette(header, stored))
        stored = apply_color_lut(stored, header)
    if stored.ndim == 3:
        return Image.of(stored, frame, colour=True, alpha=stored.shape[2] == 4, metadata=metadata)
    values, mask = to_values(stored, header, index), unpadded(stored, header)
    # A warp should fill with padding, or else with air: in CT, 0 is water.
    nodata = None if mask is None or mask.all() else values[~mask].min().item()
    air = header.get("Modality") == "CT" or header.get("RescaleType") == "HU"
    air = air or "CT Image" in pydicom.uid.UID(header.get("SOPClassUID", "")).name
    quantity = Quantity(
        kind="labels" if header.get("SegmentationType") in ("BINARY", "LABELMAP") else None,
        background=AIR if air and holds(values.dtype, np.array(AIR)) else None,
    )
    return attrs.evolve(
        Image.of(values, frame, mask=mask, nodata=nodata, metadata=metadata), quantity=quantity
    )


def _palette(header: Any, stored: Array) -> Array:
    colours = apply_color_lut(np.arange(2**header.BitsStored).astype(stored.dtype), header)[:, :3]
    return np.asarray(colours >> 8 * (colours.itemsize - 1), np.uint8)
