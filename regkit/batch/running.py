"""Running a batch: what is left to do, doing it, and summing up."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.base.notices import notice
from regkit.base.progress import track
from regkit.batch import records, summary
from regkit.batch.dating import adopt_by_date
from regkit.batch.dispatch import dispatch
from regkit.batch.outputs import Outputs, from_folder
from regkit.batch.pairs import Pair
from regkit.batch.plan import Task, plan
from regkit.batch.records import Journal, Record
from regkit.batch.stamps import Stamp
from regkit.batch.typed import as_typed
from regkit.batch.work import failure
from regkit.files.stores import is_file
from regkit.job.fitness import check_channel_axis
from regkit.job.options import Job
from regkit.job.run_table import make_folders
from regkit.pipeline import Method

NOTICES_SHOWN = 5  # The summary has the rest.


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
    tasks, sheet, index = plan(pairs, pipeline, job, folder), folder / summary.SHEET, folder / summary.INDEX
    given = {task.name: pair for task, pair in zip(tasks, pairs, strict=True)}
    shared = [folder, *job.inputs(), *job.outputs().values()]
    make_folders([sheet])
    with records.opened(folder) as journal:
        adopt_by_date(journal, folder)
        inputs = {*sources, *(path for task in tasks for path in task.inputs().values())}
        outputs = Outputs(folder, journal, inputs, overwrite=job.overwrite)
        left = {task.name: _drafted(task, outputs) for task in tasks if not _is_done(task, journal, folder)}
        paths = [path for task in left.values() for path in task.outputs().values()]
        with outputs.writing([sheet, index, *paths]):
            journal.begin(left)
            with closing(dispatch(left.values(), executor, threads)) as finishing:
                for _ in track("pairs", range(len(left))):
                    record = next(finishing)
                    record = _settled(record, left[record.name], outputs, journal, folder)
                    journal.add(_reworded(record, [*given[record.name].files().values(), *shared]))
            found = tuple(journal.records[task.name] for task in tasks)
            summary.write(outputs.draft(sheet), outputs.draft(index), pairs, found)
            outputs.put({path: Stamp.of(outputs.draft(path)).sha256 for path in (sheet, index)})
    _pass_on_notices(found, sheet)
    return Batch(found, len(tasks) - len(left), sheet, index)


def _pass_on_notices(found: Sequence[Record], sheet: Path) -> None:
    notices = list(dict.fromkeys(said for record in found for said in record.notices))
    for said in notices[:NOTICES_SHOWN]:
        notice(said)
    if more := len(notices[NOTICES_SHOWN:]):
        notice(f"{sheet} has {more:,} more in its column `notices`")


def _is_done(task: Task, journal: Journal, folder: Path) -> bool:
    """An error is never final, as its cause may have been mended."""
    record, inputs, outputs = journal.records.get(task.name), task.inputs(), task.outputs()
    return (
        record is not None
        and record.status != "error"
        and (record.recipe, record.inputs.keys()) == (task.recipe, inputs.keys())
        and all(record.inputs[role].fits(path) for role, path in inputs.items())
        and all(
            kind in outputs and from_folder(outputs[kind], folder) == path and is_file(outputs[kind])
            for kind, path in record.written.items()
        )
    )


def _drafted(task: Task, outputs: Outputs) -> Task:
    return attrs.evolve(task, drafts={path: outputs.draft(path) for path in task.outputs().values()})


def _reworded(record: Record, typed: Sequence[Path]) -> Record:
    reason, *notices = (as_typed(text, typed) for text in (record.reason, *record.notices))
    return attrs.evolve(record, reason=reason, notices=notices)


def _settled(record: Record, task: Task, outputs: Outputs, journal: Journal, folder: Path) -> Record:
    """The record as it is kept, once the pair's new files have taken the place of all its old ones."""
    paths = task.outputs()
    earlier = {kind: folder / name for kind, name in journal.written.get(task.name, {}).items()}
    outputs.remove(path for kind, path in (earlier | paths).items() if kind not in record.digests)
    try:
        outputs.put({paths[kind]: digest for kind, digest in record.digests.items()})
    except InputError as error:
        outputs.remove(paths.values())
        return failure(task, error)
    return attrs.evolve(record, written={kind: from_folder(paths[kind], folder) for kind in record.digests})
