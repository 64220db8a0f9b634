"""`regkit mosaic`: stitching tiles."""

import re
from collections import Counter
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from regkit.base.errors import SpecError
from regkit.base.notices import notice
from regkit.base.threads import room_for
from regkit.batch.workers import Workers, check_workers, cluster
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED
from regkit.files.atomic import check_outputs, drafting
from regkit.files.formats import check_ending
from regkit.files.sidecars import beside
from regkit.files.write import check_format
from regkit.job.flags import CHANNEL, FILL, OUTPUTS, READING, RUNNING, SEARCH, WARPING, WHOLE
from regkit.job.patterns import SEAM_MAP
from regkit.mosaic import Mosaic, TileGrid, register_mosaic
from regkit.mosaic.api import PIPELINE
from regkit.mosaic.sources import files_of, sources_of
from regkit.report.charts import check_name
from regkit.warping import Interpolation
from regkit.warping.values import fill_for, method_for

PLACING = Parameter(group=Group("Positions", sort_key=0.5))
FLAGGED_SHOWN = 5  # The table has the rest.
MANY = 200  # Tiles. Fewer are done before worker processes would have started.


def mosaic(
    tiles: Path,
    /,
    *more: Path,
    output: Annotated[Path | None, OUTPUTS, Parameter(alias="-o")] = None,
    table: Annotated[Path | None, OUTPUTS] = None,
    plot: Annotated[Path | None, OUTPUTS] = None,
    tile_configuration: Annotated[Path | None, OUTPUTS] = None,
    overwrite: Annotated[bool, OUTPUTS] = False,
    positions: Annotated[Path | None, PLACING] = None,
    grid: Annotated[str | None, PLACING, Parameter(metavar="ROWSxCOLUMNS")] = None,
    overlap: Annotated[str | None, PLACING, Parameter(metavar="SHARE")] = None,
    snake: Annotated[bool, PLACING] = False,
    by_columns: Annotated[bool, PLACING] = False,
    model: Annotated[str | None, SEARCH, Parameter(metavar="NAME")] = None,
    max_shift: Annotated[float | None, SEARCH] = None,
    tolerance: Annotated[float | None, SEARCH] = None,
    pipeline: Annotated[str, SEARCH] = PIPELINE,
    channel: Annotated[int | str | None, READING, CHANNEL] = None,
    channel_axis: Annotated[int | None, READING, WHOLE] = None,
    blend: Annotated[bool, WARPING, Parameter(negative="--no-blend")] = True,
    shading: Annotated[bool, WARPING] = False,
    interpolation: Annotated[Interpolation | None, WARPING] = None,
    labels: Annotated[bool, WARPING] = False,
    fill: Annotated[float | tuple[float, ...] | None, WARPING, FILL] = None,
    jobs: Annotated[int | None, RUNNING, WHOLE, Parameter(alias="-j")] = None,
    scheduler: Annotated[str | None, RUNNING, Parameter(metavar="ADDRESS")] = None,
) -> int:
    """Stitch overlapping tiles into a mosaic, and say which were really placed.

    Args:
        tiles: A folder or a pattern; one file that holds them all; or a TileConfiguration.txt or CSV table
            that lists their files and positions.
        more: Further files, each a tile. They are taken in the order given.
        output: The mosaic, such as slide.ome.tif or slide.ome.zarr, which both have a pyramid.
        table: A CSV of each tile's position and verdict. By default it goes beside the output.
        plot: A map of the seams, as .png, .pdf or .svg. If a tile is flagged, one goes beside the output.
        tile_configuration: The positions for Fiji. By default it goes beside the output, as
            NAME.TileConfiguration.registered.txt.
        overwrite: Replace outputs that exist. An input is never replaced.
        positions: A TileConfiguration.txt, or a CSV table with the columns x and y, in pixels. With neither
            this nor a grid, OME stage positions are used, or else the neighbours are searched for.
        grid: The tiles were taken in rows and columns from the top left, as in 4x6.
        overlap: The share of a tile that its neighbour in the grid covers, as in 0.15 or 15%, or 10%,15% for
            x and y. The default is 10%.
        snake: Every other row of the grid was taken backwards.
        by_columns: The tiles run down each column of the grid.
        model: translation, rigid, similarity or affine. By default it is translation if there are positions,
            and otherwise the stiffest that fits.
        max_shift: How many pixels a tile may be from where its neighbour's position puts it.
        tolerance: The error, in pixels, past which a tile is not trusted. By default 2, or 0.2% of a
            large tile.
        pipeline: The preset or spec file that registers each pair.
        channel: Match on this channel: its number from 0, or its name. All channels are written.
        channel_axis: The axis of a .npy, HDF5 or Zarr tile that holds channels.
        blend: Fade from one tile to the next, as is done by default.
        shading: Divide each channel by the shading that its tiles share.
        interpolation: By default linear, or nearest for labels.
        labels: The values are labels, which must not be mixed.
        fill: The value where there is no tile, or one for each channel.
        jobs: How many worker processes. By default, enough to fill the cores.
        scheduler: Run on the workers of this dask scheduler, which must see the files at the same paths.
    """
    check_workers(jobs, 1, scheduler)
    given, places = [tiles, *more] if more else tiles, _grid(grid, overlap, snake, by_columns)
    if places and positions:
        raise SpecError("--grid and --positions both say where the tiles are; give one")
    drawing: dict[str, Any] = {
        "shading": shading,
        "interpolation": interpolation,
        "labels": labels,
        "fill": fill,
    }
    idle = [name for name, value in drawing.items() if value is not None and value is not False]
    sources, asked = sources_of(given, channel_axis), tile_configuration is not None
    plot_wanted = plot is not None
    if output:
        sample = sources[0].read(header=True)
        check_format(output, sample, labels=method_for(sample, interpolation, labels, still=True)[1])
        fill_for(sample, fill)
        table, plot = table or beside(output, ".csv"), plot or beside(output, SEAM_MAP)
        tile_configuration = tile_configuration or beside(output, ".TileConfiguration.registered.txt")
    elif idle := idle + ["no-blend"] * (not blend):
        raise SpecError(f"--{idle[0]} bears on the mosaic's image, so it needs an output (-o)")
    check_ending(table, ".csv")
    check_ending(tile_configuration, ".txt")
    if asked and model not in (None, "translation"):
        raise SpecError(f"--tile-configuration holds only shifts, so it cannot go with --model {model}")
    outputs = output, table, plot, tile_configuration
    inputs = [tiles, positions, Path(pipeline), *files_of(sources)]
    check_outputs(outputs, inputs=[path for path in inputs if path and path.is_file()], overwrite=overwrite)
    if plot:
        check_name(plot)
    with _workers(jobs, scheduler, len(sources)) as executor:
        found = register_mosaic(
            given,
            places or positions,
            model=model,
            channel=channel,
            channel_axis=channel_axis,
            max_shift=max_shift,
            tolerance=tolerance,
            pipeline=pipeline,
            executor=executor,
        )
    print(*_summary(found), sep="\n", flush=True)
    check_outputs(outputs, inputs=found.inputs, overwrite=overwrite)
    with drafting(*outputs, overwrite=overwrite) as drafts:
        if table:
            found.write_table(drafts[table], folder=table.parent)
        if tile_configuration and found.model == "translation":
            found.write_tile_configuration(drafts[tile_configuration], folder=tile_configuration.parent)
        elif asked:
            notice(
                f"{tile_configuration} is not written: it holds only shifts, and the tiles are {found.model}"
            )
        if plot and (plot_wanted or not found.ok):
            from regkit.report.figures import save_figure

            save_figure(found.figure(), drafts[plot])
        if output:
            found.write(drafts[output], blend=blend, **drawing)
    for path in outputs:
        if path and path.exists():
            print(f"  wrote {path}")
    return ALIGNED if found.ok else NOT_TRUSTED


