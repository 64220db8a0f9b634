"""The part of the grid that every frame of an aligned stack covers."""

from collections.abc import Iterable

import numpy as np

from regkit.base.arrays import Array, Points, Shape, Window
from regkit.base.errors import InputError
from regkit.geometry.matrices import lattice
from regkit.geometry.transform import Planar, Transform

CURVED_POINTS = 64  # Along each side of a frame that is bent.
FACE_POINTS = 5  # Along each side of a volume's face.
INSET = 0.05  # Pixels. OpenCV places samples to a 32nd of one, so one nearer the edge may fall outside.


def shared_window(transforms: Iterable[Transform], shape: Shape) -> Window:
    """The largest window of a grid of this shape that lies inside every moved frame."""
    height, width = shape
    first, last = np.zeros(height), np.full(height, width - 1.0)
    for transform in transforms:
        left, right = _spans(_outline(transform, shape), height)
        first, last = np.maximum(first, np.ceil(left)), np.minimum(last, np.floor(right))
    best, window = 0.0, None
    for top in np.flatnonzero(first <= last).tolist():
        if (height - top) * width <= best:
            break
        starts, stops = np.maximum.accumulate(first[top:]), np.minimum.accumulate(last[top:]) + 1
        areas = (stops - starts) * np.arange(1, height - top + 1)
        if areas[end := int(areas.argmax())] > best:
            best, window = areas[end], (slice(top, top + end + 1), slice(int(starts[end]), int(stops[end])))
    if window is None:
        raise InputError("no pixel is in every frame, so there is nothing to crop to")
    return window


def shared_box(transforms: Iterable[Transform], shape: Shape) -> tuple[slice, ...]:
    """A box of a volume's grid that lies inside every moved volume: each face is within all of theirs."""
    low, high = np.zeros(3), np.array(shape[::-1]) - 1.0
    points = lattice(shape, FACE_POINTS)
    outer = points + (0.5 - INSET) * (1.0 * (points == high) - (points == 0))
    first, last = points == 0, points == high
    for transform in transforms:
        places = transform(outer)
        low = np.maximum(low, np.ceil(np.where(first, places, -np.inf).max(0)))
        high = np.minimum(high, np.floor(np.where(last, places, np.inf).min(0)))
    if (low > high).any():
        raise InputError("no voxel is in every frame, so there is nothing to crop to")
    return tuple(slice(int(start), int(end) + 1) for start, end in zip(low[::-1], high[::-1], strict=True))


def _outline(transform: Transform, shape: Shape) -> Points:
    """A moved frame's edge, as a closed line."""
    height, width = transform.moving.shape if transform.moving else shape
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (np.array([width, height]) - 2 * INSET)
    steps = np.linspace(0, 4, 5 if isinstance(transform, Planar) else 4 * CURVED_POINTS + 1)
    return transform(np.column_stack([np.interp(steps, range(5), side) for side in corners.T]) - 0.5 + INSET)


def _spans(outline: Points, height: int) -> tuple[Array, Array]:
    """The ends of each row's longest run inside a closed line. A row outside it ends before it starts."""
    (x, y), (next_x, next_y), rows = outline[:-1].T, outline[1:].T, np.arange(height)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        across = x + (rows - y) / (next_y - y) * (next_x - x)
    crossings = np.sort(np.where((y <= rows) != (next_y <= rows), across, np.nan), axis=1)
    lefts, rights = crossings[:, ::2], crossings[:, 1::2]
    longest = np.arange(height), np.nan_to_num(rights - lefts, nan=-1).argmax(axis=1)
    return np.nan_to_num(lefts[longest], nan=0), np.nan_to_num(rights[longest], nan=-1)
