"""Small parts of a large overlap, magnified, so that a claim of a fraction of a pixel can be checked."""

import cv2
import numpy as np

from regkit.base.arrays import Array, Grey
from regkit.geometry.transform import Transform
from regkit.metrics import shared_points
from regkit.report.screen import Screen

ACROSS = 3  # Close-ups along each side of their sheet.
PIXELS = 64  # Of the coarser image, along each side of one.
_GAP = 2


def close_ups(transform: Transform, overview: Screen, pair: tuple[Grey, Grey], side: int) -> list[Screen]:
    """A screen in each part of the overlap, where the `pair` on the `overview` has most detail.

    They are in reading order. If the overview shows every pixel, there are none.
    """
    points = shared_points(transform)
    if len(points) < ACROSS**2:
        return []
    places = transform(points)
    coarser = max(float(np.sqrt(places.var(axis=0).sum() / points.var(axis=0).sum())), 1)
    if overview.zoom * coarser >= 1:
        return []
    size = np.full(2, round(PIXELS * coarser))
    x, y = np.rint(overview.place(places)).clip(0, np.subtract(overview.shape[::-1], 1)).astype(int).T
    detail = np.prod([_detail(grey, size[0] * overview.zoom)[y, x] for grey in pair], axis=0)
    rows = np.array_split(np.argsort(y, kind="stable"), ACROSS)
    parts = [part for row in rows for part in np.array_split(row[np.argsort(x[row], kind="stable")], ACROSS)]
    corners = (np.rint(places[part[detail[part].argmax()]] - size / 2) for part in parts)
    return [Screen.of_box(corner, size, side // ACROSS - 2 * _GAP) for corner in corners]


def sheet_of(pictures: list[Array]) -> Array:
    """The close-ups' pixels as one picture."""
    framed = np.pad(pictures, [(0, 0), (_GAP, _GAP), (_GAP, _GAP), (0, 0)])
    return np.vstack([np.hstack(list(row)) for row in np.split(framed, ACROSS)])


def _detail(grey: Grey, width: float) -> Array:
    """In the window about each pixel. The logarithm puts many faint edges above one strong one."""
    slopes = np.log1p(255 * np.nan_to_num(np.hypot(*np.gradient(grey))))
    return np.asarray(cv2.blur(slopes, (max(round(width), 1),) * 2, borderType=cv2.BORDER_CONSTANT))
