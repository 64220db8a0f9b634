"""The grid that a warped image is drawn on."""

from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from regkit.base.arrays import Shape
from regkit.base.errors import InputError, unknown
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import lattice, translation
from regkit.geometry.transform import Planar, Transform

CanvasName: TypeAlias = Literal["reference", "union", "intersection"]

# A union this many times the two images' area comes of a wild transform, and would fill the memory.
LARGEST_UNION = 256


@attrs.frozen
class Canvas:
    """A grid of the reference's pixels.

    Attributes:
        frame: The grid, with the reference's georeferencing carried over.
        left: The reference's x at its first pixel.
        top: The reference's y at its first pixel.
        front: The reference's z there, in a volume.
    """

    frame: Frame
    left: int = 0
    top: int = 0
    front: int = 0


def canvas_for(transform: Transform, shape: Shape, name: CanvasName = "reference") -> Canvas:
    """The canvas for a moving image of this shape. A transform with no reference grid uses the image's."""
    if name not in get_args(CanvasName):
        raise InputError(unknown("canvas", name, get_args(CanvasName)))
    reference = transform.reference or Frame(shape)
    if name == "reference":
        return Canvas(reference)
    ends = np.array(reference.shape[::-1])
    outline = lattice(tuple(side + 1 for side in shape), 33) - 0.5
    covered = transform(outline)
    if isinstance(transform, Planar):
        depth = outline @ transform.matrix[2, :2] + transform.matrix[2, 2]
        if depth.min() <= 0 <= depth.max():  # it crosses the horizon
            covered = np.array([[-np.inf] * 2, [np.inf] * 2])
    low, high = np.ceil(np.nanmin(covered, axis=0)), np.ceil(np.nanmax(covered, axis=0))
    if name == "union":
        low, high = np.minimum(low, 0), np.maximum(high, ends)
        if np.prod(high - low) > LARGEST_UNION * (np.prod(ends) + np.prod(shape)):
            raise InputError("the union of the two images is too large to draw; use the reference canvas")
    else:
        low, high = np.maximum(low, 0), np.minimum(high, ends)
        if (high <= low).any():
            raise InputError("the two images do not overlap, so their intersection is empty")
    corner, sides = low.astype(int).tolist(), (high - low).astype(int).tolist()
    return Canvas(reference.regridded(sides[::-1], translation(*corner)), *corner)
