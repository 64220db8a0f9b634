"""From the paths and patterns in a spec to its moving files, each with a name of its own."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.files.formats import OTHER, named_by
from regkit.files.sidecars import beside
from regkit.files.stores import holds_dicom, is_file, pair_of

WILDCARD = re.compile(r"[*?[]")
DRIFT_PLOT, SEAM_MAP = ".drift.png", ".seams.png"
"""How the plots end that go beside a stack and a mosaic."""


def home(path: str | Path) -> str:
    """No shell has seen the paths in a spec or a table, so "~" is still to be expanded."""
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on names such as "~a.png".)


def is_pattern(text: str, folder: Path) -> bool:
    """A file's own name may hold brackets, so one that exists is not a pattern."""
    return bool(WILDCARD.search(text)) and not is_file(folder / text)


def expand(patterns: Sequence[str], folder: Path, *, skip: Collection[Path]) -> dict[Path, Path]:
    """Each file, with its path below the folder that all patterns share. No two files get the same.

    Args:
        patterns: Paths or patterns, relative to `folder`.
        folder: The spec's folder, whose own name is never taken for a pattern.
        skip: Files, and subfolders, that a pattern must not match.
    """
    files: dict[Path, Path] = {}
    bases = []
    for pattern in patterns:
        if is_pattern(pattern, folder):
            base = folder.joinpath(*takewhile(lambda part: not WILDCARD.search(part), Path(pattern).parts))
            matches = _matches(pattern, folder, [path for path in skip if _inside(path, base)])
        else:
            base, matches = (folder / pattern).parent, [folder / pattern]
        bases.append(normalized(base))
        files |= {normalized(path): path for path in matches}
    try:
        root = os.path.commonpath([*bases, *(path.parent for path in files)])
    except ValueError as error:
        raise InputError("the files are on several drives; run each drive apart") from error
    return {path: absolute.relative_to(root) for absolute, path in files.items()}


def images_in(path: Path) -> list[Path]:
    """A folder's images, or a pattern's matches, with frame2 before frame10 and no earlier outputs."""
    if path.is_dir():
        files = [file for file in path.iterdir() if _is_image(file)]
        if not files:
            raise InputError(f'{path}: it holds no known images; try a pattern, such as "{path}/*.bmp"')
    else:
        files = list(expand([str(path)], Path(), skip=()))
    files = [file for file in files if not file.name.endswith((DRIFT_PLOT, SEAM_MAP))] or files
    return sorted(_without_stacks(files), key=_natural)


def _without_stacks(files: list[Path]) -> list[Path]:
    """An earlier run may have written among its frames. Its stack then has a plot and a table beside it."""
    made: dict[Path, Path] = {}
    for file in files:
        if (plot := beside(file, DRIFT_PLOT)).is_file() and beside(file, ".csv").is_file():
            if plot in made:
                raise InputError(
                    f"{made[plot]} or {file} is an aligned stack from an earlier run; move it away"
                )
            made[plot] = file
    if len(made) == len(files):
        return files
    for file in made.values():
        notice(f"{file} is an aligned stack from an earlier run, so it is passed over")
    return [file for file in files if file not in made.values()]


def _is_image(file: Path) -> bool:
    return file.name[0] != "." and (named_by(file) is not OTHER or file in pair_of(file)[:1])


def _natural(path: Path) -> tuple[list[str | int], Path]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", str(path)))], path


def _matches(pattern: str, folder: Path, skip: Collection[Path]) -> list[Path]:
    # Unlike Path.glob, this takes absolute patterns and passes over hidden files.
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    kept = [
        p
        for p in found
        if (is_file(p) or _is_series(p, pattern))
        and not any(normalized(p).is_relative_to(normalized(s)) for s in skip)
    ]
    if not kept:
        raise InputError(f"no file matches {folder / pattern}")
    return sorted({*kept} - {voxels for path in kept for voxels in pair_of(path)[1:] if voxels != path})


def _is_series(path: Path, pattern: str) -> bool:
    """A pattern that ends with a slash, or that names a folder in full, is for DICOM series."""
    return (pattern.endswith(("/", os.sep)) or not WILDCARD.search(Path(pattern).name)) and holds_dicom(path)


def _inside(path: Path, folder: Path) -> bool:
    return normalized(folder) in normalized(path).parents


def normalized(path: Path) -> Path:
    """Without "..", but with links kept, so that an output is named after what the user sees."""
    return Path(os.path.normpath(path.absolute()))
