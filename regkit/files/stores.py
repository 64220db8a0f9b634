"""Images that are not a file each: a Zarr store is a folder, and an HDF5 dataset lies inside a file."""

import os
from pathlib import Path

_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")


def is_store(path: Path) -> bool:
    """Whether it is a folder that Zarr wrote, which is read, replaced and removed as one file would be."""
    return path.is_dir() and any((path / mark).is_file() for mark in _ZARR_MARKS)


def is_file(path: Path) -> bool:
    """Whether it is a file or a store."""
    return path.is_file() or is_store(path)


def container(path: Path) -> Path:
    """The file that a path such as scan.h5/raw leads into, or else the path itself."""
    holders = (parent for parent in path.parents if parent.suffix.lower() in HDF5_SUFFIXES)
    return next(filter(Path.is_file, holders), path)


def files_of(path: Path) -> list[Path]:
    """All the files that hold what is at `path`, in a fixed order."""
    if not is_store(path):
        return [container(path)]
    return sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names)
