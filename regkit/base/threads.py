"""Sharing work among threads, and limiting them. `cv2.setNumThreads` governs all of regkit's."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import ParamSpec, TypeVar

import cv2

from regkit.base.progress import listening

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_MOST = 8  # threads; past this they only wait for the interpreter's lock


def room_for(threads: int = 1) -> int:
    """How many workers with this many threads each fill the cores that this process may use."""
    return max(cv2.getNumThreads() // threads, 1)


@contextmanager
def limited(threads: int, *, blas_only: bool = False) -> Iterator[None]:
    """Hold BLAS, and unless `blas_only` OpenCV and regkit too, to so many threads in this block.

    Some libraries keep one limit for the process, which only the thread that set it can lift, and others one
    for each thread. So whoever hands work to other threads enters this first, and those enter it again.
    """
    from threadpoolctl import threadpool_limits

    before = cv2.getNumThreads()
    changes = not blas_only and before != threads
    with threadpool_limits(threads, "blas" if blas_only else None):
        try:
            if changes:
                cv2.setNumThreads(threads)
            yield
        finally:
            if changes:
                cv2.setNumThreads(before)


def delegated(work: Callable[P, R]) -> Callable[P, R]:
    """`work`, for other threads. Its notices and wording are this thread's, and it reports no progress."""
    with listening(lambda *_: None):
        context = copy_context()
    return lambda *args, **kwargs: context.copy().run(work, *args, **kwargs)


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`, for work that spends its time in numpy or OpenCV."""
    threads = min(room_for(), len(items), _MOST)
    if threads < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(delegated(work), items)
    finally:
        pool.shutdown(cancel_futures=True)
