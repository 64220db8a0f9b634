"""Using a transform on larger or smaller copies of the images that it was fitted to."""

import math

import numpy as np

from regkit.base.arrays import Shape
from regkit.base.errors import InputError
from regkit.geometry.frame import SAME_SIZE, Frame
from regkit.geometry.matrices import lattice, project, resizing
from regkit.geometry.transform import Planar, Transform

ROUNDED = 2e-5  # A factor such as 1/6 is typed to five or six digits.


def at_resolution(
    transform: Transform,
    scale: float | None = None,
    *,
    moving: Frame | Shape | None = None,
    reference: Frame | Shape | None = None,
) -> Transform:
    """The same alignment between resized copies of its images, whose top left corners are the same.

    Args:
        transform: A transform that knows its grids.
        scale: How many times larger the copies are: 4 if it was fitted to means of 4x4 blocks.
            Without it, the factors come from the shapes.
        moving: The grid or shape of the moving image's copy. By default it is resized as the reference is.
        reference: That of the reference's copy. By default it is resized as the moving image is.
    """
    if transform.ndim == 3:
        raise InputError("a transform between volumes takes no scale: it fits any grid in the same space")
    if transform.moving is None or transform.reference is None:
        raise InputError("this transform does not know its images' shapes, so it cannot be resized")
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"scale must be a number above 0, not {scale!r}")
    if scale is not None and scale < 1 and math.isclose(1 / scale, round(1 / scale), rel_tol=ROUNDED):
        scale = 1 / round(1 / scale)
    old = transform.moving, transform.reference
    new = [
        grid if grid is None or isinstance(grid, Frame) else Frame(grid[:2]) for grid in (moving, reference)
    ]
    factors = [_factors(a.shape, b.shape, scale) if b else None for a, b in zip(old, new, strict=True)]
    shared = (scale, scale) if scale else factors[0] or factors[1]
    if shared is None:
        raise InputError("give a scale, or the shape of the resized moving image or reference")
    source, target = (_resize(old[side], new[side], factors[side] or shared) for side in (0, 1))
    return target @ transform @ source.inverse


def on_map(transform: Transform, frame: Frame) -> Transform | None:
    """The same correction for another band or a part of the moving scene, placed by its georeferencing.

    It leads to the reference's grid. A band that is coarser or finer than both images keeps its own pixel
    size there. None if the headers do not say where the band lies, or if that is not on the scene.
    """
    moving, reference = transform.moving, transform.reference
    if not (moving and reference and moving.geo and frame.geo and moving.geo.crs == frame.geo.crs):
        return None
    within = np.linalg.inv(moving.geo.matrix) @ frame.geo.matrix
    reached = project(within, lattice(frame.shape, 2))
    if (reached.max(axis=0) < 0).any() or (reached.min(axis=0) > moving.shape[::-1]).any():
        return None
    moved = transform @ Planar(within, moving=frame)
    coarser = np.hypot(*within[:2, :2])
    span = coarser
    if reference.geo and reference.geo.crs == frame.geo.crs:
        span = np.hypot(*frame.geo.matrix[:2, :2]) / np.hypot(*reference.geo.matrix[:2, :2])
    x, y = np.where((coarser - 1) * (span - 1) > SAME_SIZE, span, 1).tolist()
    if x == y == 1:
        return moved
    shape = tuple(
        math.ceil(side / step - SAME_SIZE) for side, step in zip(reference.shape, (y, x), strict=True)
    )
    return Planar(resizing(1 / x, 1 / y), reference=reference.regridded(shape, resizing(x, y))) @ moved


def _resize(old: Frame, new: Frame | None, factors: tuple[float, float]) -> Planar:
    (x, y), (height, width) = factors, old.shape
    shape = new.shape if new else (max(1, round(height * y)), max(1, round(width * x)))
    if new is None or new == Frame(shape):
        new = old.regridded(shape, resizing(1 / x, 1 / y))
    return Planar(resizing(x, y), reference=new, moving=old)


def _factors(old: Shape, new: Shape, scale: float | None) -> tuple[float, float]:
    """The factors along x and y, if the shapes bear them out."""
    before, after = np.array(old), np.array(new)

    def fits(factor: float) -> bool:
        return bool((abs(after - before * factor) < max(1, factor)).all())

    if scale is not None:
        if not fits(scale):
            raise InputError(f"an image of shape {new} is not {scale:g} times the size of one of shape {old}")
        return scale, scale
    y, x = (after / before).tolist()
    if abs(x - y) > max(1, x, y) * (1 / before).sum():
        raise InputError(f"an image of shape {new} is not a resized copy of one of shape {old}")
    whole = round(x) if x >= 1 else 1 / round(1 / x)
    if whole != 1 and fits(whole) and not np.allclose((x, y), whole):
        # Binning drops or pads a remainder, and resizing stretches it. The shapes cannot tell which was done.
        raise InputError(
            f"shapes {old} and {new} fit both binning and resizing; give the scale: "
            f"{whole:g} if binned, or {x:.6g} if resized"
        )
    return x, y
