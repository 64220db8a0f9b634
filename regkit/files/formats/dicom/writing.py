"""Writing a derived image: the patient, study and acquisition of its source, in a series of its own."""

import copy
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from regkit import __version__
from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.files.formats.dicom.place import frame_of, place
from regkit.files.formats.dicom.values import stored_range, to_stored
from regkit.files.stacks import Stack
from regkit.images.image import Image

# These tell of the source's bytes.
_OF_THE_FILE = (
    *("SmallestImagePixelValue", "LargestImagePixelValue", "SmallestPixelValueInSeries"),
    *("LargestPixelValueInSeries", "IconImageSequence", "ExtendedOffsetTable", "ExtendedOffsetTableLengths"),
    *("InstanceCreationDate", "InstanceCreationTime", "InstanceCreatorUID", "MACParametersSequence"),
    *("ConcatenationUID", "InConcatenationNumber", "InConcatenationTotalNumber"),
    *("ConcatenationFrameOffsetNumber", "SOPInstanceUIDOfConcatenationSource"),
)
# These are drawn on its grid, and go by the starts of their keywords.
_DRAWN = {
    "Shutter": "shutters",
    "CenterOfCircularShutter": "shutters",
    "RadiusOfCircularShutter": "shutters",
    "VerticesOfThePolygonalShutter": "shutters",
    "SequenceOfUltrasoundRegions": "ultrasound regions",
}
_OVERLAYS = range(0x6000, 0x6020)
_PER_FRAME = ("FrameTimeVector", "GridFrameOffsetVector", "FrameLabelVector", "SliceLocationVector")


def write(path: Path, image: Image) -> None:
    _write(path, image, [image])


def write_stack(path: Path, stack: Stack) -> None:
    count = int(stack.sample.metadata.header["dataset"].get("NumberOfFrames") or 1)
    if len(stack.files) > 1 or count != len(stack):
        raise InputError(f"{path}: separate DICOM images cannot be joined in one; name a folder to write")
    _write(
        path, stack.sample, [page for index in track("writing", range(count)) for page in stack.read(index)]
    )


def _write(path: Path, image: Image, pages: Sequence[Image]) -> None:
    entries = image.metadata.header
    source, indices = entries["dataset"], [entries["index"]] if len(pages) == 1 else range(len(pages))
    data = copy.deepcopy(source)
    stored = np.stack(
        [_stored(path, page, source, index) for page, index in zip(pages, indices, strict=True)]
    )
    if one_of_many := len(pages) < int(source.get("NumberOfFrames") or 1):
        _keep_frame(data, indices[0])
    _set_pixels(data, stored, image)
    if image.metadata.grid.get("frame") != image.frame:
        old = frame_of(source, indices[0])
        place(data, image.frame, old, each=len(pages) == 1)
        _remove_drawings(path, data)
        if (old.anatomy and not image.frame.anatomy) or (old.pixel_size and not image.frame.pixel_size):
            notice(f"{path.name} lacks its input's position or spacing, as the grid that it is drawn on does")
    _derive(data, source, indices[0] + 1 if one_of_many else None)
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.save_as(path, implicit_vr=False, little_endian=True, enforce_file_format=True)


def _stored(path: Path, image: Image, source: Any, index: int) -> Array:
    pixels = image.pixels
    if image.colour:
        # A palette's colours have 16 bits, and the images that may have a palette allow RGB only 8.
        deep = source.PhotometricInterpretation == "PALETTE COLOR" and pixels.itemsize == 2
        return np.asarray(pixels >> 8, np.uint8) if deep else pixels
    stored = to_stored(pixels.reshape(image.frame.shape), source, index)
    if "BitsStored" not in source:
        return stored.astype(f"f{source.BitsAllocated // 8}")
    if not np.isfinite(stored).all():
        raise InputError(f"{path}: DICOM's integers cannot hold NaN; give another fill, or write a .nii")
    dtype = f"{'i' if source.PixelRepresentation else 'u'}{max(source.BitsAllocated // 8, 1)}"
    return np.asarray(np.clip(np.rint(stored), *stored_range(source)), dtype)


def _keep_frame(data: Any, index: int) -> None:
    data.NumberOfFrames = 1
    if "PerFrameFunctionalGroupsSequence" in data:
        data.PerFrameFunctionalGroupsSequence = [data.PerFrameFunctionalGroupsSequence[index]]
    pointer = data.get("FrameIncrementPointer")
    for tag in {*([pointer] if isinstance(pointer, int) else pointer or []), *_PER_FRAME}:
        if tag in data and index < data[tag].VM and data[tag].VM > 1:
            data[tag].value = data[tag].value[index]


