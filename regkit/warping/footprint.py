"""Where a tile of the canvas falls on the moving image."""

import attrs
import numpy as np

from regkit.base.arrays import Array, Mask, Matrix, Shape
from regkit.geometry.matrices import is_affine, project, translation
from regkit.geometry.transform import Planar, Transform

# More than the error of OpenCV's float32 positions, in pixels.
SLACK = 0.01
_NUDGE = 1e-9  # pixels; whatever the rounding, it keeps the near edge in and the far edge out


@attrs.frozen(eq=False)
class Footprint:
    """A tile on the moving image.

    Attributes:
        inside: True for the tile's pixels that fall on the image.
        low: The least (x, y) that those reach.
        high: The greatest.
        points: (height, width, 2), where each pixel falls, unless a matrix says so.
        rim: If a matrix does, the rows and columns of the pixels whose interpolation straddles an edge.
    """

    inside: Mask
    low: Array
    high: Array
    points: Array | None = None
    rim: tuple[Array, Array] | None = None


def positions(back: Transform, shape: Shape) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return back.map_pixels(shape)


def areas(back: Transform, shape: Shape) -> Array:
    """How many of the moving image's pixels each of a tile's covers: one number, if all are alike."""
    if isinstance(back, Planar) and is_affine(back.matrix):
        return np.array(abs(np.linalg.det(back.matrix[:2, :2])))
    corners = positions(back @ Planar(translation(-0.5, -0.5)), (shape[0] + 1, shape[1] + 1))
    one, other = corners[1:, 1:] - corners[:-1, :-1], corners[1:, :-1] - corners[:-1, 1:]
    found = abs(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]) / 2
    return np.where(np.isfinite(found) & (found > 0), found, 1)


def by_points(back: Transform, shape: Shape, source: Shape) -> Footprint:
    points = positions(back, shape)
    x, y = points[..., 0], points[..., 1]
    edge = -0.5 - _NUDGE
    inside = (x >= edge) & (x < source[1] + edge) & (y >= edge) & (y < source[0] + edge)
    low = np.array([axis.min(where=inside, initial=np.inf) for axis in (x, y)])
    high = np.array([axis.max(where=inside, initial=-np.inf) for axis in (x, y)])
    return Footprint(inside, low, high, points)


def by_matrix(back: Matrix, shape: Shape, source: Shape) -> Footprint | None:
    """The same, from each row's span between four straight edges. None if the tile holds the horizon."""
    height, width = shape
    corners = np.array([(x, y) for y in (0, height - 1) for x in (0, width - 1)])
    if (corners @ back[2, :2] + back[2, 2]).min() <= 0:
        return None
    starts, stops = _spans(back, shape, source, np.array([[1 + SLACK], [0.5], [-SLACK]]))
    runs = np.column_stack([starts[1], stops[1] - starts[1], width - stops[1]])
    inside = np.repeat(np.tile([False, True, False], height), runs.ravel()).reshape(shape)

    # The rim is what the widest span has at either end of the narrowest.
    core_start, core_stop = np.clip([starts[2], stops[2]], starts[0], stops[0])
    firsts = np.concatenate([starts[0], core_stop])
    counts = np.concatenate([core_start, stops[0]]) - firsts
    rows = np.repeat(np.tile(np.arange(height), 2), counts)
    columns = np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(len(rows))

    reached = np.clip(project(back, corners), 0, np.array(source[::-1]) - 1)
    return Footprint(inside, reached.min(axis=0), reached.max(axis=0), rim=(rows, columns))


def _spans(back: Matrix, shape: Shape, source: Shape, margins: Array) -> tuple[Array, Array]:
    """For each margin and row, the start and stop of what falls that near the outermost pixel centres."""
    # Inside is where a x + b y + c >= 0.
    lasts = np.array(source[::-1])[:, None, None] - 1
    near = back[:2, None] + (margins + _NUDGE) * back[2]
    far = (lasts + margins - _NUDGE) * back[2] - back[:2, None]
    a, b, c = np.concatenate([near, far]).transpose(2, 0, 1)[..., None]
    # How far before x = 0 a row enters, or how far after it the row leaves. One along an edge does neither.
    room = b * np.arange(shape[0], dtype=float)
    room += c
    with np.errstate(over="ignore"):
        room /= np.maximum(abs(a), 1e-300)
    room += (a == 0) * shape[1]
    start = -np.floor(room.min(0, where=a > 0, initial=0))
    stop = np.floor(room.min(0, where=a <= 0, initial=shape[1] - 1)) + 1
    start = np.minimum(start, shape[1])
    return start.astype(np.intp), np.maximum(stop, start).astype(np.intp)
