"""Handing tasks to an executor, and taking their records as they finish."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from concurrent.futures.process import BrokenProcessPool
from queue import SimpleQueue

from regkit.base.errors import RegkitError
from regkit.base.threads import limited, room_for
from regkit.batch.plan import Task
from regkit.batch.records import Record
from regkit.batch.work import align_pair, failure
from regkit.batch.workers import Workers

IN_FLIGHT = 4096  # Tasks handed out at once: enough for a large cluster, and a bound on its scheduler's load.


def dispatch(tasks: Iterable[Task], executor: Executor, threads: int) -> Generator[Record, None, None]:
    """The tasks' records, in the order that they finish. Closing this cancels those that have not begun."""
    waiting = deque(sorted(tasks, key=lambda task: str(task.reference)))
    try:
        try:
            with limited(threads):
                yield from _drain(waiting, executor, threads)
        except BrokenProcessPool:
            # One death ruins a standard pool for good, so the rest go to processes that can bear one.
            with Workers(room_for(threads)) as rescuers:
                yield from _drain(waiting, rescuers, threads)
    except (BrokenExecutor, CancelledError) as error:
        raise RegkitError(
            f"the workers were lost with {len(waiting)} pairs to go; run the batch again to resume"
        ) from error


def _drain(waiting: deque[Task], executor: Executor, threads: int) -> Iterator[Record]:
    """If the executor breaks, the tasks that it did not finish are back in `waiting`."""
    running: dict[Future[Record], Task] = {}
    finished: SimpleQueue[Future[Record]] = SimpleQueue()
    try:
        while waiting or running:
            if waiting and len(running) < IN_FLIGHT and finished.empty():
                future = _submit(executor, waiting[0], threads)
                running[future] = waiting.popleft()
                future.add_done_callback(finished.put)
                continue
            future = finished.get()
            error = future.exception()
            if isinstance(error, BrokenExecutor):
                raise error
            task = running.pop(future)
            yield future.result() if error is None else failure(task, error)
    finally:
        waiting.extendleft(reversed(running.values()))
        for future in reversed(running):
            future.cancel()


def _submit(executor: Executor, task: Task, threads: int) -> Future[Record]:
    try:
        return executor.submit(align_pair, task, threads)
    except BrokenExecutor:
        raise
    except Exception as error:  # Each kind of executor has its own way to say that it has shut down.
        raise BrokenExecutor from error
