"""The files beside a raster that GDAL or a GIS believes, often over the raster's own header."""

import glob
import os
import re
from pathlib import Path

from regkit.base.errors import InputError

_WORLD_FILES = {
    ".tif": (".tfw", ".tifw"),
    ".tiff": (".tfw", ".tiffw"),
    ".png": (".pgw", ".pngw"),
    ".jpg": (".jgw", ".jpgw"),
    ".jpeg": (".jgw", ".jpegw"),
    ".jp2": (".j2w", ".jp2w"),
    ".bmp": (".bpw", ".bmpw"),
    ".gif": (".gfw", ".gifw"),
    ".fits": (),
}
# These follow a raster's whole name, so they can only be its own.
FOLLOWING = (
    *(".aux.xml", ".ovr", ".ovr.aux.xml", ".msk", ".msk.aux.xml", ".msk.ovr"),
    *(".xml", ".vat.dbf", ".vat.cpg"),
)
"""The endings of those that stay true if the raster is renamed with them."""
_AFTER_NAME = (*FOLLOWING, ".aux", ".rrd")
# These replace its suffix, so they may be another file's. The first kind say where the pixels lie.
_PLACING = (".wld", ".tab", ".rpb", "_rpc.txt")
_DESCRIBING = (".prj", ".aux", ".rrd", ".imd", ".xml")
# Other programs use these endings too, so the content must bear them out.
_MARKS = {".tab": b'"raster"', ".aux": b"ehfa_header_tag", ".xml": b"<refsysinfo"}
_NEVER_OWNERS = {".json", ".html", ".txt", ".qml"}.union(_PLACING, _DESCRIBING, *_WORLD_FILES.values())


def sidecars(raster: Path) -> list[Path]:
    """The files that describe the raster of this name, and would be wrong of a new one.

    Raises:
        InputError: One that places it on the map may belong to another file, and so must stay.
    """
    world = _WORLD_FILES.get(raster.suffix.lower())
    if world is None:
        return []
    own, stem = _present(raster, _AFTER_NAME), raster.with_suffix("")
    shared = [file for file in _present(stem, (*world, *_PLACING, *_DESCRIBING)) if _is_marked(file)]
    for file in shared:
        if (owner := _other_owner(file, raster)) is None:
            own.append(file)
        elif file.suffix.lower() not in _DESCRIBING:
            raise InputError(
                f"{raster}: {file.name} may belong to {owner.name}, and would put this file in the wrong "
                "place on a map; choose another name"
            )
    return own


def believed(raster: Path) -> list[Path]:
    """The files from which GDAL may take this raster's place, its mask or its bands' metadata."""
    world = _WORLD_FILES.get(raster.suffix.lower(), ())
    shared = _present(raster.with_suffix(""), (*world, *_PLACING, ".aux")) if world else []
    return _present(raster, (".aux.xml", ".msk")) + list(filter(_is_marked, shared))


def drafted(draft: Path, path: Path) -> dict[Path, Path]:
    """The sidecars that a writer has put beside a draft, by the names that they will have beside `path`."""
    if path.suffix.lower() not in _WORLD_FILES:
        return {}
    return {
        Path(f"{path}{end}"): Path(f"{draft}{end}") for end in FOLLOWING if Path(f"{draft}{end}").exists()
    }


def beside(output: Path, ending: str) -> Path:
    """The name of a file that goes with an output, such as its table. `.nii.gz` is one ending."""
    return output.with_name(re.sub(r"(\.ome)?\.[^.]*(\.gz)?$", "", output.name, flags=re.IGNORECASE) + ending)


def _present(start: Path, endings: tuple[str, ...]) -> list[Path]:
    names = (f"{start}{spelled}" for ending in endings for spelled in (ending, ending.upper()))
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113 (It is far quicker.)


def _is_marked(file: Path) -> bool:
    with file.open("rb") as opened:
        return _MARKS.get(file.suffix.lower(), b"") in opened.read(2**20).lower()


def _other_owner(file: Path, raster: Path) -> Path | None:
    """A file of the same stem that `file` may describe, such as the shapefile of a .prj."""
    formats = [suffix for suffix, endings in _WORLD_FILES.items() if file.suffix.lower() in endings]
    for other in sorted(raster.parent.glob(f"{glob.escape(raster.stem)}.*")):
        suffix = other.suffix.lower()
        fits = suffix in formats if formats else suffix not in _NEVER_OWNERS
        if fits and other.stem == raster.stem and other != raster:
            return other
    return None
