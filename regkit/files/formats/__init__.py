"""The image formats. To add one, give it a row in `FORMATS` and a module, which is loaded on first use.

The module has these functions, of which only the first is needed:

- `read(path, request)` gives an `Image`. The place in space goes in its `Frame`, and the rest of the header
  in a `Metadata` under the format's name. `header.ReadOptions` checks the size and chooses the page.
- `write(path, image)` restores `image.metadata`, which holds only what this format understands, and takes
  the place in space from `image.frame`. `image.parts()` gives a huge image a window at a time. The path is a
  draft, so it need take no care over old files or errors.
- `write_stack(path, stack)` does the same for a `files.stacks.Stack`.
- `open_stack(path, axis, channel_axis)` is a context that gives one, if the format names its axes.
- `read_volume(path, request, any_pages=)` gives a `Volume`, or None if the file holds none, and
  `write_volume(path, volume)` writes one. A format without them has its stacks along Z taken for volumes.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

import attrs

from regkit.base.errors import InputError
from regkit.files.faults import PathLike
from regkit.files.stores import HDF5_SUFFIXES, container, is_series, is_store, pair_of
from regkit.images.metadata import SHARED

_INTEGERS = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64")
_REALS = (*_INTEGERS, "float32", "float64")
_PHOTOGRAPHIC = ("icc", "exif", "xmp", "dpi", "gdal")


@attrs.frozen
class Format:
    """An image format.

    Attributes:
        name: What users call it.
        module: Its module in this package.
        signatures: Bytes that mark such a file, each with its offset.
        suffixes: How its files' names end.
        dtypes: The pixel types that it is written with: none if it is only read, and None for any.
        channels: The channel counts that it holds, or None for any.
        library: The optional library that it needs.
        stacks: Whether stacks are written in it.
        volumes: Whether volumes are.
        derived: Whether it is written only from an image that was read from it, whose header it needs.
        carries: The shared keys of another format's `Metadata` that its writer restores, and "pixel_size" if
            it states that. The user is told of the rest.
        in_blocks: Whether a huge image is written in it without being held whole.
        bare: Whether it may hold an array that does not name its axes, for which `channel_axis` is heeded.
    """

    name: str
    module: str
    signatures: tuple[tuple[int, bytes], ...] = ()
    suffixes: tuple[str, ...] = ()
    dtypes: tuple[str, ...] | None = None
    channels: tuple[int, ...] | None = None
    library: str | None = None
    stacks: bool = False
    derived: bool = False
    volumes: bool = False
    carries: tuple[str, ...] = ("pixel_size",)
    in_blocks: bool = False
    bare: bool = False

    def load(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


# DICOM comes first, as its preamble may be a TIFF header.
FORMATS = (
    DICOM := Format(
        "DICOM", "dicom", ((128, b"DICM"),), (".dcm",), library="pydicom", stacks=True, derived=True
    ),
    Format(
        "PNG",
        "pictures",
        ((0, b"\x89PNG"),),
        (".png",),
        ("bool", "uint8", "uint16"),
        (1, 2, 3, 4),
        carries=_PHOTOGRAPHIC,
    ),
    Format(
        "JPEG",
        "pictures",
        ((0, b"\xff\xd8\xff"),),
        (".jpg", ".jpeg"),
        ("uint8",),
        (1, 3),
        carries=(*_PHOTOGRAPHIC, "iptc", "inks"),
    ),
    Format(
        "TIFF",
        "tiff",
        ((0, b"II*\0"), (0, b"MM\0*"), (0, b"II+\0"), (0, b"MM\0+")),
        (".tif", ".tiff"),
        volumes=True,
        stacks=True,
        carries=(*SHARED, "pixel_size"),
        in_blocks=True,
    ),
    Format(
        "JPEG 2000",
        "jpeg2000",
        ((4, b"jP  \r\n"),),
        (".jp2",),
        ("uint8", "uint16", "int16"),
        carries=("gdal", "name"),
    ),
    ZARR := Format(
        "OME-Zarr",
        "ome_zarr",
        suffixes=(".ome.zarr", ".zarr"),
        library="zarr",
        volumes=True,
        stacks=True,
        carries=("name", "colour", "z_step", "interval", "pyramid", "unit", "layout", "pixel_size"),
        in_blocks=True,
        bare=True,
    ),
    Format("HDF5", "hdf5", ((0, b"\x89HDF\r\n"),), HDF5_SUFFIXES, dtypes=(), library="h5py", bare=True),
    Format("CZI", "czi", ((0, b"ZISRAWFILE"),), (".czi",), dtypes=(), library="pylibCZIrw"),
    Format("ND2", "microscopes", suffixes=(".nd2",), dtypes=(), library="bioio_nd2"),
    Format("LIF", "microscopes", suffixes=(".lif",), dtypes=(), library="bioio_lif"),
    Format("NumPy", "npy", ((0, b"\x93NUMPY"),), (".npy",), stacks=True, volumes=True, carries=(), bare=True),
    NIFTI := Format(
        "NIfTI",
        "nifti",
        suffixes=(".nii", ".nii.gz"),
        dtypes=(*_REALS, "complex64", "complex128"),
        library="nibabel",
        stacks=True,
        volumes=True,
    ),
    Format("NRRD", "nrrd", ((0, b"NRRD000"),), (".nrrd",), _REALS, library="nrrd", volumes=True),
    Format("MetaImage", "metaimage", (), (".mha",), _REALS, volumes=True),
    # These keep their voxels in a second file, and are only read.
    Format("NRRD", "nrrd", suffixes=(".nhdr",), dtypes=(), library="nrrd"),
    Format("MetaImage", "metaimage", suffixes=(".mhd",), dtypes=()),
    Format(
        "FITS",
        "fits",
        ((0, b"SIMPLE  ="),),
        (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz"),
        _REALS,
        (1, 3),
        "astropy",
        stacks=True,
    ),
)
OTHER = Format("an image", "pictures", dtypes=())
_OTHER_ENDINGS = (
    *(".bmp", ".gif", ".webp", ".pdf", ".svg", ".html", ".xls", ".xlsx"),
    *(".csv", ".json", ".toml", ".xml", ".tfm", ".mat", ".npz"),
)


def named_by(path: Path) -> Format:
    """The format that a file's name stands for."""
    return next((kind for kind in FORMATS if path.name.lower().endswith(kind.suffixes)), OTHER)


def check_ending(path: PathLike | None, ending: str) -> None:
    """Refuse to write a .json or a .csv under a name that stands for another kind of file."""
    suffix = Path(path or "").suffix.lower()
    if suffix != ending and (suffix in _OTHER_ENDINGS or named_by(Path(path or "")) is not OTHER):
        raise InputError(f"{path}: this is written as {ending[1:].upper()}, so end the name with {ending}")


def identify(path: Path) -> Format:
    """The format of a file: by its first bytes, as names often lie or have no suffix, or else by its name."""
    if is_store(path):
        return ZARR
    if is_series(path):
        return DICOM
    if pair_of(container(path)):
        return NIFTI
    with container(path).open("rb") as file:
        head = file.read(132)
    if not head:
        raise InputError("the file is empty")
    marked = (kind for kind in FORMATS if any(head.startswith(mark, at) for at, mark in kind.signatures))
    return next(marked, named_by(path))
