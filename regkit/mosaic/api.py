"""The library's call for a mosaic."""

import os
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from regkit.base.arrays import Array
from regkit.base.checking import checked, mistake
from regkit.base.errors import unknown
from regkit.base.wording import option
from regkit.geometry.families import Family
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted, translation
from regkit.geometry.transform import Planar
from regkit.images.image import Channel
from regkit.mosaic.layout import Layout
from regkit.mosaic.matching import Matcher
from regkit.mosaic.models import MODELS
from regkit.mosaic.overlaps import corners
from regkit.mosaic.positions import PositionsLike, positions_of
from regkit.mosaic.result import Mosaic
from regkit.mosaic.sharing import Crew
from regkit.mosaic.sources import TilesLike, check_sizes, files_of, is_list, sources_of
from regkit.mosaic.stage import check_unit
from regkit.mosaic.stitching import Stitcher
from regkit.mosaic.survey import Survey
from regkit.mosaic.verdicts import Tile, judged, seams_of
from regkit.pipeline import PipelineLike, load_pipeline
from regkit.spec.options import Options

PIPELINE = "mosaic"

_TOLERANCE = 2.0, 0.002  # pixels, and share of a tile's side: the greater


def register_mosaic(
    tiles: TilesLike,
    positions: PositionsLike | None = None,
    *,
    model: str | None = None,
    channel: Channel | None = None,
    channel_axis: int | None = None,
    max_shift: float | None = None,
    tolerance: float | None = None,
    pipeline: PipelineLike = PIPELINE,
    executor: Executor | None = None,
) -> Mosaic:
    """Stitch overlapping tiles, and say which of them were really placed.

    Args:
        tiles: Arrays or files; a folder or a pattern, taken with tile2 before tile10; one file that holds
            them all; or a TileConfiguration.txt or CSV table that lists their files and positions.
        positions: Roughly where each tile's first pixel is: rows of (x, y) in pixels, such a list, or a
            `TileGrid`. With None, OME stage positions are used if there are any, and otherwise the
            neighbours are found by their keypoints, at any angle.
        model: "translation", "rigid", "similarity" or "affine". None is translation if there are positions,
            and otherwise the stiffest that fits.
        channel: The one to match on: its number from 0, or its name. None is their mean.
        channel_axis: Which axis of each tile's array holds its channels, where its shape does not tell.
        max_shift: How many pixels a tile may be from where its neighbour's position puts it. With None, the
            search widens as far as it must.
        tolerance: The error, in pixels, past which a tile is not trusted. None is 2, or 0.2% of a large tile.
        pipeline: What registers each pair: a preset's name, a spec file's path, or a pipeline.
        executor: Any `concurrent.futures` executor, as for a batch. It is left open. None is threads.

    Returns:
        The mosaic. A tile that cannot be placed gives a `Tile` whose `ok` is False, not an exception.

    Raises:
        RegkitError: A tile, the positions or an option cannot be used.
    """
    spec, tolerance = load_pipeline(pipeline).spec, Options(tolerance=tolerance).tolerance
    if model is not None and model not in MODELS:
        raise mistake("model", unknown("model for tiles", model, MODELS))
    if max_shift is not None and checked(max_shift, float, "max_shift") <= 0:
        raise mistake("max_shift", f"expected a distance in pixels above 0, not {max_shift}")
    sources = sources_of(tiles, channel_axis)
    first = sources[0].read(header=True)
    channel = channel if channel is None else first.channel_number(channel)
    given = Path(str(tiles)) if positions is None and is_list(tiles) else positions
    places = positions_of(given, sources, first.frame.shape)
    if places is None and max_shift is not None:
        raise mistake(option("max_shift"), "it has no effect, as the tiles have no positions to shift from")
    lists = [Path(each) for each in (tiles, given, pipeline) if isinstance(each, str | os.PathLike)]
    if places is not None:
        origin = str(given) if isinstance(given, str | os.PathLike) else "positions"
        check_unit(places, np.array([first.frame.shape[::-1]]), origin)
    crew = Crew(sources, executor)
    survey = Survey.of(crew, channel)
    check_sizes(tiles, sources, survey.sizes)
    tolerance = tolerance or max(_TOLERANCE[0], _TOLERANCE[1] * survey.side)
    matcher = Matcher(spec, Options(tolerance=tolerance), survey.viewer, survey.patterned, max_shift)
    stitcher = Stitcher(crew, survey, matcher, Family(model or MODELS[0]))
    layout = (
        stitcher.from_keypoints(choose=not model)
        if places is None
        else stitcher.from_positions(places, max_shift)
    )
    errors, seams = (
        layout.errors(survey.sizes, stitcher.family),
        seams_of(layout, stitcher.matches, survey.sizes),
    )
    verdicts = judged(layout, seams, errors, survey.blank, tolerance, staged=places is not None)
    matrices, frame = _on_a_grid(layout, survey.sizes, first.frame)
    placed = tuple(
        Tile(
            transform=Planar(matrices[at], reference=frame, moving=Frame(survey.sizes[at].tolist()[::-1])),
            status=status,
            reason=reason,
            error=float(errors[at]),
            island=int(layout.islands[at]) if np.isfinite(errors[at]) else None,
            file=sources[at].anchored().file,
            page=sources[at].page,
        )
        for at, (status, reason) in enumerate(verdicts)
    )
    files = [*files_of(sources), *filter(Path.is_file, lists)]
    return Mosaic(
        placed,
        tuple(seams),
        stitcher.family.name,
        frame,
        tuple(dict.fromkeys(map(Path.absolute, files))),
        tuple(source.anchored() for source in sources),
    )


def _on_a_grid(layout: Layout, sizes: Array, first: Frame) -> tuple[Array, Frame]:
    """The matrices on to a grid that just holds the tiles, and that grid. They move by whole pixels."""
    outline = corners(layout.matrices, sizes).reshape(-1, 2)
    low, high = np.ceil(outline.min(0)), np.ceil(outline.max(0))
    matrices = translation(*-low) @ layout.matrices
    shape, to_first = (high - low).astype(int).tolist()[::-1], inverted(matrices[0])
    return matrices, first.regridded(shape, to_first if first.geo or first.sky else np.eye(3))
