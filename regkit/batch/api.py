"""The library's call for a batch."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import attrs

from regkit.base.checking import checked, mistake, structure
from regkit.base.errors import InputError
from regkit.base.threads import room_for
from regkit.batch.pairs import Pair, read_pairs
from regkit.batch.plan import with_folders
from regkit.batch.running import Batch, run_batch
from regkit.files.faults import PathLike
from regkit.job.options import Job, Settings
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.spec.reading import DEFAULT


def register_batch(
    pairs: PathLike | Iterable[Pair | tuple[PathLike, PathLike]],
    folder: PathLike,
    *,
    pipeline: PipelineLike = DEFAULT,
    executor: Executor | None = None,
    threads: int = 1,
    images: bool = True,
    valid: bool = False,
    report: bool = False,
    **options: Any,
) -> Batch:
    """Align many pairs of files. Called again with the same folder, it does only what is missing or changed.

    Args:
        pairs: A CSV table's path, or the pairs, each a `Pair` or (reference, moving).
        folder: Where the aligned images, transforms, records, summary and index go.
        pipeline: A preset's name, a spec file's path, or a `Pipeline` or `Cascade`.
        executor: Any `concurrent.futures` executor, which is left open. By default it is a thread for
            each core, which needs no set-up; the processes of `Workers()` are quicker.
        threads: How many threads each worker may use.
        images: Whether to write aligned images, and not only transforms.
        valid: Whether to write images that are nonzero where the aligned ones have data.
        report: Whether to write a report for every pair, and not only for those that are not trusted.
        **options: Those of `regkit register`, with underscores for hyphens, such as `model` and `channel`.

    Returns:
        A record for each pair. One that cannot be read or aligned is a record, not an exception.

    Raises:
        RegkitError: The pairs, an option or the folder cannot be used, or all workers were lost.
    """
    if checked(threads, int, "threads") < 1:
        raise mistake("threads", f"expected 1 or more, not {threads}")
    job = Job(**attrs.asdict(structure(Settings, options), recurse=False))
    job = with_folders(job, Path(folder), images=images, valid=valid, report=report)
    sources = [Path(source) for source in (pairs, pipeline) if isinstance(source, str | os.PathLike)]
    listed = read_pairs(pairs) if isinstance(pairs, str | os.PathLike) else list(map(_as_pair, pairs))
    method = load_pipeline(pipeline)
    with ThreadPoolExecutor(room_for(threads)) if executor is None else nullcontext(executor) as workers:
        return run_batch(
            listed, Path(folder), pipeline=method, job=job, executor=workers, threads=threads, sources=sources
        )


def _as_pair(pair: object) -> Pair:
    if isinstance(pair, Pair):
        return pair
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"pairs: each is a Pair or (reference, moving), not {type(pair).__name__}")
    return Pair(*pair)
