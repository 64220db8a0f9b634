"""Where a DICOM image lies in the patient."""

from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.valuerep import format_number_as_ds

from regkit.base.arrays import Array
from regkit.files.formats.dicom.values import lookup
from regkit.files.formats.header import slice_of_patient
from regkit.geometry.frame import Frame, PixelSize
from regkit.geometry.places import Anatomy

_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing")
_GROUPS = {
    "PixelSpacing": "PixelMeasuresSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
}
# Radiographs of all kinds. ITK takes the spacing at their detector, even where the patient's is stated too.
_PROJECTIONS = (
    "Digital X-Ray",
    "Digital Mammo",
    "Digital Intra",
    "Computed Radio",
    "X-Ray Angio",
    "X-Ray Radiof",
)


def _get(header: Any, index: int, name: str) -> Any:
    return lookup(header, index, _GROUPS.get(name, "FramePixelDataPropertiesSequence"), name)


def _size(header: Any, index: int, *names: str) -> PixelSize | None:
    spacing = next(filter(None, (_get(header, index, name) for name in names)), None)
    return PixelSize.stated(float(spacing[1]), float(spacing[0])) if spacing else None


def _spacing_in_itk(header: Any) -> tuple[str, ...]:
    kind = uid.UID(header.get("SOPClassUID", "")).name
    if kind.startswith(_PROJECTIONS):
        return ("ImagerPixelSpacing",)
    if "Secondary Capture" in kind:
        return "PixelSpacing", "NominalScannedPixelSpacing"
    return (
        () if kind.startswith("Ophthalmic Photo") else _SPACINGS[2:] if "RT Image" in kind else _SPACINGS[:1]
    )


def frame_of(header: Any, index: int) -> Frame:
    size, theirs = _size(header, index, *_SPACINGS), _size(header, index, *_spacing_in_itk(header))
    position, orientation = (
        _get(header, index, f"Image{name}Patient") for name in ("Position", "Orientation")
    )
    origin = np.array(position or (0, 0, 0), float)
    axes = np.array(orientation or (1, 0, 0, 0, 1, 0), float).reshape(2, 3).T
    physical = slice_of_patient(axes * ((theirs.x, theirs.y) if theirs else 1), origin)
    anatomy = None
    if position and orientation:
        normal = np.cross(*axes.T) * (
            float(lookup(header, index, "PixelMeasuresSequence", "SliceThickness") or 1)
        )
        affine = np.column_stack([axes * ((size.x, size.y) if size else 1), normal, origin])
        anatomy = Anatomy(affine.ravel(), frame_of_reference=str(header.get("FrameOfReferenceUID") or ""))
    placed = theirs or position or orientation
    return Frame(
        (header.Rows, header.Columns), pixel_size=size, physical=physical if placed else None, anatomy=anatomy
    )


def place(header: Any, frame: Frame, old: Frame, *, each: bool) -> None:
    """Give a header, whose first frame lay at `old`, the place of `frame`.

    Unless `each` of its frames is to lie there, they keep their distances along the normal.
    """
    size = frame.pixel_size if frame.pixel_size and frame.pixel_size.unit == "mm" else None
    if size and old.pixel_size:
        # The detector's spacing is scaled as the patient's is, which keeps the magnification.
        ratio = np.array([size.y / old.pixel_size.y, size.x / old.pixel_size.x])
        for name in (*_SPACINGS, "NominalScannedPixelSpacing") if size != old.pixel_size else ():
            for holder in _holders(header, name):
                setattr(holder, name, _decimals(ratio * holder.get(name)))
    elif size:
        _set(header, "PixelSpacing", [size.y, size.x])
    else:
        _remove(header, *_SPACINGS, "NominalScannedPixelSpacing")
    if frame.anatomy == old.anatomy:
        return
    _remove(header, "SliceLocation", "PatientOrientation" * bool(frame.anatomy))
    if frame.anatomy is None:
        _remove(header, "ImagePositionPatient", "ImageOrientationPatient", "FrameOfReferenceUID")
        return
    matrix = frame.anatomy.matrix[:3]
    axes = matrix[:, :2] / np.linalg.norm(matrix[:, :2], axis=0)
    normal = np.cross(*axes.T)
    _set(header, "ImageOrientationPatient", axes.T.ravel())
    if each or not _holders(header, "ImagePositionPatient"):
        _set(header, "ImagePositionPatient", matrix[:, 3])
    for holder in () if each else _holders(header, "ImagePositionPatient"):
        along = normal @ (np.array(holder.ImagePositionPatient, float) - matrix[:, 3])
        holder.ImagePositionPatient = _decimals(matrix[:, 3] + along * normal)
    # A space that has no name is given one, which is the same for all of its slices.
    header.FrameOfReferenceUID = frame.anatomy.frame_of_reference or uid.generate_uid(
        entropy_srcs=[str(header.get("SeriesInstanceUID")), str(matrix[:, :3].round(4).tolist())]
    )


def _decimals(numbers: Array | list[float]) -> list[str]:
    return [format_number_as_ds(round(float(number), 10) + 0.0) for number in numbers]


def _holders(header: Any, name: str) -> list[Any]:
    """The header and those of its functional groups that have this attribute."""
    groups = (
        *header.get("SharedFunctionalGroupsSequence", []),
        *header.get("PerFrameFunctionalGroupsSequence", []),
    )
    items = (
        item
        for group in groups
        for item in group.get(_GROUPS.get(name, "FramePixelDataPropertiesSequence"), [])
    )
    return [holder for holder in (header, *items) if holder.get(name) is not None]


def _set(header: Any, name: str, numbers: Array | list[float]) -> None:
    holders = _holders(header, name)
    if not holders and header.get("SharedFunctionalGroupsSequence"):
        setattr(header.SharedFunctionalGroupsSequence[0], _GROUPS[name], holders := [Dataset()])
    for holder in holders or [header]:
        setattr(holder, name, _decimals(numbers))


def _remove(header: Any, *names: str) -> None:
    for name in filter(None, names):
        for holder in _holders(header, name):
            delattr(holder, name)
