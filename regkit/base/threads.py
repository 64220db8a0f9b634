"""Sharing work among threads. `cv2.setNumThreads` governs these too, and so limits all of regkit."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")

_MOST = 8  # threads; past this they only wait for the interpreter's lock


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`, for work that spends its time in numpy or OpenCV."""
    threads = min(cv2.getNumThreads(), len(items), _MOST)
    if threads < 2:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
