"""Writing an aligned stack as a folder, in which each frame is a file like its own."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.files.atomic import check_outputs, drafting
from regkit.files.faults import PathLike
from regkit.files.formats import OTHER, named_by
from regkit.files.stacks import Stack
from regkit.files.write import check_format, write_image
from regkit.geometry.transform import Transform
from regkit.job.run_table import output_name
from regkit.warping import warp


def is_folder(path: PathLike) -> bool:
    """Whether an output's name is that of a folder, which need not exist yet."""
    return named_by(Path(path)) is OTHER and (Path(path).is_dir() or not Path(path).suffix)


def files_in(folder: Path, stack: Stack, *, inputs: Iterable[Any] = (), overwrite: bool) -> list[Path]:
    """Each frame's file, once it is sure that all may be written."""
    if len(stack.files) != len(stack) or len(stack.layout.pages(0)) > 1:
        raise InputError(
            f"{folder}: a folder is written only if each frame is a file; name one file to write"
        )
    paths = [folder / output_name("output", Path(file.name), file) for file in stack.files]
    check_format(paths[0], stack.sample)
    if len(set(paths)) < len(paths):
        raise InputError(f"{folder}: two frames have the same name, so one folder cannot hold both")
    if folder.is_file():
        raise InputError(f"{folder} is a file; name a folder, or a file with its format's ending")
    check_outputs(paths if folder.exists() else [folder], inputs=[*stack.files, *inputs], overwrite=overwrite)
    return paths


def write_folder(
    folder: Path, stack: Stack, transforms: Sequence[Transform | None], *, overwrite: bool, **drawing: Any
) -> None:
    """A frame with no transform gets no file, or it would be combined with the others unnoticed."""
    paths = files_in(folder, stack, overwrite=overwrite)
    folder.mkdir(exist_ok=True)
    with drafting(*paths, overwrite=overwrite) as drafts:
        for index in track("writing", range(len(stack))):
            if (transform := transforms[index]) is not None:
                (frame,) = stack.read(index)
                aligned = warp(frame, transform, **drawing)
                write_image(drafts[paths[index]], aligned, labels=bool(drawing.get("labels")))
    if left := [path.name for path, transform in zip(paths, transforms, strict=True) if transform is None]:
        notice(f"{folder} lacks the frames that are not trusted: {', '.join(left)}")