def _set_pixels(data: Any, stored: Array, image: Image) -> None:
    data.Rows, data.Columns = image.frame.shape
    if image.colour:
        if data.PhotometricInterpretation == "PALETTE COLOR":
            for element in [element for element in data if "PaletteColor" in element.keyword]:
                del data[element.tag]
            data.BitsAllocated, data.BitsStored, data.HighBit, data.PixelRepresentation = 8, 8, 7, 0
        data.PhotometricInterpretation, data.SamplesPerPixel, data.PlanarConfiguration = (
            "RGB",
            stored.shape[3],
            0,
        )
    elif data.SamplesPerPixel > 1:  # One of its colours has been chosen.
        data.PhotometricInterpretation, data.SamplesPerPixel = "MONOCHROME2", 1
        data.pop("PlanarConfiguration", None)
    if data.BitsAllocated == 1:
        stored = np.packbits(stored, axis=None, bitorder="little")
    held = stored.astype(stored.dtype.newbyteorder("<")).tobytes()
    name, kind = {"f4": ("FloatPixelData", "OF"), "f8": ("DoubleFloatPixelData", "OD")}.get(
        stored.dtype.str[1:], ("PixelData", "OB" if stored.itemsize == 1 else "OW")
    )
    data.add_new(name, kind, held + bytes(len(held) % 2))
    for name in _OF_THE_FILE:
        data.pop(name, None)


def _remove_drawings(path: Path, data: Any) -> None:
    lost = set()
    for element in list(data):
        names = (name for start, name in _DRAWN.items() if element.keyword.startswith(start))
        if name := "overlays" if element.tag.group in _OVERLAYS else next(names, None):
            lost.add(name)
            del data[element.tag]
    if lost:
        notice(f"{path.name} lacks its input's {' and '.join(sorted(lost))}, which would now be misplaced")


def _code(value: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "DCM", meaning
    return code


def _derive(data: Any, source: Any, frame_number: int | None) -> None:
    """Name it as a new image that comes of `source`.

    The identifiers are digests, so the same input gives the same file, and the slices of one series that are
    aligned into one space make one series again.
    """
    pixels = next(
        data[name].value for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData") if name in data
    )
    space = [str(source.get("SeriesInstanceUID")), str(data.get("FrameOfReferenceUID")), "regkit"]
    own = [str(source.get("SOPInstanceUID")), str(frame_number), str(frame_of(data, 0).anatomy)]
    data.SeriesInstanceUID = uid.generate_uid(entropy_srcs=space)
    data.SOPInstanceUID = uid.generate_uid(entropy_srcs=[*space, *own, hashlib.sha256(pixels).hexdigest()])
    enhanced = "Enhanced" in uid.UID(data.SOPClassUID).name or "SharedFunctionalGroupsSequence" in data
    kind = source.get("ImageType") or []
    rest = [] if isinstance(kind, str) else list(kind)[2:]
    data.ImageType = ["DERIVED", "PRIMARY" if enhanced else "SECONDARY", *rest]  # as each kind must
    for element in data.iterall():
        if element.keyword == "FrameType" and element.VM > 1:
            element.value = ["DERIVED", *element.value[1:]]
    _cite(_derivation_group(data, source) if enhanced else data, source, frame_number)


def _derivation_group(data: Any, source: Any) -> Any:
    """The item in which an enhanced image tells where its frames come from."""
    for group in data.get("PerFrameFunctionalGroupsSequence", []):
        group.pop("DerivationImageSequence", None)
    data.SharedFunctionalGroupsSequence = data.get("SharedFunctionalGroupsSequence") or [Dataset()]
    data.SharedFunctionalGroupsSequence[0].DerivationImageSequence = [item := Dataset()]
    study, series = Dataset(), Dataset()
    series.SeriesInstanceUID, series.ReferencedSOPSequence = source.get("SeriesInstanceUID"), [_link(source)]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = source.get("StudyInstanceUID"), [series]
    data.SourceImageEvidenceSequence = [study]
    return item


def _link(source: Any) -> Any:
    link = Dataset()
    link.ReferencedSOPClassUID, link.ReferencedSOPInstanceUID = (
        source.SOPClassUID,
        source.get("SOPInstanceUID"),
    )
    return link


def _cite(holder: Any, source: Any, frame_number: int | None) -> None:
    said = [holder.get("DerivationDescription"), f"Aligned by regkit {__version__}"]
    holder.DerivationDescription = "; ".join(filter(None, said))[-1024:]
    steps = holder.get("DerivationCodeSequence", [])
    holder.DerivationCodeSequence = [*steps, _code("113085", "Spatial resampling")]
    holder.SourceImageSequence = [link := _link(source)]
    link.PurposeOfReferenceCodeSequence = [_code("121322", "Source image for image processing operation")]
    if frame_number:
        link.ReferencedFrameNumber = frame_number
