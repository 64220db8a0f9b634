"""Timing calls and whole processes."""

import compileall
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import regkit

Clock: TypeAlias = Callable[[], float]

# As pip does on installing. Under PYTHONDONTWRITEBYTECODE, each timed process would compile a checkout again.
compileall.compile_dir(Path(regkit.__file__).parent, quiet=1)

# A process's peak starts from its parent's, so a small one does the starting.
_PROBE = """
import os, sys
_, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv[1:]]), 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Usage(NamedTuple):
    """A process's exit status, CPU seconds with its children's, resident peak in MB, and lines of output."""

    status: int
    seconds: float
    peak: float
    said: list[str]


def usage(folder: Path, *arguments: str) -> Usage:
    """Run Python in a folder, on Linux."""
    command = [sys.executable, "-c", _PROBE, *arguments]
    *said, last = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    status, seconds, peak = last.split()
    return Usage(int(status), float(seconds), float(peak), said)


def cpu_time() -> float:
    """That of this process and of its finished children. Other work on the machine changes it little."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(
    *calls: Callable[[], object], seconds: float = 1.0, most: int = 21, clock: Clock = time.perf_counter
) -> list[float]:
    """Each call's median time. They take turns, so that a noisy machine slows them alike."""
    rounds: list[list[float]] = []
    while not rounds or (len(rounds) <= most and sum(map(sum, rounds)) < seconds):
        rounds.append([_once(call, clock) for call in calls])
    # The first round pays for imports and caches, and counts only if it was too long to repeat.
    return [statistics.median(times) for times in zip(*(rounds[1:] or rounds), strict=True)]


def _once(call: Callable[[], object], clock: Clock) -> float:
    began = clock()
    call()
    return clock() - began


def python(*arguments: object) -> Callable[[], object]:
    """A call that runs a fresh Python process, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
