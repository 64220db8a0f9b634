"""`regkit batch`: many pairs, on all cores or on a cluster."""

from pathlib import Path
from typing import Annotated, Any

import attrs
from cyclopts import Parameter

from regkit.base.errors import SpecError
from regkit.base.threads import room_for
from regkit.batch.pairs import Pair, pairs_with, read_pairs
from regkit.batch.plan import FOLDERS, with_folders
from regkit.batch.running import Batch, run_batch
from regkit.batch.summary import tally
from regkit.batch.workers import Workers, check_workers, cluster
from regkit.cli.terminal import ALIGNED, BAD_INPUT, NOT_TRUSTED, complain
from regkit.files.formats import OTHER, named_by
from regkit.job.flags import OUTPUTS, RUNNING, SEARCH, WARPING, WHOLE
from regkit.job.options import Job, Settings
from regkit.job.run_table import check_folders, moving_files, read_run_table
from regkit.pipeline import Method, load_pipeline
from regkit.spec.reading import DEFAULT, is_path, read_spec, within

DEFAULTS = Settings()
ERRORS_SHOWN = 5  # The summary has the rest.


def batch(
    source: Path,
    /,
    *moving: str,
    output: Annotated[Path | None, OUTPUTS, Parameter(alias="-o")] = None,
    images: Annotated[bool, OUTPUTS, Parameter(negative="--no-images")] = True,
    report: Annotated[bool, OUTPUTS] = False,
    valid: Annotated[bool, WARPING] = False,
    jobs: Annotated[int | None, RUNNING, WHOLE, Parameter(alias="-j")] = None,
    threads: Annotated[int, RUNNING, WHOLE] = 1,
    scheduler: Annotated[str | None, RUNNING, Parameter(metavar="ADDRESS")] = None,
    pipeline: Annotated[str | None, SEARCH] = None,
    settings: Settings = DEFAULTS,
) -> int:
    """Align many pairs. Run again, it does only what is missing or has changed.

    Args:
        source: A CSV table with the columns reference and moving; a spec file; or the one reference.
        moving: After a reference: files, or patterns such as "scans/**/*.png".
        output: The folder for the aligned images, the transforms, summary.csv and index.html.
        images: Write aligned images, and not only transforms.
        report: Write a report for every pair, and not only for those that are not trusted.
        valid: Also write images that are nonzero where the aligned ones have data.
        jobs: How many worker processes. By default, enough to fill the cores.
        threads: How many threads each worker may use.
        scheduler: Run on the workers of this dask scheduler, which must see the files at the same paths.
        pipeline: A preset's name, or a spec file.
    """
    check_workers(jobs, threads, scheduler)
    given: dict[str, Any] = {name: getattr(settings, name) for name in settings.changed()}
    if source.suffix.lower() == ".toml" and not moving:
        if pipeline is not None:
            raise SpecError(f"--pipeline has no effect beside {source}, which is the spec")
        pairs, method, job, output = _from_spec(source, output, given)
    else:
        if output is None:
            raise SpecError("name a folder for the results with -o")
        method, job = load_pipeline(pipeline or DEFAULT), Job(**given)
        pairs = _from_arguments(source, moving, [*job.inputs(), *_own_folders(output)])
    job = with_folders(job, output, images=images, valid=valid, report=report)
    sources = [source, *([Path(pipeline)] if pipeline and is_path(pipeline) else [])]
    count = max(min(jobs or room_for(threads), len(pairs)), 1)
    with Workers.forked(count) if scheduler is None else cluster(scheduler) as executor:
        outcome = run_batch(
            pairs, output, pipeline=method, job=job, executor=executor, threads=threads, sources=sources
        )
    return _tell(outcome)


def _own_folders(folder: Path) -> list[Path]:
    """What a pattern must pass over, or a second run would take the first one's outputs for inputs."""
    return [folder, *(folder / name for name in FOLDERS.values())]


def _from_arguments(source: Path, patterns: tuple[str, ...], skip: list[Path]) -> list[Pair]:
    if patterns:
        return pairs_with(source, *patterns, skip=skip)
    if named_by(source) is not OTHER:
        raise SpecError(f'after the reference, name the moving files, as in: batch {source} "scans/*.png"')
    return read_pairs(source)


def _from_spec(
    spec: Path, folder: Path | None, given: dict[str, Any]
) -> tuple[list[Pair], Method, Job, Path]:
    """Flags replace the [run] table's values."""
    with within(spec):
        tables = read_spec(spec)
        pipeline, table = load_pipeline(tables), read_run_table(tables.get("run"), spec.parent)
        table = attrs.evolve(table, **given)
        check_folders(table.outputs())
        folder = folder or table.output
        if folder is None:
            raise SpecError("name a folder for the results, with -o or as run.output")
        files = moving_files(table, spec, skip=_own_folders(folder))
    return [Pair(table.reference, path, name=name) for path, name in files.items()], pipeline, table, folder


def _tell(outcome: Batch) -> int:
    errors = [record for record in outcome.records if record.status == "error"]
    for record in errors[:ERRORS_SHOWN]:
        complain(record.reason if f"{record.name}: " in record.reason else f"{record.name}: {record.reason}")
    print(tally(outcome.records) + (f" ({outcome.resumed:,} done earlier)" if outcome.resumed else ""))
    print(f"  wrote {outcome.summary}\n  wrote {outcome.index}")
    return BAD_INPUT if errors else ALIGNED if outcome.ok else NOT_TRUSTED
