"""Where a tile of the canvas falls on the moving image."""

import attrs
import numpy as np

from regkit.arrays import Array, Mask, Matrix, Shape
from regkit.geometry.matrices import project
from regkit.geometry.transform import Transform


@attrs.frozen(eq=False)
class Footprint:
    """A tile on the moving image.

    Attributes:
        inside: True for the tile's pixels that fall on the image.
        low: The least (x, y) that those reach.
        high: The greatest.
        points: (height, width, 2), where each pixel falls, unless a matrix says so.
        spans: If a matrix does, the start and stop of what is inside in each row.
    """

    inside: Mask
    low: Array
    high: Array
    points: Array | None = None
    spans: list[list[int]] | None = None

    def fill_outside(self, pixels: Array, fill: Array) -> None:
        if self.spans is None:
            pixels[~self.inside] = fill
            return
        # Row by row touches only what is outside, which is far less than a mask does.
        for row, (start, stop) in zip(pixels, self.spans, strict=True):
            if start:
                row[:start] = fill
            if stop < len(row):
                row[stop:] = fill


def positions(back: Transform, shape: Shape) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return back(np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=2))


def by_points(back: Transform, shape: Shape, source: Shape) -> Footprint:
    points = positions(back, shape)
    x, y = points[..., 0], points[..., 1]
    inside = (x >= -0.5) & (x < source[1] - 0.5) & (y >= -0.5) & (y < source[0] - 0.5)
    low = np.array([axis.min(where=inside, initial=np.inf) for axis in (x, y)])
    high = np.array([axis.max(where=inside, initial=-np.inf) for axis in (x, y)])
    return Footprint(inside, low, high, points)


def by_matrix(back: Matrix, shape: Shape, source: Shape) -> Footprint | None:
    """The same, from each row's span between four straight edges. None if the tile holds the horizon."""
    corners = np.array([(x, y) for y in (0, shape[0] - 1) for x in (0, shape[1] - 1)])
    if (corners @ back[2, :2] + back[2, 2]).min() <= 0:
        return None
    rows = np.arange(shape[0])
    start, stop = np.zeros(shape[0]), np.full(shape[0], float(shape[1]))
    for line, side in ((back[0], source[1]), (back[1], source[0])):
        # Inside is where a x + b y + c >= 0. The nudge keeps the near edge in and the far edge out.
        for a, b, c in (line + (0.5 + 1e-9) * back[2], (side - 0.5 - 1e-9) * back[2] - line):
            rest = b * rows + c
            if a > 0:
                start = np.maximum(start, np.ceil(-rest / a))
            elif a < 0:
                stop = np.minimum(stop, np.floor(-rest / a) + 1)
            else:
                stop = np.where(rest >= 0, stop, 0)
    start = np.clip(start, 0, shape[1])
    stop = np.clip(stop, start, shape[1])
    runs = np.column_stack([start, stop - start, shape[1] - stop]).astype(np.intp)
    inside = np.repeat(np.tile([False, True, False], shape[0]), runs.ravel()).reshape(shape)
    reached = np.clip(project(back, corners), 0, np.array(source[::-1]) - 1)
    return Footprint(
        inside, reached.min(axis=0), reached.max(axis=0), spans=runs.cumsum(axis=1)[:, :2].tolist()
    )
