"""What a worker does with one pair."""

import threading
from pathlib import Path

from regkit.base.errors import RegkitError
from regkit.base.notices import collecting, notice
from regkit.base.progress import listening
from regkit.base.threads import limited
from regkit.base.wording import speaking
from regkit.batch.plan import Task
from regkit.batch.records import Record
from regkit.batch.stamps import Stamp
from regkit.files.faults import reading
from regkit.job.aligning import carry_out, names_for_report, prepare
from regkit.prepared import Prepared
from regkit.report.alignment import Alignment
from regkit.result import Result
from regkit.spec.registry import cause_of

FACTS = ("status", "reason", "confidence", "overlap", "error", "model", "matrix", "parameters")

# Each thread keeps its last reference. A batch hands out the pairs of one reference together.
_kept = threading.local()


def align_pair(task: Task, threads: int) -> Record:
    """Align one pair and write its drafts. Whatever goes wrong becomes its record."""
    try:
        # Taken first, so that a file that changes while it is read is noticed by the next run.
        stamps = {role: _stamp(path) for role, path in task.inputs().items()}
        with limited(threads), listening(lambda *_: None), speaking(task.interface), collecting() as notices:
            prepared = _prepared(task, stamps)
            result, written = carry_out(prepared, task.reference, task.moving, task.job, task.drafts)
            if task.job.report or not result.ok:
                written |= _illustrate(task, result)
        digests = {kind: Stamp.of(task.drafts[path]).sha256 for kind, path in written.items()}
        facts = result.to_dict()
    except Exception as error:
        return failure(task, error)
    return Record(
        name=task.name,
        **{name: facts[name] for name in FACTS},
        unit=result.unit,
        ground=facts.get("ground", {}),
        notices=notices,
        digests=digests,
        recipe=task.recipe,
        inputs=stamps,
    )


def failure(task: Task, error: BaseException) -> Record:
    """The record of a pair that gave no result."""
    reason = str(error) if isinstance(error, RegkitError) else cause_of(error)
    return Record(name=task.name, status="error", reason=reason)


def _illustrate(task: Task, result: Result) -> dict[str, Path]:
    """Draft a thumbnail, and the report too if the job has not."""
    from regkit.report.page import thumbnail

    paths = {kind: task.outputs()[kind] for kind in ("report", "thumbnail")}
    if not task.job.report:
        names = names_for_report(task.reference, task.moving, task.job)
        result.report(task.drafts[task.report], names=names, overwrite=True)
    alignment = Alignment(*result.images(), result.transform, result.verdict)
    task.drafts[paths["thumbnail"]].write_bytes(thumbnail(alignment))
    return paths


def _stamp(path: Path) -> Stamp:
    with reading(path, "a file"):
        return Stamp.of(path)


def _prepared(task: Task, stamps: dict[str, Stamp]) -> Prepared:
    key = task.recipe, task.reference, stamps["reference"], stamps.get("reference_mask")
    if getattr(_kept, "key", None) != key:
        with collecting() as notices:
            _kept.prepared = prepare(task.pipeline, task.reference, task.job)
        _kept.key, _kept.notices = key, notices
    for said in _kept.notices:
        notice(said)
    prepared: Prepared = _kept.prepared
    return prepared
