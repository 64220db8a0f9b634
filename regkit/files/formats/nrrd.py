"""NRRD, through pynrrd. Any axis that is not one of space holds channels."""

import gzip
import io
import math
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from regkit.base.arrays import Array, Matrix
from regkit.base.errors import InputError
from regkit.files.formats.header import IN_MM, ReadOptions
from regkit.files.formats.voxels import as_voxels, check_size, chosen_slice
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import identity
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity
from regkit.images.volume import Volume, placed, spaced

_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
# Fields that say how the values were stored, or where. A writer states its own.
_STORAGE = {
    *("type", "dimension", "sizes", "endian", "encoding", "datafile", "lineskip", "byteskip", "blocksize"),
    *("space", "spacedimension", "spacedirections", "spaceorigin", "spaceunits", "spacings", "units"),
    *("kinds", "thicknesses", "axismins", "axismaxs", "centerings", "centers", "labels", "min", "max"),
}
# These are true only on the old grid: a diffusion scan's directions, and the boxes of Slicer's segments.
_ON_THE_GRID = {
    "measurement frame": "measurement frame",
    "DWMRI_gradient": "diffusion gradients",
    "DWMRI_B-matrix": "diffusion gradients",
    "_Extent": "",
    "ExtentOffset": "",
}


def read(path: Path, request: ReadOptions) -> Image:
    header = nrrd.read_header(str(path))
    return chosen_slice(request, _shape(header)[0], lambda: _volume(path, header, request))


def read_volume(path: Path, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    header = nrrd.read_header(str(path))
    return _volume(path, header, request) if _shape(header)[0] > 1 else None


def _spatial(header: Any) -> list[int]:
    """The numbers of its axes of space, fastest first."""
    if "space directions" in header:
        steps = header["space directions"]
        axes = [n for n, step in enumerate(steps) if step is not None and np.isfinite(step).all()]
    else:
        kinds = header.get("kinds", ["domain"] * header["dimension"])
        axes = [n for n, kind in enumerate(kinds) if kind.lower() in ("domain", "space", "none", "???")][:3]
    if len(axes) not in (2, 3):
        raise InputError(f"it has {len(axes)} axes of space, where an image has two and a volume three")
    return axes


def _shape(header: Any) -> tuple[int, ...]:
    return (*(int(header["sizes"][axis]) for axis in _spatial(header)), 1)[2::-1]


def _volume(path: Path, header: Any, request: ReadOptions) -> Volume:
    axes, shape = _spatial(header), _shape(header)
    others = [axis for axis in range(header["dimension"]) if axis not in axes]
    channels = math.prod(int(header["sizes"][axis]) for axis in others)
    check_size(request, shape, channels)
    stored = nrrd.read(str(path))[0].transpose(*axes[::-1], *others)
    voxels = stored.reshape(shape if channels == 1 else (*shape, channels))
    fields = {key: value for key, value in header.items() if key.replace(" ", "") not in _STORAGE}
    placing = {key: words for key in fields for mark, words in _ON_THE_GRID.items() if mark in key}
    lasting = {key: value for key, value in fields.items() if key not in placing}
    kind = header["kinds"][others[0]] if len(others) == 1 and "kinds" in header else "list"
    grid = {"fields": {key: fields[key] for key in placing}, "about": tuple(filter(None, placing.values()))}
    metadata = Metadata(
        "NRRD", {"fields": lasting, "kind": kind, "about": ("NRRD fields",) * bool(lasting)}, grid=grid
    )
    labels = any(key.startswith("Segment") and key.endswith("_LabelValue") for key in fields)
    quantity = Quantity(kind="labels" if labels else None)
    return Volume.of(voxels, _frame(header, axes, shape), metadata=metadata, quantity=quantity)


def _frame(header: Any, axes: list[int], shape: tuple[int, ...]) -> Frame:
    if "space directions" not in header:
        steps = np.abs(header.get("spacings", np.full(header["dimension"], np.nan))[axes])
        unit = IN_MM.get(header["units"][axes[0]], 1.0) if "units" in header else 1.0
        return spaced(shape, (*steps * unit, 1)[:3]) if np.isfinite(steps).all() else Frame(shape)
    steps = np.array([header["space directions"][axis] for axis in axes]).T[:3]
    affine = identity(3)
    affine[: len(steps), : len(axes)] = steps
    affine[: len(steps), 3] = np.nan_to_num(header.get("space origin", np.zeros(3))[: len(steps)])
    affine[:3] *= IN_MM.get(header.get("space units", ["mm"])[0], 1.0)
    if len(axes) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    space = header.get("space", "").lower().removesuffix("-time")
    affine[:3] *= np.reshape(_TO_LPS.get(space, (1, 1, 1)), (3, 1))
    return placed(shape, affine)


def write(path: Path, image: Image) -> None:
    _write(path, *as_voxels(image), image.metadata)


def write_volume(path: Path, volume: Volume) -> None:
    _write(path, volume.voxels, volume.affine, volume.metadata)


def _write(path: Path, values: Array, affine: Matrix, metadata: Metadata) -> None:
    ndim = len(affine) - 1
    extra = values.ndim - ndim
    header = {
        **metadata.header.get("fields", {}),
        **metadata.grid.get("fields", {}),
        **({"space": "left-posterior-superior"} if ndim == 3 else {"space dimension": ndim}),
        "space directions": np.vstack([np.full((extra, ndim), np.nan), affine[:-1, :-1].T]),
        "space origin": affine[:-1, -1],
        "kinds": [metadata.header.get("kind", "list")] * extra + ["domain"] * ndim,
        "encoding": "gzip",
    }
    # pynrrd would copy all the values, and date the file. So it words the header for one value alone.
    nrrd.write(sample := io.BytesIO(), values[(slice(1),) * values.ndim], header, index_order="C")
    lines = sample.getvalue().partition(b"\n\n")[0].split(b"\n")
    sizes = f"sizes: {' '.join(map(str, values.shape[::-1]))}".encode()
    with path.open("wb") as file:
        kept = (sizes if line.startswith(b"sizes: ") else line for line in lines if not line.startswith(b"#"))
        file.write(b"\n".join(kept) + b"\n\n")
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            packed.writelines(part.tobytes() for part in values)
