"""`regkit run`: a spec that also names its inputs and outputs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from regkit import parts
from regkit.cli.aligning import align, prepare
from regkit.cli.job import Job
from regkit.cli.patterns import expand, is_pattern
from regkit.cli.terminal import ALIGNED, BAD_INPUT, complain
from regkit.errors import InputError, SpecError
from regkit.files.atomic import check_outputs
from regkit.files.formats import named_by
from regkit.geometry.limits import Limits
from regkit.options import structure
from regkit.spec import from_dict, read_spec, within


@attrs.frozen(kw_only=True)
class Run(Job):
    """A spec's [run] table."""

    reference: Path
    moving: str | tuple[str, ...]


def run(spec: Path, /, *, overwrite: bool = False, json: bool = False) -> int:
    """Run a spec file that names its inputs and outputs.

    Args:
        spec: A TOML file with a `[run]` table. Its paths are relative to it.
        overwrite: Replace outputs that exist. An input is never replaced.
        json: Print one JSON object a line, for each moving image.
    """
    with within(spec):
        tables = read_spec(spec)
        pipeline, table = from_dict(tables), _read_table(tables.get("run"), spec.parent)
        table = attrs.evolve(table, overwrite=overwrite or table.overwrite)
        jobs = _jobs(table, spec)
    prepared = prepare(pipeline, table.reference, table)
    _ready_outputs(table, jobs, spec)
    status = ALIGNED
    for moving, job in jobs.items():
        if len(jobs) > 1 and not json:
            print(moving, flush=True)
        try:
            status = max(status, align(prepared, moving, job, as_json=json))
        except InputError as error:
            complain(error)
            status = BAD_INPUT
    return status


def _read_table(table: Any, folder: Path) -> Run:
    if not isinstance(table, Mapping):
        raise SpecError("it needs a [run] table that names `reference` and `moving`")
    if "pipeline" in table:
        raise SpecError("run.pipeline: it belongs at the top of the spec, above [run]")
    given = structure(Run, table, "run")
    with within("run", "."):
        given.check()
        Limits.of(given.limits)
        if given.model is not None:
            parts.build("model", given.model)
    values = attrs.asdict(given, recurse=False)
    paths: dict[str, Any] = {name: folder / _home(v) for name, v in values.items() if isinstance(v, Path)}
    return attrs.evolve(given, **paths)


def _home(path: str | Path) -> str:
    """No shell has seen a spec's paths, so "~" is still to be expanded."""
    return os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on names such as "~a.png".)


def _is_folder(table: Run, output: Path, spec: Path) -> bool:
    single = isinstance(table.moving, str) and not is_pattern(_home(table.moving), spec.parent)
    return not single or not output.suffix or output.is_dir()


def _jobs(table: Run, spec: Path) -> dict[Path, Job]:
    """A job for each moving file, with outputs of its own."""
    patterns = [_home(text) for text in ([table.moving] if isinstance(table.moving, str) else table.moving)]
    if not patterns:
        raise SpecError("run.moving: the list is empty")
    files = expand(patterns, spec.parent, skip=[spec, *table.inputs(), *table.outputs().values()])
    folders = {name: path for name, path in table.outputs().items() if _is_folder(table, path, spec)}
    for option, folder in folders.items():
        if (named_by(folder).suffixes or folder.suffix == ".json") and not folder.is_dir():
            raise SpecError(f"run.{option}: with a pattern or a list it is a folder, not {folder.name!r}")
    jobs: dict[Path, Job] = {}
    for moving, name in files.items():
        outputs: dict[str, Any] = {option: path / _named(option, name) for option, path in folders.items()}
        jobs[moving] = attrs.evolve(table, **outputs)
    return jobs


def _named(option: str, name: Path) -> str:
    """Endings are added, never swapped, so that a.png and a.tif stay apart."""
    if option == "output":
        return str(name) if named_by(name).dtypes != () else f"{name}.tif"
    return f"{name}.json" if option == "transform" else f"{name}.valid.png"


def _ready_outputs(table: Run, jobs: Mapping[Path, Job], spec: Path) -> None:
    outputs = [path for job in jobs.values() for path in job.outputs().values()]
    for folder in {path.parent for path in outputs}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: the folder cannot be made: {error.strerror}") from error
    inputs = [spec, table.reference, *table.inputs(), *jobs]
    check_outputs(outputs, inputs=inputs, overwrite=table.overwrite)