def _grid(grid: str | None, overlap: str | None, snake: bool, by_columns: bool) -> TileGrid | None:
    if grid is None:
        if idle := [
            name for name, on in {"overlap": overlap, "snake": snake, "by-columns": by_columns}.items() if on
        ]:
            raise SpecError(f"--{idle[0]} describes a grid, so it needs --grid")
        return None
    if not (
        counts := re.fullmatch(r"\s*(\d{1,9})\s*[x\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", grid.lower())
    ):
        raise SpecError(f"--grid: write the rows and the columns as in 4x6, not {grid!r}")
    try:
        parts = [part.strip() for part in (overlap or "10%").split(",")]
        shares: Any = tuple(float(part.removesuffix("%")) / (100 if "%" in part else 1) for part in parts)
    except ValueError:
        raise SpecError(f"--overlap: write it as 0.15 or 15%, not {overlap!r}") from None
    shares = shares[0] if len(shares) == 1 else shares
    return TileGrid(int(counts[1]), int(counts[2]), shares, snake=snake, by_columns=by_columns)


def _workers(jobs: int | None, scheduler: str | None, tiles: int) -> AbstractContextManager[Executor | None]:
    if scheduler is not None:
        return cluster(scheduler)
    return Workers.forked(jobs or room_for()) if jobs or (tiles > MANY and room_for() > 1) else nullcontext()


def _summary(found: Mosaic) -> list[str]:
    (height, width), flagged = found.frame.shape, found.flagged
    counts = Counter[str](tile.status for tile in found)
    words = {
        "aligned": "aligned",
        "island": "on other islands",
        "ambiguous": "ambiguous",
        "failed": "unmatched",
    }
    tally = ", ".join(f"{counts[status]:,} {said}" for status, said in words.items() if counts[status])
    errors = sorted(seam.error for seam in found.seams if seam.status == "aligned")
    seams = f"{len(errors):,} of {len(found.seams):,} seams match"
    seams += (
        f", to {errors[len(errors) // 2]:.2g} px (median) and {errors[-1]:.2g} px (worst)" if errors else ""
    )
    lines = [f"{len(found):,} tiles: {tally}", f"  {found.model}, {width:,} x {height:,} px; {seams}"]
    if len(islands := found.islands) > 1:
        sizes = ", ".join(f"{len(island):,}" for island in islands[:FLAGGED_SHOWN])
        lines.append(
            f"  {len(islands):,} islands, of {sizes}{', ...' * (len(islands) > FLAGGED_SHOWN)} tiles"
        )
    for number in flagged[:FLAGGED_SHOWN]:
        tile = found[number]
        name = f" ({tile.file.name})" if tile.file and tile.page is None else ""
        lines.append(f"  tile {number}{name}: {tile.status}: {tile.reason}")
    return lines
