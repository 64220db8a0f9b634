"""Between the numbers that a DICOM file stores and the modality's own, such as Hounsfield units."""

from typing import Any

import numpy as np
from pydicom.pixels.processing import apply_modality_lut

from regkit.base.arrays import Array, Mask


def lookup(header: Any, index: int, group: str, name: str) -> Any:
    """An attribute of one frame. Enhanced objects keep it in a group, for that frame or for all."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    groups = (*own, *header.get("SharedFunctionalGroupsSequence", []))
    holders = (*(item for holder in groups for item in holder.get(group, [])), header)
    return next((holder.get(name) for holder in holders if holder.get(name) is not None), None)


def _rescale(header: Any, index: int) -> tuple[float, float]:
    slope, intercept = (
        float(lookup(header, index, "PixelValueTransformationSequence", name) or default)
        for name, default in (("RescaleSlope", 1), ("RescaleIntercept", 0))
    )
    return slope, intercept


def _ends(header: Any) -> int:
    """The sum of the least and the greatest number, about which MONOCHROME1 is turned over."""
    if header.get("ModalityLUTSequence"):
        return int(2 ** header.ModalityLUTSequence[0].LUTDescriptor[2] - 1)
    return -1 if header.get("PixelRepresentation") else int(2 ** header.get("BitsStored", 0) - 1)


def to_values(stored: Array, header: Any, index: int) -> Array:
    """Stored numbers as the modality's own, with higher ones brighter."""
    if header.get("ModalityLUTSequence"):
        stored = apply_modality_lut(stored, header)
    if header.PhotometricInterpretation == "MONOCHROME1":
        stored = _ends(header) - stored
    slope, intercept = _rescale(header, index)
    if (slope, intercept) == (1, 0):
        return stored
    values: Array = stored * slope + intercept
    whole = stored.dtype.kind in "iu" and slope.is_integer() and intercept.is_integer()
    if whole and values.min() >= -(2**15) and values.max() < 2**15:
        return values.astype(np.int16)
    return values.astype(np.result_type(stored.dtype, np.float32))


def to_stored(values: Array, header: Any, index: int) -> Array:
    """The way back, but for rounding. Through a modality table, it is the entry whose value is nearest."""
    slope, intercept = _rescale(header, index)
    stored = (values.astype(np.float64) - intercept) / slope
    if header.PhotometricInterpretation == "MONOCHROME1":
        stored = _ends(header) - stored
    if header.get("ModalityLUTSequence"):
        count, first, _ = header.ModalityLUTSequence[0].LUTDescriptor
        entries = np.arange(first, first + (count or 2**16))
        table, at = np.unique(apply_modality_lut(entries, header).astype(float), return_index=True)
        stored = entries[at][np.searchsorted((table[1:] + table[:-1]) / 2, stored)]
    return np.asarray(stored)


def stored_range(header: Any) -> tuple[int, int]:
    bits = header.BitsStored
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if header.PixelRepresentation else (0, 2**bits - 1)


def unpadded(stored: Array, header: Any) -> Mask | None:
    value = header.get("PixelPaddingValue")
    if not isinstance(value, int):
        return None
    # Writers mix up signed and unsigned here, so the ends are cast as the pixels are.
    low, high = np.sort(np.array([value, header.get("PixelPaddingRangeLimit", value)]).astype(stored.dtype))
    mask: Mask = (stored < low) | (stored > high)
    return mask
