"""Reading and writing volumes."""

from pathlib import Path

import attrs
import numpy as np

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.atomic import atomic_write
from regkit.files.faults import PathLike, reading, require
from regkit.files.formats import FORMATS, identify, named_by
from regkit.files.formats.header import ReadOptions, say_left_out
from regkit.files.write import write_stack
from regkit.files.zstacks import as_zstack, read_zstack
from regkit.images.image import Channel
from regkit.images.volume import Volume


def read_volume(path: PathLike, *, channel: Channel | None = None, max_pixels: int | None = None) -> Volume:
    """Read a 3-D scan, with its place in LPS millimetres and its values in the modality's own units.

    Args:
        path: A NIfTI, NRRD, MetaImage or multi-frame DICOM file, a Z-stack such as an OME-TIFF, a `.npy`
            file, or a folder of DICOM slices. Of several series in a folder, "folder#3" takes number 3.
        channel: The one channel to keep: its number, from 0, or its name. Times and echoes are channels.
        max_pixels: A header that claims more values than this is refused. By default it is 2^32.
    """
    volume = volume_in(path, ReadOptions(max_pixels=max_pixels), any_pages=True)
    with reading(path, "a volume"):
        if volume is None:
            raise InputError("it holds no volume; if it is one slice of a DICOM series, name its folder")
        return volume if channel is None else volume.channel(channel)


def volume_in(path: PathLike, request: ReadOptions, *, any_pages: bool = False) -> Volume | None:
    """The volume that a file says it holds or, with `any_pages`, that its pages make."""
    with reading(path, "a volume"):
        kind = identify(Path(path))
    with reading(path, f"{kind.name} (is it truncated or damaged?)"):
        if kind.library:
            require(kind.library, f"reading {kind.name}")
        module = kind.load()
        if hasattr(module, "read_volume"):
            volume: Volume | None = module.read_volume(Path(path), request, any_pages=any_pages)
            return volume
        return (
            read_zstack(Path(path), kind, request, any_pages=any_pages)
            if hasattr(module, "open_stack")
            else None
        )


def check_volume_format(path: PathLike, volume: Volume) -> None:
    """Refuse a file name whose format cannot hold this volume. It is cheap: call it before the work."""
    kind = named_by(Path(path))
    if not kind.volumes:
        endings = ", ".join(known.suffixes[0] for known in FORMATS if known.volumes)
        raise InputError(
            f"{path}: regkit writes no volume in this format; end the name with one of {endings}"
        )
    if kind.dtypes and (dtype := _stored(volume).dtype.name) not in kind.dtypes:
        raise InputError(f"{path}: {kind.name} cannot hold {dtype} voxels; write a .tif instead")
    if kind.library:
        require(kind.library, f"{path}: writing {kind.name}")


def write_volume(path: PathLike, volume: Volume, *, overwrite: bool = False, labels: bool = False) -> None:
    """Write a volume, atomically, as NIfTI, NRRD, MetaImage, OME-TIFF, OME-Zarr or `.npy`, by its name.

    One that was read from that format keeps its header. A notice tells of what the format cannot hold.
    `labels` marks its values as labels, where the format can.
    """
    volume, kind = volume if isinstance(volume, Volume) else Volume(volume), named_by(Path(path))
    check_volume_format(path, volume)
    volume = volume.replace(voxels=_stored(volume))
    if labels:
        volume = volume.replace(quantity=attrs.evolve(volume.quantity, kind="labels"))
    if not hasattr(kind.load(), "write_volume"):
        write_stack(path, as_zstack(volume), overwrite=overwrite)
        return
    with atomic_write(path, overwrite=overwrite) as draft:
        metadata = volume.metadata.for_format(kind.name, ("z_step", "unit", "layout", "compressed"))
        say_left_out(draft, metadata.lost)
        if volume.frame.physical and "pixel_size" not in kind.carries:
            notice(f"{draft.name}: {kind.name} cannot hold the voxels' size or place")
        kind.load().write_volume(draft, volume.replace(metadata=metadata))


def _stored(volume: Volume) -> np.ndarray:
    """No format of volumes has bits, so a mask is stored as bytes."""
    return volume.voxels.view(np.uint8) if volume.voxels.dtype == bool else volume.voxels
