"""Timing calls and whole processes."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable


def race(*calls: Callable[[], object], seconds: float = 1.0, most: int = 21) -> list[float]:
    """Each call's median time. They take turns, so that a noisy machine slows them alike."""
    rounds: list[list[float]] = []
    while not rounds or (len(rounds) <= most and sum(map(sum, rounds)) < seconds):
        rounds.append([_once(call) for call in calls])
    # The first round pays for imports and caches, and counts only if it was too long to repeat.
    return [statistics.median(times) for times in zip(*(rounds[1:] or rounds), strict=True)]


def _once(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def python(*arguments: object) -> Callable[[], object]:
    """A call that runs a fresh Python process, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
