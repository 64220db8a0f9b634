"""A stack's table of verdicts and transforms, and using it on another stack."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regkit.base.errors import InputError, SpecError
from regkit.files.faults import PathLike
from regkit.files.sheets import (
    GROUND_COLUMNS,
    TRANSFORM_COLUMNS,
    VOLUME_COLUMNS,
    transform_cells,
    write_sheet,
)
from regkit.files.stacks import Stack
from regkit.files.tables import Row, Table, read_table
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Linear, linear
from regkit.protocols import is_curved
from regkit.result import Result
from regkit.spec import parts
from regkit.stack.aligner import as_linear
from regkit.stack.displacement import framewise_displacement
from regkit.stack.sources import StackLike, open_stack
from regkit.stack.writing import write_aligned

_VERDICT = ("status", "ok", "confidence", "overlap", "error", "model")
# For images, and for volumes.
_COLUMNS = {2: TRANSFORM_COLUMNS, 3: VOLUME_COLUMNS}
_MATRIX = {2: TRANSFORM_COLUMNS[-9:], 3: VOLUME_COLUMNS[-16:]}
_SIZE = {2: ("height", "width"), 3: ("depth", "height", "width")}


def write_table(path: PathLike, results: Sequence[Result], anchor: int, *, overwrite: bool = False) -> None:
    ground = GROUND_COLUMNS if "ground" in results[anchor].to_dict() else {}
    ndim, flats = results[anchor].transform.ndim, [as_linear(result.transform) for result in results]
    terms = [flat.parameters for flat in flats]
    moves = {"framewise_displacement": framewise_displacement(flats).tolist()} if ndim == 3 else {}
    columns = ("frame", *_VERDICT, *moves, *_COLUMNS[ndim], *ground.values(), "reason", *_SIZE[ndim])
    rows: list[Sequence[object]] = [columns]
    for index, (result, flat) in enumerate(zip(results, flats, strict=True)):
        facts, cells = result.to_dict(), [each[index] for each in moves.values()]
        cells += transform_cells(terms[index], flat.matrix.tolist(), _COLUMNS[ndim])
        cells += map(facts.get("ground", {}).get, ground)
        size = flat.moving.shape if flat.moving else (None,) * ndim
        rows.append((index, *(facts[name] for name in _VERDICT), *cells, result.reason, *size))
    write_sheet(path, rows, overwrite=overwrite)


def apply_table(
    table: PathLike,
    frames: StackLike,
    path: PathLike,
    *,
    axis: str | None = None,
    channel_axis: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[int]:
    """Move a stack as another was moved, such as a second camera's frames or their segmentation.

    Args:
        table: The CSV that `regkit stack` or `StackResult.write_table` wrote.
        frames: A stack with as many frames, of the same size.
        path: The file to write, or a folder for frames that are a file each.
        axis: The letter of the axis that holds the frames, as in `regkit.register_stack`.
        channel_axis: Where an array's channels are, likewise.
        overwrite: Whether to replace a file that exists. An input is never replaced.
        **options: Those of `StackResult.write`, such as `labels` and `crop`.

    Returns:
        The frames whose alignment the table does not trust.
    """
    rows = _by_frame(read_table(table, ("frame", *_MATRIX[2])))
    if (ndim := 3 if _MATRIX[3][-1] in rows.header else 2) == 3:
        rows = _by_frame(read_table(table, ("frame", *_MATRIX[3])))
    trusted = [row.cells.get("status", "aligned").casefold() == "aligned" for row in rows]
    with open_stack(frames, axis=axis, channel_axis=channel_axis) as stack:
        if len(stack) != len(rows.rows):
            raise InputError(f"{table}: it is for {len(rows.rows)} frames, but this stack has {len(stack)}")
        transforms, grid = _transforms(rows, stack, ndim), stack.sample.frame
        if ndim == 2:
            grid = _grid(stack, transforms)
            transforms = [each.between(reference=grid, moving=each.moving) for each in transforms]
        write_aligned(path, stack, transforms, trusted, grid, overwrite=overwrite, **options)
    return [index for index, ok in enumerate(trusted) if not ok]


def _by_frame(table: Table) -> Table:
    """The table in the frames' order, as a spreadsheet may have sorted it by something else."""
    rows: dict[float, Row] = {}
    for row, (number,) in zip(table, table.numbers(["frame"]), strict=True):
        if number in rows or not 0 <= number < len(table.rows) or number % 1:
            raise table.fault(row, f"the frames must be numbered from 0 to {len(table.rows) - 1}, each once")
        rows[number] = row
    return attrs.evolve(table, rows=tuple(rows[number] for number in sorted(rows)))


def _transforms(table: Table, stack: Stack, ndim: int) -> list[Linear]:
    for name in {row.cells.get("model") for row in table} - {None, ""}:
        with suppress(SpecError):  # The plugin that made a table is not needed to use it.
            if is_curved(parts.build("model", name)):
                raise InputError(
                    f"{table.path}: it holds only the nearest affine of each frame's {name} model"
                )
    sized, shape = (
        {*_SIZE[ndim]} <= {*table.header},
        (len(stack.layout.pages(0)), *stack.sample.frame.shape)[-ndim:],
    )
    sizes = np.array(table.numbers(_SIZE[ndim])) if sized else np.full((len(table.rows), ndim), np.nan)
    if len(known := sizes[~np.isnan(sizes).any(axis=1)]) and not (known == shape).all(axis=1).any():
        theirs, own = (" x ".join(f"{side:g}" for side in each[::-1]) for each in (known[0], shape))
        raise InputError(f"{table.path}: it is for frames of {theirs}, not {own}")
    transforms = []
    for row, values, size in zip(table, table.numbers(_MATRIX[ndim]), sizes, strict=True):
        try:
            moving = None if np.isnan(size).any() else Frame(size.astype(int).tolist())
            transforms.append(linear(np.reshape(values, (ndim + 1, ndim + 1)), moving=moving))
        except InputError as error:
            raise table.fault(row, str(error)) from error
    return transforms


def _grid(stack: Stack, transforms: Sequence[Linear]) -> Frame:
    """That of the frame to which all lead, which is the first that does not move."""
    anchor = next((n for n, each in enumerate(transforms) if np.array_equal(each.matrix, np.eye(3))), 0)
    with suppress(InputError):
        return next(iter(stack.read(anchor))).frame
    return stack.sample.frame
