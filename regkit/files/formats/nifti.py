"""NIfTI, through nibabel. x is the first voxel axis and y the second, as in ITK."""

import gzip
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from regkit.base.arrays import Array, Shape
from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.base.wording import option
from regkit.files.faults import reading
from regkit.files.formats.analyze import as_nifti
from regkit.files.formats.header import ReadOptions, slice_of_patient
from regkit.files.formats.voxels import check_size
from regkit.files.layout import Layout
from regkit.files.stacks import Stack
from regkit.files.stores import MARK, container, mark_of, pair_of
from regkit.geometry.frame import Frame, Physical, PixelSize
from regkit.geometry.places import Anatomy
from regkit.images.image import Image, holds
from regkit.images.metadata import Metadata
from regkit.images.quantity import Quantity, air_in
from regkit.images.raster import Raster
from regkit.images.volume import Volume, placed, spaced

_IN_MM = {"meter": 1e3, "mm": 1.0, "micron": 1e-3, "unknown": 1.0}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_SCANNER = 1
_MOST_DEFLATED = 1032  # times smaller, that gzip can make anything
_LABEL_INTENTS = (1002, 1003)


def _load(path: Path) -> Any:
    if missing := [half for half in pair_of(container(path)) if not half.is_file()]:
        raise InputError(f"its voxels are in {missing[0].name}, which is missing")
    file = nibabel.load(container(path), mmap=False)
    if not isinstance(file, nibabel.Nifti1Pair):
        return as_nifti(file, path) if isinstance(file, nibabel.AnalyzeImage) else file
    if mark := mark_of(path):
        raise InputError(f"a NIfTI's header says where it lies, so leave out {MARK}{mark}")
    return file


def _check_length(file: Any) -> None:
    """nibabel would first claim all the memory that the header asks for."""
    voxels, path = file.dataobj, Path(file.dataobj.file_like)
    room = path.stat().st_size * (_MOST_DEFLATED if path.suffix.lower() == ".gz" else 1)
    if voxels.offset + math.prod(map(int, voxels.shape)) * voxels.dtype.itemsize > room:
        raise InputError("the file is truncated: it ends before its voxels do")


def read(path: Path, request: ReadOptions) -> Image:
    volume = _load(path)
    width, height, *rest = volume.shape
    request.check_size(height, width)
    index = request.choose(rest[::-1], "slice")[::-1]
    return _slice(
        volume, volume.dataobj[:, :, *index], index, _frame(volume.header, index[0] if index else 0)
    )


@contextmanager
def open_stack(path: Path, axis: str | None, channel_axis: None = None) -> Iterator[Stack]:
    """A series' volumes, or one volume's slices. A compressed file is unpacked once, into a nameless one."""
    with ExitStack() as closing:
        with reading(path, "NIfTI (is it truncated or damaged?)"):
            file = _load(path)
            width, height, depth, *times = list(file.shape) + [1] * (len(file.shape) == 2)
            check_size(ReadOptions(), (depth, height, width))
            if math.prod(file.shape[2:]) == 1 or math.prod(times[1:]) > 1:
                held = " x ".join(map(str, file.shape[:1:-1])) + " pages" if times[1:] else "one image"
                raise InputError(f"it holds {held}, not one run of frames")
            if axis is not None:
                raise InputError(f"its frames lie along its last axis, so {option('axis')} cannot be given")
            _check_length(file)
            if path.suffix.lower() == ".gz":
                spool = closing.enter_context(tempfile.TemporaryFile())
                with gzip.open(path) as packed:
                    shutil.copyfileobj(packed, spool)
                holders = type(file).make_file_map({"image": spool})
                file = type(file).from_file_map(holders, mmap=False)
            frames = [_frame(file.header, z) for z in range(depth)]
        is_series, rest = math.prod(times) > 1, (0,) * len(times)

        def read(index: int) -> list[Image]:
            with reading(path, "NIfTI (is it truncated or damaged?)"):
                if not is_series:
                    return [_slice(file, file.dataobj[:, :, index, *rest], (index, *rest), frames[index])]
                voxels = file.dataobj[:, :, :, index, *rest[1:]]
                return [_slice(file, voxels[:, :, z], (z, index), frames[z]) for z in range(depth)]

        sample = read(0)[0]
        layout = (
            Layout.of_stack(times[0], sample, planes=depth) if is_series else Layout.of_stack(depth, sample)
        )
        yield Stack(read, layout, sample, sample.metadata.regridded(), [path])


