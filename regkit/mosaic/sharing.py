"""Sharing work on tiles among this process's threads, or an executor's workers."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Protocol, TypeVar

import attrs

from regkit.base.errors import RegkitError
from regkit.base.notices import collecting
from regkit.base.progress import listening, track
from regkit.base.threads import in_parallel, limited
from regkit.base.wording import Interface, interface, speaking
from regkit.images.image import Image
from regkit.mosaic.sources import Source

R_co = TypeVar("R_co", covariant=True)

_TASKS = 64  # that a step is cut into, if it has the jobs: more fill a cluster, and each reads tiles anew
_JOBS = 4, 64  # in a task, least and most
_HELD = 4  # tiles that a task keeps


class Job(Protocol[R_co]):
    """A piece of work that can be sent to another process."""

    @property
    def tiles(self) -> tuple[int, ...]:
        """Those that it is called with."""

    def __call__(self, *images: Image) -> R_co: ...


@attrs.frozen
class Crew:
    """The tiles, and who works on them. With no executor, that is this process's threads."""

    sources: Sequence[Source]
    executor: Executor | None = None

    def run(self, label: str, jobs: Sequence[Job[R_co]]) -> list[R_co]:
        """What each job gives, in order. Jobs that share tiles should be near each other."""
        size = min(max(len(jobs) // _TASKS, _JOBS[0]), _JOBS[1])
        parts = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        sources = [source.anchored() for source in self.sources] if self.executor and jobs else self.sources
        tasks = [(part, {at: sources[at] for job in part for at in job.tiles}) for part in parts]
        work = partial(_carry_out, interface(), self.executor is not None)
        with ExitStack() as held:
            if self.executor is None:
                done: Iterator[list[R_co]] = in_parallel(work, tasks)
            else:
                held.enter_context(limited(1))
                done = self.executor.map(work, tasks)
            results = (result for part in done for result in part)
            try:
                return [next(results) for _ in track(label, jobs)]
            except (BrokenExecutor, CancelledError) as error:
                raise RegkitError(f"the workers were lost while they were at the {label}") from error


def _carry_out(
    wording: Interface, alone: bool, task: tuple[Sequence[Job[R_co]], Mapping[int, Source]]
) -> list[R_co]:
    """Do some jobs. The first tile has given the notices that reading all the others would."""
    jobs, sources = task
    read = lru_cache(_HELD)(lambda at: sources[at].read())
    with ExitStack() as held, speaking(wording), listening(lambda *_: None), collecting():
        if alone:
            held.enter_context(limited(1))
        return [job(*map(read, job.tiles)) for job in jobs]
