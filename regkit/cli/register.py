"""`regkit register`: one pair of files."""

from pathlib import Path
from typing import Annotated

from regkit.cli.aligning import align
from regkit.files.atomic import check_outputs
from regkit.job.aligning import prepare
from regkit.job.fitness import check_channel_axis
from regkit.job.flags import OUTPUTS, SEARCH
from regkit.job.options import Job
from regkit.pipeline import load_pipeline
from regkit.spec.reading import DEFAULT, is_path

DEFAULTS = Job()


def register(
    reference: Path,
    moving: Path,
    /,
    *,
    job: Job = DEFAULTS,
    pipeline: Annotated[str, SEARCH] = DEFAULT,
    json: Annotated[bool, OUTPUTS] = False,
) -> int:
    """Align one image or volume to another.

    Args:
        reference: The image that stays where it is: a file, or a folder of DICOM slices.
        moving: The image that is aligned to it.
        pipeline: A preset's name, or a spec file.
        json: Print the result as one JSON object.
    """
    job.check()
    check_channel_axis(job.channel_axis, [reference, moving])
    inputs = [reference, moving, *job.inputs(), pipeline if is_path(pipeline) else None]
    check_outputs(job.outputs().values(), inputs=inputs, overwrite=job.overwrite)
    return align(prepare(load_pipeline(pipeline), reference, job), reference, moving, job, as_json=json)
