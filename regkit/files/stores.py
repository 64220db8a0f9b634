"""Images that are not a file each: a Zarr store is a folder, and an HDF5 dataset lies inside a file."""

import glob
import os
import re
from pathlib import Path

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
_DETACHED = (".mhd", ".nhdr")
_DATA_FILE = re.compile(r"^(?:ElementDataFile *=|data ?file:)(.*)", re.MULTILINE | re.IGNORECASE)
_SERIAL = re.compile(r"(.*)%\d*d(.*?)(?: +-?\d+){3,4}")  # as in "slice%03d.raw 1 40 1"
_HEADER_SIZES = {size.to_bytes(4, order) for size in (348, 540) for order in ("little", "big")}
MARK = "#"
"""After a name, it says what is meant of it: one of a DICOM folder's series, or a file's convention."""


def is_store(path: Path) -> bool:
    """Whether it is a folder that Zarr wrote, which is read, replaced and removed as one file would be."""
    return path.is_dir() and any((path / mark).is_file() for mark in _ZARR_MARKS)


def is_series(path: Path) -> bool:
    """Whether it is any other folder, which can only be read as a DICOM series, or names a series in one."""
    return container(path).is_dir() and not is_store(path)


def holds_dicom(path: Path) -> bool:
    """Whether it is a folder with a DICOM file in it."""
    return path.is_dir() and any(
        file.suffix.lower() == ".dcm" or _has_preamble(file) for file in files_of(path)
    )


def _has_preamble(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(132).endswith(b"DICM")


def is_file(path: Path) -> bool:
    """Whether it is a file or a store."""
    return path.is_file() or is_store(path)


def mark_of(path: Path) -> str:
    """The "3" of ct#3, unless that is a file's own name."""
    name, _, mark = path.name.rpartition(MARK)
    return mark if name and not path.exists() and (path.parent / name).exists() else ""


def container(path: Path) -> Path:
    """The file that a path such as scan.h5/raw leads into, the folder of ct#3, or else the path itself."""
    if mark_of(path):
        return path.parent / path.name.rpartition(MARK)[0]
    holders = (parent for parent in path.parents if parent.suffix.lower() in HDF5_SUFFIXES)
    return next(filter(Path.is_file, holders), path)


def pair_of(path: Path) -> list[Path]:
    """The .hdr and the .img, if this is either half of a NIfTI or Analyze pair. ENVI uses these names too."""
    if path.suffix not in (".hdr", ".img", ".HDR", ".IMG"):
        return []
    header, voxels = map(path.with_suffix, (".hdr", ".img") if path.suffix.islower() else (".HDR", ".IMG"))
    if not header.is_file():
        return []
    with header.open("rb") as opened:
        return [header, voxels] if opened.read(4) in _HEADER_SIZES else []


def data_files(path: Path) -> list[Path]:
    """The files, of those that are there, in which a .mhd or a .nhdr says that its voxels are."""
    if path.suffix.lower() not in _DETACHED or not path.is_file():
        return []
    with path.open("rb") as opened:
        header = os.fsdecode(opened.read(2**22))
    if not (entry := _DATA_FILE.search(header)):
        return []
    name = entry[1].strip()
    if serial := _SERIAL.fullmatch(name):
        names = sorted(glob.glob("[0-9]*".join(map(glob.escape, serial.groups())), root_dir=path.parent))  # noqa: PTH207
    else:
        names = header[entry.end() :].splitlines() if re.fullmatch(r"LIST( .*)?", name) else [name]
    return [file for name in names if (file := path.parent / name.strip()).is_file()]


def files_of(path: Path) -> list[Path]:
    """All the files that hold what is at `path`, in a fixed order."""
    if is_series(path):  # Hidden files, such as macOS's ._ ones, are no slices.
        return sorted(f for f in container(path).iterdir() if f.is_file() and not f.name.startswith("."))
    if pair := pair_of(container(path)):
        return list(filter(Path.is_file, [*pair, pair[0].with_suffix(".mat")]))
    if not is_store(path):
        return [container(path), *data_files(path)]
    return sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names)