def _slice(volume: Any, stored: Array, index: tuple[int, ...], frame: Frame) -> Image:
    header, pixels = volume.header, np.array(stored.T, order="C")
    entries = {"header": header, "scaling": (volume.dataobj.slope, volume.dataobj.inter), "index": index}
    metadata = Metadata("NIfTI", entries)
    if names := pixels.dtype.names:
        pixels = structured_to_unstructured(pixels)
        return Image.of(pixels, frame, colour=True, alpha=len(names) == 4, metadata=metadata)
    labels = header["intent_code"] in _LABEL_INTENTS
    quantity = Quantity(kind="labels" if labels else None, background=air_in(pixels))
    return attrs.evolve(Image.of(pixels, frame, metadata=metadata), quantity=quantity)


def read_volume(path: Path, request: ReadOptions, *, any_pages: bool) -> Volume | None:
    file = _load(path)
    header, shape = file.header, tuple(map(int, file.shape[2::-1]))
    if len(shape) < 3 or (shape[0] == 1 and not any_pages):
        return None
    check_size(request, shape, math.prod(map(int, file.shape[3:])))
    _check_length(file)
    scaling = file.dataobj.slope, file.dataobj.inter
    voxels = _rescaled(np.asarray(file.dataobj.get_unscaled()).T.reshape(-1, *shape), *scaling)
    voxels = voxels[0] if len(voxels) == 1 else np.moveaxis(voxels, 0, 3)
    if voxels.dtype.names:
        voxels = structured_to_unstructured(voxels).reshape(*shape, -1)
    labels = header["intent_code"] in _LABEL_INTENTS
    metadata = Metadata("NIfTI", {"header": header, "scaling": scaling, "index": ()}, grid={"timing": True})
    quantity = Quantity(kind="labels" if labels else None)
    return Volume.of(voxels, _volume_frame(header, shape), metadata=metadata, quantity=quantity)


def _rescaled(stored: Array, slope: float, inter: float) -> Array:
    """The values in the narrowest type that holds them. nibabel's own would be doubles."""
    if (slope, inter) == (1, 0) or stored.dtype.names:
        return stored
    dtype = np.result_type(stored.dtype, np.float32)
    if stored.dtype.kind in "iu" and float(slope).is_integer() and float(inter).is_integer():
        ends = np.array([stored.min(), stored.max()], float) * slope + inter
        dtype = np.dtype(np.int16) if holds(np.dtype(np.int16), ends) else dtype
    values = np.empty(stored.shape, dtype)
    for plane in np.ndindex(stored.shape[:2]):
        values[plane] = stored[plane] * np.float64(slope) + inter
    return values


def _volume_frame(header: Any, shape: Shape) -> Frame:
    anatomy = _anatomy(header, 0)
    zooms = np.array(header.get_zooms()[:3], float) * _IN_MM[anatomy.unit]
    if not any(anatomy.codes):
        return Frame(shape) if anatomy.unit == "unknown" and (zooms == 1).all() else spaced(shape, zooms)
    theirs = _believed_by_itk(anatomy)
    theirs[:, :3] *= zooms / np.linalg.norm(theirs[:, :3], axis=0)
    return attrs.evolve(placed(shape, anatomy.matrix), physical=Physical(theirs.ravel()), anatomy=anatomy)


def _anatomy(header: Any, index: int) -> Anatomy:
    unit, codes = header.get_xyzt_units()[0], (int(header["sform_code"]), int(header["qform_code"]))

    def of_slice(affine: Array) -> Array:
        lps = (_RAS_TO_LPS @ affine)[:3] * _IN_MM[unit]
        return np.column_stack([lps[:, :3], lps @ (0, 0, index, 1)])

    best = of_slice(header.get_best_affine())
    qform = of_slice(header.get_qform()) if codes[1] else best
    return Anatomy(best.ravel(), () if np.allclose(qform, best, atol=1e-4) else qform.ravel(), codes, unit)


def _believed_by_itk(anatomy: Anatomy) -> Array:
    """ITK believes the sform only if that is the scanner's or stands alone, and has no shear."""
    square = anatomy.codes[0] == _SCANNER and not _is_sheared(anatomy.matrix)
    return (anatomy.matrix if square else anatomy.qform_matrix)[:3]


