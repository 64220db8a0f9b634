"""Carrying out a job, and telling how it went."""

import json
from pathlib import Path

from regkit.base.wording import option
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED, summary
from regkit.files.atomic import drafting
from regkit.job.aligning import carry_out
from regkit.job.options import Job
from regkit.prepared import Prepared


def align(prepared: Prepared, reference: Path, moving: Path, job: Job, *, as_json: bool) -> int:
    """Align one file, write what `job` asks for, print the result, and return the exit status."""
    stale = [path for path in job.outputs().values() if path.exists()]
    with drafting(*job.outputs().values(), overwrite=job.overwrite) as drafts:
        result, written = carry_out(prepared, reference, moving, job, drafts)
    if as_json:
        files = {"moving": str(moving), "written": {name: str(path) for name, path in written.items()}}
        print(json.dumps({**result.to_dict(), **files}, allow_nan=False))
    else:
        print(summary(result), *(f"  wrote {path}" for path in written.values()), sep="\n")
        if job.output and "output" not in written:
            print(f"  did not write {job.output}; {option('force', True)} writes it")
        for path in (path for path in stale if path not in written.values()):
            print(f"  removed the earlier {path}")
    return ALIGNED if result.ok else NOT_TRUSTED
