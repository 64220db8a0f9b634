"""A stack's table of verdicts and transforms, and using it on another stack."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from regkit.base.errors import InputError, SpecError
from regkit.files.faults import PathLike
from regkit.files.sheets import GROUND_COLUMNS, TRANSFORM_COLUMNS, transform_cells, write_sheet
from regkit.files.stacks import Stack
from regkit.files.tables import Row, Table, read_table
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Planar
from regkit.protocols import is_curved
from regkit.result import Result
from regkit.spec import parts
from regkit.stack.aligner import as_linear
from regkit.stack.sources import StackLike, open_stack
from regkit.stack.writing import write_aligned

_VERDICT = ("status", "ok", "confidence", "overlap", "error", "model")
_MATRIX = TRANSFORM_COLUMNS[-9:]
_SIZE = ("height", "width")


def write_table(path: PathLike, results: Sequence[Result], anchor: int, *, overwrite: bool = False) -> None:
    ground = GROUND_COLUMNS if "ground" in results[anchor].to_dict() else {}
    columns = ("frame", *_VERDICT, *TRANSFORM_COLUMNS, *ground.values(), "reason", *_SIZE)
    rows: list[Sequence[object]] = [columns]
    for index, result in enumerate(results):
        facts, planar = result.to_dict(), as_linear(result.transform)
        cells = transform_cells(planar.parameters, planar.matrix.tolist())
        cells += map(facts.get("ground", {}).get, ground)
        size = planar.moving.shape if planar.moving else (None, None)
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
    rows = _by_frame(read_table(table, ("frame", *_MATRIX)))
    trusted = [row.cells.get("status", "aligned").casefold() == "aligned" for row in rows]
    with open_stack(frames, axis=axis, channel_axis=channel_axis) as stack:
        if len(stack) != len(rows.rows):
            raise InputError(f"{table}: it is for {len(rows.rows)} frames, but this stack has {len(stack)}")
        transforms = _transforms(rows, stack)
        grid = _grid(stack, transforms)
        placed = [transform.between(reference=grid, moving=transform.moving) for transform in transforms]
        write_aligned(path, stack, placed, trusted, grid, overwrite=overwrite, **options)
    return [index for index, ok in enumerate(trusted) if not ok]


def _by_frame(table: Table) -> Table:
    """The table in the frames' order, as a spreadsheet may have sorted it by something else."""
    rows: dict[float, Row] = {}
    for row, (number,) in zip(table, table.numbers(["frame"]), strict=True):
        if number in rows or not 0 <= number < len(table.rows) or number % 1:
            raise table.fault(row, f"the frames must be numbered from 0 to {len(table.rows) - 1}, each once")
        rows[number] = row
    return attrs.evolve(table, rows=tuple(rows[number] for number in sorted(rows)))


def _transforms(table: Table, stack: Stack) -> list[Planar]:
    for name in {row.cells.get("model") for row in table} - {None, ""}:
        with suppress(SpecError):  # The plugin that made a table is not needed to use it.
            if is_curved(parts.build("model", name)):
                raise InputError(
                    f"{table.path}: it holds only the nearest affine of each frame's {name} model"
                )
    sized, shape = {*_SIZE} <= {*table.header}, stack.sample.frame.shape
    sizes = np.array(table.numbers(_SIZE)) if sized else np.full((len(table.rows), 2), np.nan)
    if len(known := sizes[~np.isnan(sizes).any(axis=1)]) and not (known == shape).all(axis=1).any():
        height, width = known[0]
        raise InputError(
            f"{table.path}: it is for frames of {width:g} x {height:g}, not {shape[1]} x {shape[0]}"
        )
    transforms = []
    for row, values, size in zip(table, table.numbers(_MATRIX), sizes, strict=True):
        try:
            moving = None if np.isnan(size).any() else Frame(size.astype(int).tolist())
            transforms.append(Planar(np.reshape(values, (3, 3)), moving=moving))
        except InputError as error:
            raise table.fault(row, str(error)) from error
    return transforms


def _grid(stack: Stack, transforms: Sequence[Planar]) -> Frame:
    """That of the frame to which all lead, which is the first that does not move."""
    anchor = next((n for n, each in enumerate(transforms) if np.array_equal(each.matrix, np.eye(3))), 0)
    with suppress(InputError):
        return next(iter(stack.read(anchor))).frame
    return stack.sample.frame