def _is_sheared(affine: Array, slack: float = 1e-4) -> bool:
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=slack)


def _frame(header: Any, index: int) -> Frame:
    anatomy, (width, height, *rest) = _anatomy(header, index), header.get_data_shape()
    x, y = (float(zoom) * _IN_MM[anatomy.unit] for zoom in header.get_zooms()[:2])
    size = None if anatomy.unit == "unknown" and x == y == 1 else PixelSize.stated(x, y)
    physical = Physical.spaced(x, y)
    if any(anatomy.codes):
        physical = _in_itk(_believed_by_itk(anatomy), x, y, flat=not rest)
    return Frame((height, width), pixel_size=size, physical=physical, anatomy=anatomy)


def _in_itk(affine: Array, x: float, y: float, *, flat: bool) -> Physical:
    """ITK takes a spacing from pixdim, and flattens the axes of a 2-D file without foreshortening them."""
    axes = affine[:, :2] / np.linalg.norm(affine[:, :2], axis=0)
    if flat and np.linalg.det(axes[:2]):
        axes = np.vstack([axes[:2] / np.linalg.norm(axes[:2], axis=0), (0, 0)])
    return slice_of_patient(axes * (x, y), affine[:, 3])


def write(path: Path, image: Image) -> None:
    source = image.metadata.header.get("header")
    rest = source.get_data_shape()[2:] if source else ()
    voxels = _voxels(image)
    _write(
        path,
        voxels.reshape(*voxels.shape, *rest) if np.prod(rest) == 1 else voxels,
        image,
        image.frame.anatomy,
    )


def write_volume(path: Path, volume: Volume) -> None:
    voxels, source = volume.voxels, volume.metadata.header.get("header")
    if source is not None and len(source.get_data_dtype()) == volume.channels:
        voxels = unstructured_to_structured(voxels, source.get_data_dtype())
    voxels = voxels.transpose(2, 1, 0, *range(3, voxels.ndim))
    if source is not None and math.prod(rest := source.get_data_shape()[3:]) == math.prod(voxels.shape[3:]):
        voxels = voxels.reshape(*voxels.shape[:3], *rest, order="F")
    if volume.frame.anatomy and _is_sheared(volume.affine, 1e-2):
        notice(f"{path.name} is sheared, as from a tilted gantry; ITK and FSL ignore that in a NIfTI")
    _write(path, voxels, volume, volume.frame.anatomy)


