"""Using a transform on larger or smaller copies of the images that it was fitted to."""

import math

import numpy as np

from regkit.base.arrays import Shape
from regkit.base.errors import InputError
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import resizing
from regkit.geometry.transform import Planar, Transform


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
    if transform.moving is None or transform.reference is None:
        raise InputError("this transform does not know its images' shapes, so it cannot be resized")
    if scale is not None and not 0 < scale < math.inf:
        raise InputError(f"scale must be a number above 0, not {scale!r}")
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
