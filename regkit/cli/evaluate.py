"""`regkit evaluate`: compare pipelines on your own images."""

from pathlib import Path
from typing import Annotated, Any

from regkit import evaluation
from regkit.base.errors import InputError
from regkit.files.atomic import check_outputs, drafting
from regkit.files.points import TABLE_SUFFIXES
from regkit.job.flags import AS_LIMITS, LEVELS, WHOLE
from regkit.report.charts import check_name
from regkit.report.figures import save_figure
from regkit.spec.reading import DEFAULT, is_path


def evaluate(
    *sources: Path,
    pipeline: tuple[str, ...] = (DEFAULT,),
    distortion: Annotated[dict[str, Any] | None, AS_LIMITS] = None,
    noise: Annotated[float | tuple[float, ...], LEVELS] = 0.0,
    trials: Annotated[int, WHOLE] = 10,
    within: float | None = None,
    model: str | None = None,
    limits: Annotated[dict[str, Any] | None, AS_LIMITS] = None,
    seed: Annotated[int, WHOLE] = 0,
    plot: Path | None = None,
    rows: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Compare pipelines on your own images, under known distortions and noise.

    Args:
        sources: Images, volumes, or CSV tables with the columns reference, moving and, optionally, landmarks.
        pipeline: A preset's name, or a spec file. Give it once for each.
        distortion: Ranges of the transform to be found, as in angle=10,scale=0.9:1.1,shift=20. By default,
            30 degrees, 0.8 to 1.25, and a tenth of the image. A volume keeps its scale.
            angle=0 distorts nothing.
        noise: Levels, as shares of each image's standard deviation: 0,0.5,1.
        trials: Distortions drawn for each image or pair.
        within: The inaccuracy, in pixels or for volumes in mm, up to which an attempt counts as solved.
            By default 1, or the longest side of a voxel if that is less.
        model: The answer's family, for every pipeline.
        limits: Ranges for every pipeline's search.
        seed: Decides the distortions and the noise.
        plot: Also write a plot: a .png, .pdf or .svg file.
        rows: Also write every attempt to this .csv file.
        overwrite: Replace outputs that exist. An input is never replaced.
    """
    if not sources:
        raise InputError("name one or more images, or a CSV table of pairs")
    if plot:
        check_name(plot)
    if rows and rows.suffix.lower() != ".csv":
        raise InputError(f"{rows}: the rows are a table, so end its name with .csv")
    samples, inputs = [], [*sources, *(Path(name) for name in pipeline if is_path(name))]
    for source in sources:
        is_table = source.suffix.lower() in TABLE_SUFFIXES
        listed, named = evaluation.read_samples(source) if is_table else ([evaluation.Sample(source)], [])
        samples += listed
        inputs += named
    check_outputs([plot, rows], inputs=inputs, overwrite=overwrite)
    found = evaluation.evaluate(
        samples,
        pipeline,
        distortion=distortion,
        noise=noise if isinstance(noise, tuple) else [noise],
        trials=trials,
        within=within,
        model=model,
        limits=limits,
        seed=seed,
    )
    print(found.table())
    with drafting(rows, plot, overwrite=overwrite) as drafts:
        if rows:
            found.save(drafts[rows])
        if plot:
            save_figure(found.figure(), drafts[plot])