def write_stack(path: Path, stack: Stack) -> None:
    """The frames lie along the axis that they came from, or else along time."""
    sample, anatomy = stack.sample, stack.sample.frame.anatomy
    source, count = sample.metadata.header.get("header"), len(stack) * len(stack.layout.pages(0))
    rest = source.get_data_shape()[2:] if source else ()
    if source is None or np.prod(rest) != count:
        rest = (count // len(stack), len(stack))
    elif anatomy:  # The frame is the anchor's, and the file's place is its first slice's.
        own = _frame(source, 0).anatomy or anatomy
        slices = (np.linalg.inv(own.matrix) @ anatomy.matrix)[2, 3].round()
        back = np.eye(4)
        back[2, 3] = -slices
        affine, qform = ((matrix @ back)[:3].ravel() for matrix in (anatomy.matrix, anatomy.qform_matrix))
        anatomy = attrs.evolve(anatomy, affine=affine, qform=qform if anatomy.qform else ())
    like = _voxels(sample)
    stored, scaling = _as_stored(like[:0], sample)
    # The pages wait in a nameless file, until it is known whether the input's scaling holds them all.
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for index in track("writing", range(len(stack))):
            for page in map(_voxels, stack.read(index)):
                if scaling != (1, 0) and _as_stored(page, sample)[1] != scaling:
                    stored, scaling = like, (1, 0)
                spool.write(page.T.tobytes())
        shaped = np.broadcast_to(np.zeros((), stored.dtype), (*like.shape, *rest))
        (volume := _described(path, shaped, scaling, sample, anatomy)).update_header()
        header = volume.header
        spool.seek(0)
        with nibabel.openers.ImageOpener(str(path), "wb") as file:
            header.set_data_offset(0)  # so that it is set to where the header ends
            header.write_to(file)
            file.write(bytes(header.get_data_offset() - file.tell()))
            while chunk := spool.read(like.nbytes):
                page = np.frombuffer(chunk, like.dtype).reshape(like.shape[::-1])
                page = page if scaling == (1, 0) else _as_stored(page, sample)[0]
                file.write(page.astype(header.get_data_dtype()).tobytes())


def _voxels(image: Image) -> Array:
    if image.colour:
        names = "RGBA"[: image.pixels.shape[2]]
        return unstructured_to_structured(image.pixels, np.dtype([(name, "u1") for name in names])).T
    return image.pixels.reshape(image.frame.shape).T


def _write(path: Path, voxels: Array, image: Raster, anatomy: Anatomy | None) -> None:
    _described(path, *_as_stored(voxels, image), image, anatomy).to_filename(path)


def _as_stored(voxels: Array, image: Raster) -> tuple[Array, tuple[float, float]]:
    entries = image.metadata.header
    if entries.get("header") is None or entries["scaling"] == (1, 0):
        return voxels, (1.0, 0.0)
    return _scaled(voxels, entries["header"].get_data_dtype(), *entries["scaling"])


def _described(
    path: Path, voxels: Array, scaling: tuple[float, float], image: Raster, anatomy: Anatomy | None
) -> Any:
    """nibabel's image of the voxels, with the header that they are to be written under."""
    entries = image.metadata.header
    source = entries.get("header")
    large = isinstance(source, nibabel.Nifti2Header) or max(voxels.shape) >= 2**15
    kind: Any = nibabel.Nifti2Image if large else nibabel.Nifti1Image
    volume = kind(voxels, None, source, dtype=voxels.dtype)
    header = volume.header
    header.set_slope_inter(*scaling)
    if source is not None:
        header["pixdim"][4:] = source["pixdim"][4:]
        resliced = image.frame.ndim == 3 and "timing" not in image.metadata.grid
        if resliced:
            header["dim_info"] = header["slice_duration"] = 0
        if resliced or voxels.shape[2:] != source.get_data_shape()[2:]:  # These have no order of slices.
            header["slice_start"] = header["slice_end"] = header["slice_code"] = 0
        if len(entries["index"]) > 1 and voxels.ndim < 4:
            header["toffset"] += entries["index"][1] * source["pixdim"][4]
        if anatomy is None and (source["sform_code"] or source["qform_code"]):
            notice(f"{path.name} lacks its input's place in space, as the grid that it is drawn on does")
    elif isinstance(image, Volume) and image.quantity.kind == "labels":
        header["intent_code"] = _LABEL_INTENTS[0]
    anatomy = anatomy or _flat(image.frame)
    sform, qform = (_RAS_TO_LPS @ matrix for matrix in (anatomy.matrix, anatomy.qform_matrix))
    sform[:3] /= _IN_MM[anatomy.unit]
    qform[:3] /= _IN_MM[anatomy.unit]
    header.set_qform(qform, anatomy.codes[1])
    header.set_sform(sform, anatomy.codes[0])
    header.set_xyzt_units(anatomy.unit, header.get_xyzt_units()[1])
    return volume


def _scaled(values: Array, dtype: np.dtype, slope: float, inter: float) -> tuple[Array, tuple[float, float]]:
    """The values as the input stored them, with its scaling; or as they are, if that cannot hold them."""
    stored = np.empty_like(values, dtype)
    for plane in np.ndindex(values.shape[2:]):
        part = (values[:, :, *plane] - np.float64(inter)) / slope
        if dtype.kind in "iu" and not holds(dtype, part := np.rint(part)):
            return values, (1, 0)
        stored[:, :, *plane] = part
    return stored, (slope, inter)


def _flat(frame: Frame) -> Anatomy:
    """An axial slice, or a volume in no space, for a grid that knows no more than its pixels' size."""
    if frame.ndim == 3:
        return Anatomy(frame.affine[:3].ravel(), codes=(0, 0), unit="mm" if frame.physical else "unknown")
    size = frame.pixel_size if frame.pixel_size and frame.pixel_size.unit == "mm" else None
    lps = np.eye(4)
    if size:
        lps[:2, [0, 1, 3]] = (frame.physical or Physical()).matrix[:2]
        lps[:2, :2] *= (size.x, size.y) / np.linalg.norm(lps[:2, :2], axis=0)
    return Anatomy(lps[:3].ravel(), codes=(2, 0), unit="mm" if size else "unknown")
