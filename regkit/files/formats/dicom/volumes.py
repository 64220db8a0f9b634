"""A DICOM series, or an enhanced multi-frame file, as a volume."""

from collections import defaultdict
from pathlib import Path

import attrs
import numpy as np
import pydicom

from regkit.base.arrays import Array, Mask
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.files.faults import reading
from regkit.files.formats.dicom.reading import decoded, quantity_of, read_frame
from regkit.files.formats.dicom.series import DAMAGED, Slice, normal_of, planes_of, series_in, slices_in
from regkit.files.formats.dicom.values import to_values, unpadded
from regkit.files.formats.header import ReadOptions
from regkit.files.formats.voxels import check_size
from regkit.files.stores import container
from regkit.geometry.frame import Physical
from regkit.geometry.matrices import identity
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.volume import Volume, placed
from regkit.warping.sampling import restore

_OFF_GRID = 0.1  # of a step: a slice that is no farther than this from its place on an even grid is on it
_MOST_ADDED = 8  # times as many slices as there are may be made to even out their spacing


def read(path: Path, request: ReadOptions) -> Image:
    """One frame of a file, or one slice of a series, with its own header."""
    if not container(path).is_dir():
        return read_frame(path, request)
    planes = planes_of(series_in(path), path.name)
    turn, z = request.choose([len(planes[0]), len(planes)], "slice")
    return read_frame(planes[z][turn].path, attrs.evolve(request, page=planes[z][turn].index))


def read_volume(path: Path, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    slices = series_in(path) if container(path).is_dir() else slices_in(path)
    if path.is_file() and len({each.place for each in slices}) < 2:
        return None
    planes = planes_of(slices, path.name)
    first = planes[0][0]
    if len(planes) < 2:
        raise InputError("its images all lie in one plane, so they make no volume; name one of its files")
    step, heights = _spacing(np.array([plane[0].matrix[:, 3] for plane in planes]), first)
    depth = round(heights[-1]) + 1
    check_size(request, (depth, first.header.Rows, first.header.Columns), len(planes[0]))
    voxels, mask = _voxels(planes, container(path))
    quantity = quantity_of(first.header, voxels.dtype)
    if abs(heights - np.arange(len(planes))).max() > _OFF_GRID:
        voxels, mask = _evened(voxels, mask, heights, float(np.linalg.norm(step)), path.name)
    affine = identity(3)
    affine[:3] = np.column_stack([first.matrix[:, :2], step, first.matrix[:, 3]])
    frame = placed(
        voxels.shape[:3], affine, frame_of_reference=str(first.header.get("FrameOfReferenceUID") or "")
    )
    affine[:3, 2] = normal_of(first) * np.linalg.norm(step)  # ITK ignores a gantry's tilt.
    return Volume.of(
        voxels[..., 0] if voxels.shape[3] == 1 else voxels,
        attrs.evolve(frame, physical=Physical.of(affine)),
        mask=mask,
        metadata=Metadata("DICOM", {"dataset": pydicom.Dataset(first.header), "index": first.index}),
        quantity=quantity,
    )


def _spacing(origins: Array, first: Slice) -> tuple[Array, Array]:
    """The step between an even grid's slices, which a gantry's tilt skews, and each slice's place on it."""
    span, normal = origins[-1] - origins[0], normal_of(first)
    shares = (origins - origins[0]) @ normal / (span @ normal)
    pixel = np.linalg.norm(first.matrix[:, :2], axis=0).min()
    if np.linalg.norm(origins - origins[0] - np.outer(shares, span), axis=1).max() > pixel / 2:
        raise InputError("its slices are shifted sideways against one another, so they make no volume")
    gaps, most = np.diff(shares), _MOST_ADDED * len(shares)
    # Counting each gap in usual steps keeps rounded positions from adding up to a slice too many.
    for steps in len(gaps), int(np.rint(gaps / np.median(gaps)).sum()):
        if abs(shares * steps - np.rint(shares * steps)).max() <= _OFF_GRID and gaps.min() * steps > 0.5:
            break
    else:
        steps = round(1 / gaps.min())
    if steps > most:
        low, high = np.array([gaps.min(), gaps.max()]) * np.linalg.norm(span)
        raise InputError(f"its slices are from {low:.3g} to {high:.3g} mm apart, too uneven for one volume")
    return span / steps, shares * steps


def _voxels(planes: list[list[Slice]], root: Path) -> tuple[Array, Mask | None]:
    """[z, y, x, channel], in the narrowest type that holds every slice's own rescaled values."""
    header, mask = planes[0][0].header, None
    shape = len(planes), header.Rows, header.Columns
    voxels: Array = np.zeros((len(planes[0]), *shape, header.get("SamplesPerPixel", 1)), bool)
    by_file = defaultdict(list)
    for z, plane in enumerate(planes):
        for turn, each in enumerate(plane):
            by_file[each.path].append((turn, z, each))
    for path, held in track("reading", list(by_file.items())):
        with reading(root if root == path else path.relative_to(root), DAMAGED):
            frames = decoded(path, held[0][2].header, None).reshape(-1, *voxels.shape[2:])
            for turn, z, each in held:
                values = _values(frames[each.index], each)
                if not np.can_cast(values.dtype, voxels.dtype):
                    voxels = voxels.astype(np.promote_types(values.dtype, voxels.dtype))
                voxels[turn, z] = values
                if (
                    there := unpadded(frames[each.index, ..., 0], each.header)
                ) is not None and not there.all():
                    mask = np.ones(shape, bool) if mask is None else mask
                    mask[z] &= there
    if mask is not None and all(np.array_equal(plane, mask[0]) for plane in mask):
        mask = np.broadcast_to(mask[0].copy(), shape)  # A scanner's round field of view then takes no memory.
    return np.moveaxis(voxels, 0, 3).reshape(*shape, -1), mask


def _values(stored: Array, one: Slice) -> Array:
    if stored.shape[2] > 1:
        return stored
    values, gray = to_values(stored, one.header, one.index), one.header.get("DoseGridScaling")
    return (values * float(gray)).astype(np.float32) if gray else values


def _evened(voxels: Array, mask: Mask | None, heights: Array, step: float, name: str) -> tuple[Array, Mask]:
    """The slices at whole heights. One that is missing from an even grid is interpolated, and masked."""
    gapped = abs(heights - np.rint(heights)).max() <= _OFF_GRID
    heights, gaps = np.rint(heights) if gapped else heights, np.diff(heights) * step
    wanted = np.interp(np.arange(round(heights[-1]) + 1), heights, np.arange(len(heights)))
    even = np.empty((len(wanted), *voxels.shape[1:]), voxels.dtype)
    valid = np.ones(even.shape[:3], bool)
    for z, place in enumerate(wanted.tolist()):
        below, above, share = int(place), int(np.ceil(place)), place % 1
        even[z] = restore((1 - share) * voxels[below] + share * voxels[above], voxels.dtype)
        valid[z] = not (gapped and share) and (mask is None or mask[below] & mask[above])
    if gapped:
        notice(
            f"{name}: {len(wanted) - len(heights)} of its {len(wanted)} slices are missing, and are masked"
        )
    else:
        notice(
            f"{name}: its slices are from {gaps.min():.3g} to {gaps.max():.3g} mm apart, "
            f"so they are interpolated at every {step:.3g} mm"
        )
    return even, valid
