"""Where a batch runs: on this machine's processes, or on a dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.process import BaseProcess
from typing import ParamSpec, Self, TypeVar

from regkit.base.errors import InputError, RegkitError, SpecError
from regkit.base.threads import limited, room_for
from regkit.files.faults import require

P = ParamSpec("P")
T = TypeVar("T")

ATTEMPTS = 2  # A worker may be killed through no fault of its call, but a call that kills one kills the next.


class Workers(Executor):
    """Processes on this machine, of which any may die without harm to the others.

    A `ProcessPoolExecutor` fails all of its calls when one process dies. So here each process has a pool
    to itself, which is replaced when it breaks. As with any new process, a script that uses this must keep
    its work under `if __name__ == "__main__":`.

    Args:
        count: How many processes at most. By default, one for each core. Each starts when it is needed.
    """

    def __init__(self, count: int | None = None) -> None:
        self._tenders = ThreadPoolExecutor(room_for() if count is None else count)
        self._pools: dict[int, ProcessPoolExecutor] = {}
        self._forks: ProcessPoolExecutor | None = None
        self._burying = threading.Lock()

    @classmethod
    def forked(cls, count: int) -> Self:
        """The same, but where that is safe they start now, as copies of this process with nothing to import.

        A copy inherits locks, so this is for a command that holds none yet. Once a copy has died, new
        processes take over from all of them.
        """
        workers = cls(count)
        if sys.platform == "linux" and threading.active_count() == 1:
            workers._forks = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _settle)
            with limited(1):  # which ends OpenCV's threads
                workers._forks.submit(int)
        return workers

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._tenders.submit(self._call, lambda pool: pool.submit(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._tenders.shutdown(wait, cancel_futures=cancel_futures)
        for pool in filter(None, [self._forks, *self._pools.values()]):
            pool.shutdown(wait)

    def _call(self, submit: Callable[[Executor], Future[T]]) -> T:
        if self._forks:
            with suppress(BrokenProcessPool):
                return submit(self._forks).result()
            with self._burying:  # The other copies must be gone before their calls are made again.
                self._forks.shutdown()
        tender = threading.get_ident()
        for _ in range(ATTEMPTS):
            if tender not in self._pools:
                # By now a forked process would inherit OpenCV's threads' locks, and the batch's own.
                self._pools[tender] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle)
            with suppress(BrokenProcessPool):
                return submit(self._pools[tender]).result()
            self._pools.pop(tender).shutdown()
        raise RegkitError(
            "its worker died at every try: it may be short of memory, so try fewer jobs, "
            "or a damaged file may crash its decoder"
        )


def _settle() -> None:
    """End with the parent, so that no orphan writes beside a resumed run. Ctrl-C is the parent's to take."""

    def follow(parent: BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, args=[multiprocessing.parent_process()], daemon=True).start()


def check_workers(jobs: int | None, threads: int, scheduler: str | None) -> None:
    """Refuse a command's flags for its workers, if they make no sense."""
    for name, count in (("jobs", jobs), ("threads", threads)):
        if count is not None and count < 1:
            raise SpecError(f"--{name}: expected 1 or more, not {count}")
    if jobs is not None and scheduler is not None:
        raise SpecError("--jobs has no effect with --scheduler, whose workers are started apart")


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """The workers of the dask scheduler at `address`."""
    require("distributed", "running on a cluster")
    from distributed import Client

    if not address.strip():  # dask would start a cluster of its own
        raise InputError("scheduler: the address is empty")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: {address} cannot be reached: {error}") from error
    with client:
        # A task writes files, so one that looks like an earlier one must still run.
        yield client.get_executor(pure=False)
