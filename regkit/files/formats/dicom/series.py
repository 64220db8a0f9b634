"""Finding the slices of one DICOM series, in a folder or a multi-frame file, and putting them in order."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pydicom
from pydicom.misc import is_dicom

from regkit.base.arrays import Array
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.files.faults import reading
from regkit.files.formats.dicom.place import frame_of
from regkit.files.formats.dicom.values import lookup
from regkit.files.stores import MARK, container, files_of, holds_dicom, mark_of
from regkit.geometry.places import Anatomy

DAMAGED = "DICOM (is it truncated or damaged?)"
SAME_PLANE = 0.01  # mm
_SAME_AXES = 2e-3  # as a share of a pixel's size; headers round their cosines differently from slice to slice
_MOST_STRAYS = 0.1  # the share of a series that may lie in other planes, as a localizer does
_LISTED = 12
_MOST_SEARCHED = 20  # folders, for one to suggest


@attrs.frozen(eq=False)
class Slice:
    """One frame of one file.

    Attributes:
        path: The file.
        header: Its dataset, without the pixels.
        index: The frame's number in it.
        place: Where it lies, if it says.
    """

    path: Path
    header: Any
    index: int
    place: Anatomy | None

    @property
    def matrix(self) -> Array:
        """3x4, from (x, y, slice, 1) to LPS millimetres."""
        return (self.place.matrix if self.place else np.eye(4))[:3]

    @property
    def turn(self) -> tuple[float, ...]:
        """What orders the slices that lie in one plane."""
        own = lookup(self.header, self.index, "FrameContentSequence", "TemporalPositionIndex")
        names = "TemporalPositionIdentifier", "EchoNumbers", "AcquisitionNumber", "InstanceNumber"
        numbers = own, *map(self.header.get, names), self.index
        return tuple(float(number) if isinstance(number, int | float) else 0.0 for number in numbers)


def slices_in(path: Path) -> list[Slice]:
    """The frames of a file."""
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if "Rows" not in header:
        if "Image" in pydicom.uid.UID(header.file_meta.get("MediaStorageSOPClassUID", "")).name:
            raise InputError("this DICOM file is truncated")
        return []
    count, offsets = int(header.get("NumberOfFrames") or 1), header.get("GridFrameOffsetVector")
    places = [frame_of(header, index).anatomy for index in range(count)]
    if count > 1 and offsets and (first := places[0]):  # a dose's grid
        normal = first.matrix[:3, 2] / np.linalg.norm(first.matrix[:3, 2])
        moves = (np.outer(normal * (offset - offsets[0]), (0, 0, 0, 1)) for offset in offsets)
        places = [attrs.evolve(first, affine=(first.matrix[:3] + move).ravel()) for move in moves]
    return [Slice(path, header, index, place) for index, place in enumerate(places)]


def series_in(path: Path) -> list[Slice]:
    """The slices of a folder's one series, or of the one that `path` names after the folder's name."""
    folder, found = container(path), {}
    files = [file for file in files_of(folder) if file.suffix.lower() in (".dcm", ".ima") or is_dicom(file)]
    for file in track("reading", files):
        with reading(file.relative_to(folder), DAMAGED):
            for each in slices_in(file):  # A copy of a file counts once.
                found[each.header.get("SOPInstanceUID"), each.index, each.place, each.turn] = each
    if not found:
        deeper = next(filter(holds_dicom, islice(folder.glob("**/"), _MOST_SEARCHED)), None)
        hint = (
            f"; name the one that holds the slices, such as {deeper}" if deeper not in (None, folder) else ""
        )
        raise InputError(f"this is a folder, and it holds no DICOM images{hint}")
    series = _grouped(found.values(), lambda each: each.header.get("SeriesInstanceUID"))
    if wanted := mark_of(path):
        chosen = [slices for slices in series if wanted.casefold() in _names(slices[0].header)]
        if len(chosen) != 1:
            raise InputError(
                f"{len(chosen) or 'none'} of its series are called {wanted!r}; {_choices(folder, series)}"
            )
        return chosen[0]
    deep = [slices for slices in series if len(slices) > 1 and slices[0].place and not _is_localizer(slices)]
    if len(series) > 1 and len(deep) != 1:
        raise InputError(f"it holds {len(series)} series; {_choices(folder, series)}")
    if len(series) > 1:
        notice(f"{folder.name}: only {_described(deep[0])} is a volume, so its other series are left out")
    return (deep or series)[0]


def planes_of(slices: list[Slice], name: str) -> list[list[Slice]]:
    """The slices by their position along the normal, and within one plane in the order of their making."""
    if not all(each.place for each in slices):
        raise InputError("its slices do not say where they lie, so they make no volume")
    if "MOSAIC" in slices[0].header.get("ImageType", ()):
        raise InputError("each of its images is a mosaic of slices; convert it first, as dcm2niix does")
    kept = max(_parallel(slices), key=len)
    if (strays := len(slices) - len(kept)) > max(_MOST_STRAYS * len(slices), 1):
        raise InputError("its slices differ in direction, size or pixel spacing, so they make no volume")
    if strays:
        notice(f"{name}: {strays} of its images differ in direction or size from the rest, and are left out")
    heights = np.array([each.matrix[:, 3] for each in kept]) @ normal_of(kept[0])
    order = np.argsort(heights, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE) + 1)
    planes = [sorted((kept[number] for number in run), key=lambda each: each.turn) for run in runs]
    if len(counts := {len(plane) for plane in planes}) > 1:
        raise InputError(
            f"some of its positions have {max(counts)} slices and others {min(counts)}; "
            "it mixes acquisitions, or some files are missing"
        )
    return planes


def normal_of(one: Slice) -> Array:
    normal = np.cross(*one.matrix[:, :2].T)
    return np.asarray(normal / np.linalg.norm(normal))


def _parallel(slices: list[Slice]) -> list[list[Slice]]:
    groups: list[list[Slice]] = []
    for each in slices:
        axes, size = each.matrix[:, :2], (each.header.Rows, each.header.Columns)
        for group in groups:
            same_size = size == (group[0].header.Rows, group[0].header.Columns)
            if same_size and abs(axes - group[0].matrix[:, :2]).max() < _SAME_AXES * abs(axes).max():
                group.append(each)
                break
        else:
            groups.append([each])
    return groups


def _grouped(slices: Iterable[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    groups = defaultdict(list)
    for each in slices:
        groups[key(each)].append(each)
    return list(groups.values())


def _is_localizer(slices: list[Slice]) -> bool:
    return "LOCALIZER" in slices[0].header.get("ImageType", ())


def _names(header: Any) -> list[str]:
    names = (header.get(name) for name in ("SeriesNumber", "SeriesDescription", "SeriesInstanceUID"))
    return [str(name).casefold() for name in names if name not in (None, "")]


def _described(slices: list[Slice]) -> str:
    header = slices[0].header
    facts = header.get("Modality"), header.get("SeriesDescription"), f"{len(slices)} slices"
    return f"series {header.get('SeriesNumber', '')} ({', '.join(map(str, filter(None, facts)))})"


def _choices(folder: Path, series: list[list[Slice]]) -> str:
    names = [_names(slices[0].header) for slices in series]
    own = next((name for name in names[0] if sum(name in each for each in names) == 1), "UID")
    listed = ", ".join(map(_described, series[:_LISTED])) + ", ..." * (len(series) > _LISTED)
    return f"choose by number, description or UID, as in '{folder}{MARK}{own}': {listed}"
