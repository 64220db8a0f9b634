"""How CPU time and peak memory grow from a usual job to one that is ten times as large."""

import itertools
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import regkit
from benchmarks.features.jobs import Job
from benchmarks.timing import usage

TIMED = """
import time, warnings
from regkit import RegkitWarning, {names}
warnings.simplefilter("ignore", RegkitWarning)
{before}
began = time.process_time()
result = {call}
print(time.process_time() - began)
raise SystemExit(result is not None and not getattr(result, "ok", True))
"""


def measure(jobs: Sequence[Job]) -> None:
    print("\n| job | usual size | Python: CPU s | peak MB | command: CPU s | peak MB |")
    print("|---|---|--:|--:|--:|--:|")
    for inputs, sharing in itertools.groupby(jobs, lambda job: job.inputs):
        with tempfile.TemporaryDirectory() as scratch:
            folders = {times: Path(scratch, str(times)) for times in (1, 10)}
            for times, folder in folders.items():
                folder.mkdir()
                inputs.write(folder, times)
            for job in sharing:
                cells = zip(*(_figures(job, folder) for folder in folders.values()), strict=True)
                print(
                    f"| {job.name}", inputs.size, *map(" → ".join, cells), sep=" | ", end=" |\n", flush=True
                )


def _figures(job: Job, folder: Path) -> list[str]:
    """A result that is not `ok` is marked with an asterisk."""
    names = ", ".join(name for name in regkit.__all__ if f"{name}(" in job.before + job.call)
    figures, code = [], TIMED.format(names=names, before=job.before, call=job.call)
    for arguments in (["-c", code], ["-m", "regkit", *job.command.split()]):
        (folder / "out").mkdir()
        status, seconds, peak, said = usage(folder, *arguments)
        shutil.rmtree(folder / "out")
        if status not in (0, 1) or (arguments[0] == "-c" and not said):
            raise SystemExit(f"{job.name} failed")
        seconds = float(said[-1]) if arguments[0] == "-c" else seconds
        figures += [f"{seconds:.{2 if seconds < 1 else 1}f}" + "*" * status, f"{peak:,.0f}"]
    return figures
