"""Running a batch: what is left to do, doing it, and summing up."""

import os
import shutil
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing, suppress
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.base.progress import track
from regkit.batch import records, summary
from regkit.batch.dispatch import dispatch
from regkit.batch.pairs import Pair
from regkit.batch.plan import Task, plan
from regkit.batch.records import Journal, Record
from regkit.files.atomic import DRAFT_PREFIX, check_outputs
from regkit.job.fitness import check_channel_axis
from regkit.job.options import Job
from regkit.job.run_table import make_folders
from regkit.pipeline import Method


@attrs.frozen
class Batch:
    """How a batch went.

    Attributes:
        records: One for each pair, in the order given.
        resumed: How many of them an earlier run had finished.
        summary: The CSV table.
        index: The HTML page.
    """

    records: tuple[Record, ...] = attrs.field(repr=False)
    resumed: int
    summary: Path
    index: Path

    @property
    def ok(self) -> bool:
        """True only if every alignment can be trusted."""
        return all(record.ok for record in self.records)

    def __bool__(self) -> bool:
        return self.ok


def run_batch(
    pairs: Sequence[Pair],
    folder: Path,
    *,
    pipeline: Method,
    job: Job,
    executor: Executor,
    threads: int = 1,
    sources: Collection[Path] = (),
) -> Batch:
    """Align the pairs that the records in `folder` do not already answer.

    Args:
        pairs: What to align.
        folder: Where the records, the summary and the index go.
        pipeline: How to align them.
        job: The options. The outputs that it names are folders.
        executor: Where the work is done.
        threads: How many threads each of its workers may use.
        sources: The files that described the batch, which must not be overwritten.
    """
    if not pairs:
        raise InputError("there are no pairs to align")
    check_channel_axis(
        job.channel_axis, (Path(path) for pair in pairs for path in (pair.reference, pair.moving))
    )
    tasks, sheet, index = plan(pairs, pipeline, job), folder / summary.SHEET, folder / summary.INDEX
    make_folders([sheet])
    with records.opened(folder) as journal:
        left = {task.name: task for task in tasks if not _is_done(task, journal, folder)}
        outputs = [sheet, index, *(path for task in left.values() for path in task.job.outputs().values())]
        inputs = {*sources, *(path for task in tasks for path in task.inputs().values())}
        journal.begin(left, _cleared(outputs, inputs, journal, folder, overwrite=job.overwrite))
        with closing(dispatch(left.values(), executor, threads)) as finishing:
            for _ in track("pairs", range(len(left))):
                record = next(finishing)
                journal.add(_settled(record, left[record.name], folder))
        found = tuple(journal.records[task.name] for task in tasks)
        summary.write(folder, pairs, found)
    return Batch(found, len(tasks) - len(left), sheet, index)


def _from_folder(path: Path | str, folder: Path) -> str:
    """A path as the records hold it, so that the folder can be moved."""
    with suppress(ValueError):  # on another drive
        path = os.path.relpath(path, folder)
    return Path(path).as_posix()


def _is_done(task: Task, journal: Journal, folder: Path) -> bool:
    """An error is never final, as its cause may have been mended."""
    record, inputs, outputs = journal.records.get(task.name), task.inputs(), task.job.outputs()
    return (
        record is not None
        and record.status != "error"
        and (record.recipe, record.inputs.keys()) == (task.recipe, inputs.keys())
        and all(record.inputs[role].fits(path) for role, path in inputs.items())
        and all(
            kind in outputs and _from_folder(outputs[kind], folder) == path and outputs[kind].is_file()
            for kind, path in record.written.items()
        )
    )


def _cleared(
    outputs: Sequence[Path], inputs: Collection[Path], journal: Journal, folder: Path, *, overwrite: bool
) -> Iterable[str]:
    """The outputs as the records hold them, once it is sure that every one may be written."""
    claims = {path: _from_folder(path, folder) for path in outputs}
    make_folders(outputs)
    check_outputs(outputs, inputs=inputs, overwrite=True)
    if not overwrite:
        check_outputs(path for path, claim in claims.items() if claim not in journal.claimed)
    for parent in {path.parent for path in outputs}:
        for drafts in parent.glob(f"{DRAFT_PREFIX}*/"):  # what a killed run was writing
            if all(
                _from_folder(parent / draft.name, folder) in journal.claimed for draft in drafts.iterdir()
            ):
                shutil.rmtree(drafts, ignore_errors=True)
    return claims.values()


def _settled(record: Record, task: Task, folder: Path) -> Record:
    """The record as it is kept. An earlier answer's image must not pass for this one's, so it is removed."""
    for kind, path in task.job.outputs().items():
        if record.status != "error" and kind not in record.written:
            path.unlink(missing_ok=True)
    written = {kind: _from_folder(path, folder) for kind, path in record.written.items()}
    return attrs.evolve(record, written=written)
