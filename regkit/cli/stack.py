"""`regkit stack`: the frames of a time-lapse or a volume."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from regkit.base.errors import SpecError
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED
from regkit.files.atomic import check_outputs, drafting
from regkit.files.formats import check_ending
from regkit.files.sidecars import beside
from regkit.job.flags import CHANNEL, FILL, OUTPUTS, READING, SEARCH, WARPING
from regkit.job.options import Search
from regkit.job.patterns import DRIFT_PLOT
from regkit.report.charts import check_name
from regkit.spec.reading import DEFAULT, is_path
from regkit.stack import StackResult, apply_table
from regkit.stack.api import align_stack
from regkit.stack.folder import files_in, is_folder
from regkit.stack.plot import drift_chart, save_plot
from regkit.stack.sources import open_stack
from regkit.stack.writing import rehearse
from regkit.warping import Interpolation

DEFAULTS = Search()
FLAGGED_SHOWN = 5  # The table has the rest.


def stack(
    movie: Path,
    /,
    *more: Path,
    output: Annotated[Path | None, OUTPUTS, Parameter(alias="-o")] = None,
    table: Annotated[Path | None, OUTPUTS] = None,
    plot: Annotated[Path | None, OUTPUTS] = None,
    overwrite: Annotated[bool, OUTPUTS] = False,
    transforms: Annotated[Path | None, SEARCH, Parameter(metavar="TABLE")] = None,
    reference: Annotated[str, SEARCH, Parameter(metavar="WHICH", allow_leading_hyphen=True)] = "auto",
    search: Search = DEFAULTS,
    mask: Annotated[Path | None, SEARCH] = None,
    pipeline: Annotated[str | None, SEARCH] = None,
    fallback: Annotated[str, SEARCH] = DEFAULT,
    channel: Annotated[int | str | None, READING, CHANNEL] = None,
    axis: Annotated[str | None, READING, Parameter(metavar="LETTER")] = None,
    flatten: Annotated[bool, READING] = False,
    crop: Annotated[bool, WARPING] = False,
    interpolation: Annotated[Interpolation | None, WARPING] = None,
    labels: Annotated[bool, WARPING] = False,
    fill: Annotated[float | tuple[float, ...] | None, WARPING, FILL] = None,
) -> int:
    """Align the frames of a time-lapse or a volume.

    Args:
        movie: A file that holds the frames, or a folder or a pattern with a file for each.
        more: Further files, each with one frame or the next of many. They are taken in the order given.
        output: The aligned stack, or a folder for frames that are a file each.
        table: A CSV of each frame's verdict and transform. By default it goes beside the output.
        plot: The mean before and after, and the drift, as .png, .pdf or .svg. It goes beside the output.
        overwrite: Replace outputs that exist. An input is never replaced.
        transforms: Search for nothing, and move the frames by the table that another stack was given.
        reference: What each frame is compared with: auto, first, template, previous, or a frame's number.
        search.model: The answers' family. By default it is the pipeline's: rigid.
        mask: An image that is nonzero where every frame is to be used.
        search.limits: Ranges about the neighbour's answer, as in angle=2,shift=20.
        pipeline: The preset or spec file that refines a neighbour's answer. By default, motion or drift.
        fallback: The one that searches widely for a frame in doubt, or none.
        channel: Fit on this channel: its number from 0, or its name. All channels are warped.
        axis: The axis that holds the frames, such as Z: by default T, or else the first. With "file", each
            file is one frame.
        flatten: Fit a z-stack by the mean of its planes, and leave its drift along Z.
        search.channel_axis: Whether a .npy file's channels come first (0) or last (-1).
        crop: Keep only the largest rectangle that all trusted frames cover.
        interpolation: By default linear, or nearest for labels.
        labels: The values are labels, which must not be mixed.
        fill: The value where there is no data, or one for each channel.
    """
    frames = [movie, *more] if more else movie
    drawing: dict[str, Any] = {"interpolation": interpolation, "labels": labels, "fill": fill}
    if transforms:
        searching = {"table": table, "plot": plot, "mask": mask, "channel": channel}
        idle = [name for name, value in searching.items() if value is not None]
        idle += search.changed("model", "limits", "seed", "tolerance")
        usual = {
            "reference": (reference, "auto"),
            "pipeline": (pipeline, None),
            "fallback": (fallback, DEFAULT),
            "flatten": (flatten, False),
        }
        if idle := idle + [name for name, (value, default) in usual.items() if value != default]:
            raise SpecError(
                f"--{idle[0]} has no effect with --transforms, which leaves nothing to search for"
            )
        if output is None:
            raise SpecError("--transforms needs an output (-o)")
        reading = {"axis": axis, "channel_axis": search.channel_axis}
        return _apply(transforms, frames, output, overwrite=overwrite, crop=crop, **reading, **drawing)
    if crop and not output:
        raise SpecError("--crop bears on the aligned stack, so it needs an output (-o)")
    if output:
        table, plot = table or beside(output, ".csv"), plot or beside(output, DRIFT_PLOT)
    elif idle := [name for name, value in drawing.items() if value is not None and value is not False]:
        raise SpecError(f"{idle[0]} bears on the aligned stack, so it needs an output (-o)")
    check_ending(table, ".csv")
    with open_stack(frames, axis=axis, channel_axis=search.channel_axis) as source:
        inputs = [*source.files, mask, *filter(is_path, (pipeline or DEFAULT, fallback))]
        if output:
            rehearse(output, source, **drawing)
        folder, single = (output, None) if output and is_folder(output) else (None, output)
        if folder:
            files_in(folder, source, inputs=inputs, overwrite=overwrite)
        check_outputs([single, table, plot], inputs=inputs, overwrite=overwrite)
    if plot:
        check_name(plot)
    which: Any = int(reference) if reference.removeprefix("-").isdecimal() else reference
    results = align_stack(
        frames,
        search.options,
        reference=which,
        channel=channel,
        mask=mask,
        pipeline=pipeline,
        fallback=fallback,
        axis=axis,
        flatten=flatten,
    )
    print(*_summary(results), sep="\n", flush=True)
    with drafting(single, table, plot, overwrite=overwrite) as drafts:
        if single:
            results.write(frames, drafts[single], crop=crop, **drawing)
        if table:
            results.write_table(drafts[table])
        if plot:
            save_plot(drift_chart(results, results.means), drafts[plot])
        if folder:
            results.write(frames, folder, crop=crop, overwrite=overwrite, **drawing)
    for path in filter(None, (output, table, plot)):
        print(f"  wrote {path}")
    return ALIGNED if results.ok else NOT_TRUSTED


def _apply(table: Path, frames: Path | list[Path], output: Path, **options: Any) -> int:
    flagged = apply_table(table, frames, output, **options)
    if flagged:
        shown = ", ".join(map(str, flagged[:FLAGGED_SHOWN])) + ", ..." * (len(flagged) > FLAGGED_SHOWN)
        print(f"{table} flags {len(flagged):,} of the frames: {shown}")
    print(f"  wrote {output}")
    return NOT_TRUSTED if flagged else ALIGNED


def _summary(results: StackResult) -> list[str]:
    flagged = results.flagged
    aligned = f"{len(results) - len(flagged):,} aligned to frame {results.anchor}"
    return [
        f"{len(results):,} frame{'s' * (len(results) > 1)}: {aligned}"
        + (f", {len(flagged):,} flagged" if flagged else ""),
        *(f"  frame {n}: {results[n].status}: {results[n].reason}" for n in flagged[:FLAGGED_SHOWN]),
    ]
