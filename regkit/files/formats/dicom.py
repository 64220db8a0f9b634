"""DICOM, through pydicom. It is only read: a derived object needs identifiers that are not ours to make."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from regkit.base.arrays import Array, Mask
from regkit.base.errors import InputError
from regkit.files.formats.header import ReadOptions, slice_of_patient
from regkit.geometry.frame import Frame, PixelSize
from regkit.images.image import Image


def read(path: Path, request: ReadOptions) -> Image:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError("this DICOM file holds no image, or is truncated")
    request.check_size(header.Rows, header.Columns)
    (index,) = request.choose([int(header.get("NumberOfFrames") or 1)], "frame")
    stored = pixel_array(path, index=index)
    frame = _frame(header, index)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, header)
    if stored.ndim == 3:
        return Image.of(stored, frame, colour=True, alpha=stored.shape[2] == 4)
    values, mask = _values(stored, header, index), _unpadded(stored, header)
    # Padding is what a warp should fill with: in CT, 0 is water.
    nodata = None if mask is None or mask.all() else values[~mask].min().item()
    return Image.of(values, frame, mask=mask, nodata=nodata)


def _lookup(header: Any, index: int, group: str, name: str) -> Any:
    """An attribute of one frame. Enhanced objects keep it in a group, for that frame or for all."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    groups = (*own, *header.get("SharedFunctionalGroupsSequence", []))
    holders = (*(item for holder in groups for item in holder.get(group, [])), header)
    return next((holder.get(name) for holder in holders if holder.get(name) is not None), None)


def _values(stored: Array, header: Any, index: int) -> Array:
    """Stored numbers as the modality's own, such as Hounsfield units, with higher ones brighter."""
    if header.get("ModalityLUTSequence"):
        stored = apply_modality_lut(stored, header)
        ends = 2 ** header.ModalityLUTSequence[0].LUTDescriptor[2] - 1
    else:
        ends = -1 if stored.dtype.kind == "i" else 2 ** header.get("BitsStored", 0) - 1
    if header.PhotometricInterpretation == "MONOCHROME1":
        stored = ends - stored
    slope, intercept = (
        float(_lookup(header, index, "PixelValueTransformationSequence", name) or default)
        for name, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    if (slope, intercept) == (1, 0):
        return stored
    values: Array = stored * slope + intercept
    whole = stored.dtype.kind in "iu" and slope.is_integer() and intercept.is_integer()
    if whole and values.min() >= -(2**15) and values.max() < 2**15:
        return values.astype(np.int16)
    return values.astype(np.result_type(stored.dtype, np.float32))


def _unpadded(stored: Array, header: Any) -> Mask | None:
    value = header.get("PixelPaddingValue")
    if not isinstance(value, int):
        return None
    # Writers mix up signed and unsigned here, so the ends are cast as the pixels are.
    low, high = np.sort(np.array([value, header.get("PixelPaddingRangeLimit", value)]).astype(stored.dtype))
    mask: Mask = (stored < low) | (stored > high)
    return mask


def _frame(header: Any, index: int) -> Frame:
    shape = header.Rows, header.Columns
    spacing = _lookup(header, index, "PixelMeasuresSequence", "PixelSpacing") or header.get(
        "ImagerPixelSpacing"
    )
    size = PixelSize.stated(float(spacing[1]), float(spacing[0])) if spacing else None
    if size is None:
        return Frame(shape)
    axes = _lookup(header, index, "PlaneOrientationSequence", "ImageOrientationPatient") or (1, 0, 0, 0, 1, 0)
    origin = _lookup(header, index, "PlanePositionSequence", "ImagePositionPatient") or (0, 0, 0)
    steps = np.array(axes, float).reshape(2, 3).T * (size.x, size.y)
    return Frame(shape, pixel_size=size, physical=slice_of_patient(steps, np.array(origin, float)))
