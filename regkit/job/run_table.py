"""A spec's [run] table, and the jobs that it stands for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from regkit.base.checking import structure
from regkit.base.errors import InputError, SpecError
from regkit.files.formats import identify, named_by
from regkit.files.rasters import has_pages
from regkit.files.stores import is_store
from regkit.job.fitness import check_channel_axis
from regkit.job.options import Job
from regkit.job.patterns import expand, home, is_pattern
from regkit.spec.reading import within

ENDINGS = {"transform": ".json", "report": ".html", "valid": ".valid.png"}
_NEAREST = {"NRRD": ".nrrd", "MetaImage": ".mha"} | dict.fromkeys(("HDF5", "CZI", "LIF", "ND2"), ".ome.tif")


@attrs.frozen(kw_only=True)
class Run(Job):
    """A spec's [run] table."""

    reference: Path
    moving: str | tuple[str, ...]


def read_run_table(table: Any, folder: Path) -> Run:
    if not isinstance(table, Mapping):
        raise SpecError("it needs a [run] table that names `reference` and `moving`")
    if "pipeline" in table:
        raise SpecError("run.pipeline: it belongs at the top of the spec, above [run]")
    given = structure(Run, table, "run")
    with within("run", "."):
        _ = given.options  # A mistake in them is met now, and not in every pair.
    values = attrs.asdict(given, recurse=False)
    paths: dict[str, Any] = {name: folder / home(v) for name, v in values.items() if isinstance(v, Path)}
    return attrs.evolve(given, **paths)


def _is_folder(table: Run, output: Path, spec: Path) -> bool:
    single = isinstance(table.moving, str) and not is_pattern(home(table.moving), spec.parent)
    return not single or not output.suffix or (output.is_dir() and not is_store(output))


def moving_files(table: Run, spec: Path, *, skip: Iterable[Path] = ()) -> dict[Path, Path]:
    """Each moving file, with the name that its outputs get. Patterns pass over the run's other files."""
    patterns = [home(text) for text in ([table.moving] if isinstance(table.moving, str) else table.moving)]
    with within("run.moving"):
        if not patterns:
            raise SpecError("the list is empty")
        return expand(patterns, spec.parent, skip=[spec, *table.inputs(), *table.outputs().values(), *skip])


def check_folders(folders: Mapping[str, Path]) -> None:
    """Refuse outputs that must be folders, but are named as files."""
    for option, folder in folders.items():
        if (named_by(folder).suffixes or folder.suffix in (".json", ".html")) and not folder.is_dir():
            raise SpecError(f"run.{option}: with a pattern or a list it is a folder, not {folder.name!r}")


def jobs_of(table: Run, spec: Path) -> dict[Path, Job]:
    """A job for each moving file, with outputs of its own."""
    with within("run", "."):
        table.check()
    files = moving_files(table, spec)
    check_channel_axis(table.channel_axis, [table.reference, *files])
    folders = {name: path for name, path in table.outputs().items() if _is_folder(table, path, spec)}
    check_folders(folders)
    jobs: dict[Path, Job] = {}
    for moving, name in files.items():
        outputs: dict[str, Any] = {
            option: path / output_name(option, name, moving, volume=writes_volume(option, moving, table))
            for option, path in folders.items()
        }
        jobs[moving] = attrs.evolve(table, **outputs)
    return jobs


def output_name(option: str, name: Path, moving: Path, *, volume: bool = False) -> str:
    """Endings are added, never swapped, so that a.png and a.tif stay apart."""
    kind = named_by(name)
    if volume:  # A scanner's formats go to the one that keeps a place in a patient.
        ending = next((s for s in kind.suffixes if kind.volumes and name.name.lower().endswith(s)), None)
        other = _NEAREST.get(kind.name, ".nii.gz")
        return f"{name}.valid{ending or other}" if option == "valid" else f"{name}{'' if ending else other}"
    if option == "output":
        return str(name) if kind.dtypes != () else f"{name}{'.dcm' if _is_dicom(moving) else '.tif'}"
    return f"{name}{ENDINGS[option]}"


def _is_dicom(path: Path) -> bool:
    """Scanners give their files no suffix."""
    try:
        return identify(path).name == "DICOM"
    except (OSError, InputError):
        return False  # Reading it will name the cause.


def writes_volume(option: str, moving: Path, job: Job) -> bool:
    """Whether an output needs a volume's name. The file's header is read only if that name would differ."""
    kind = named_by(moving)
    differs = option == "valid" or (option == "output" and not kind.volumes)
    flat = kind.name in ("PNG", "JPEG", "JPEG 2000", "FITS") or job.chosen("moving", "page") is not None
    return differs and not flat and has_pages(moving)


def make_folders(outputs: Iterable[Path]) -> None:
    """Make the folders that these files go in."""
    for folder in {path.parent for path in outputs}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: the folder cannot be made: {error.strerror}") from error
