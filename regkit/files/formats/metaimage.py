"""MetaImage, which is ITK's own format. SimpleITK reads it."""

import math
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.errors import InputError
from regkit.files.faults import require
from regkit.files.formats.header import ReadOptions
from regkit.files.formats.voxels import as_voxels, check_size, chosen_slice
from regkit.files.mha import write_mha
from regkit.geometry.matrices import identity
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.volume import Volume, placed


def read(path: Path, request: ReadOptions) -> Image:
    reader = _opened(path)
    return chosen_slice(request, _shape(reader)[0], lambda: _volume(reader, request))


def read_volume(path: Path, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    reader = _opened(path)
    return _volume(reader, request) if _shape(reader)[0] > 1 else None


def _itk() -> Any:
    require("SimpleITK", "reading MetaImage")
    return import_module("SimpleITK")


def _opened(path: Path) -> Any:
    reader = _itk().ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:  # Its message is about ITK's source.
        raise InputError("it has no valid MetaImage header") from error
    return reader


def _shape(reader: Any) -> tuple[int, ...]:
    return (*reader.GetSize(), 1)[2::-1]


def _volume(reader: Any, request: ReadOptions) -> Volume:
    shape, ndim, times = _shape(reader), reader.GetDimension(), math.prod(reader.GetSize()[3:])
    check_size(request, shape, channels := times * reader.GetNumberOfComponents())
    try:
        stored = _itk().GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise InputError("its voxels are truncated or damaged, or their file is missing") from error
    voxels = np.moveaxis(stored.reshape(times, *shape, -1), 0, 3).reshape(
        shape if channels == 1 else (*shape, -1)
    )
    affine, steps = identity(3), np.reshape(reader.GetDirection(), (ndim, ndim)) * reader.GetSpacing()
    used = min(ndim, 3)
    affine[:used, :used], affine[:used, 3] = steps[:used, :used], reader.GetOrigin()[:used]
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if not key.startswith("ITK_")}
    if fields.get("Modality") == "MET_MOD_UNKNOWN":
        del fields["Modality"]
    metadata = Metadata("MetaImage", {"fields": fields, "about": ("MetaImage fields",) * bool(fields)})
    return Volume.of(voxels, placed(shape, affine), metadata=metadata)


def write(path: Path, image: Image) -> None:
    _write(path, *as_voxels(image), image.metadata)


def write_volume(path: Path, volume: Volume) -> None:
    _write(path, volume.voxels, volume.affine, volume.metadata)


def _write(path: Path, values: Array, affine: Matrix, metadata: Metadata) -> None:
    write_mha(path, values.shape, values.dtype, affine, values, metadata.header.get("fields", {}))
