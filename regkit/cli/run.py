"""`regkit run`: a spec that also names its inputs and outputs."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.base.wording import speaking
from regkit.cli.aligning import align
from regkit.cli.terminal import ALIGNED, BAD_INPUT, complain
from regkit.files.atomic import check_outputs, remove_outputs
from regkit.job.aligning import prepare
from regkit.job.options import Job
from regkit.job.run_table import Run, jobs_of, make_folders, read_run_table
from regkit.pipeline import load_pipeline
from regkit.spec.reading import read_spec, within


def run(spec: Path, /, *, overwrite: bool = False, json: bool = False) -> int:
    """Run a spec file that names its inputs and outputs.

    Args:
        spec: A TOML file with a `[run]` table. Its paths are relative to it.
        overwrite: Replace outputs that exist. An input is never replaced.
        json: Print one JSON object a line, for each moving image.
    """
    with speaking("spec"):
        return _run(spec, overwrite=overwrite, json=json)


def _run(spec: Path, *, overwrite: bool, json: bool) -> int:
    with within(spec):
        tables = read_spec(spec)
        pipeline, table = load_pipeline(tables), read_run_table(tables.get("run"), spec.parent)
        table = attrs.evolve(table, overwrite=overwrite or table.overwrite)
        jobs = jobs_of(table, spec)
    prepared = prepare(pipeline, table.reference, table)
    _ready_outputs(table, jobs, spec)
    status = ALIGNED
    for moving, job in jobs.items():
        if len(jobs) > 1 and not json:
            print(moving, flush=True)
        try:
            status = max(status, align(prepared, table.reference, moving, job, as_json=json))
        except InputError as error:
            complain(error)
            status = BAD_INPUT
            if job.overwrite:  # In a folder of new outputs, an old one would pass for one of them.
                remove_outputs(*{*job.outputs().values()} - {*table.outputs().values()})
    return status


def _ready_outputs(table: Run, jobs: Mapping[Path, Job], spec: Path) -> None:
    outputs = [path for job in jobs.values() for path in job.outputs().values()]
    make_folders(outputs)
    inputs = [spec, table.reference, *table.inputs(), *jobs]
    check_outputs(outputs, inputs=inputs, overwrite=table.overwrite)
