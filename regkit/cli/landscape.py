"""`regkit landscape`: a measure's score over one or two parameters."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from regkit import inspection
from regkit.files.atomic import check_outputs
from regkit.job.flags import AS_LIMITS, WHOLE
from regkit.report.charts import check_name
from regkit.report.figures import save_figure
from regkit.spec.reading import DEFAULT, is_path


def landscape(
    reference: Path,
    moving: Path,
    /,
    *,
    over: Annotated[dict[str, Any], AS_LIMITS],
    output: Annotated[Path, Parameter(alias="-o")],
    pipeline: str = DEFAULT,
    stage: str | None = None,
    initial: Path | None = None,
    steps: Annotated[int | None, WHOLE] = None,
    overwrite: bool = False,
) -> None:
    """Plot a measure's score over one or two parameters.

    Args:
        reference: The image or volume that stays where it is.
        moving: The one that is moved over it.
        over: Ranges, as in angle=30,shift_x=-5:40. Equal ends hold a parameter at a value. A volume has
            angle_x, angle_y and angle_z, and shifts in millimetres.
        output: The plot: a .png, .pdf or .svg file.
        pipeline: A preset's name, or a spec file.
        stage: The name of the stage whose decomposition and measure are used. By default, the first.
        initial: A saved transform that the ranges count from, if not centres aligned.
        steps: Values of each parameter. By default, 101 of one or 41 of two.
        overwrite: Replace the output if it exists. An input is never replaced.
    """
    check_name(output)
    inputs = [reference, moving, initial, pipeline if is_path(pipeline) else None]
    check_outputs([output], inputs=inputs, overwrite=overwrite)
    sweep = inspection.landscape(
        reference, moving, over, pipeline=pipeline, stage=stage, initial=initial, steps=steps
    )
    save_figure(sweep.figure(), output, overwrite=overwrite)
    print(f"{sweep}\n  wrote {output}")
