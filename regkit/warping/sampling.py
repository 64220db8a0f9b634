"""Reading an array between its pixels. Edges are repeated, so that no fill bleeds in.

Only OpenCV's linear warps of `NATIVE` pixels are exact, from version 5 on: it rounds other positions to
1/32 px, and its cubic is biased. So deeper pixels, and cubic interpolation, go to scipy.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Literal, TypeAlias

import cv2
import numpy as np

from regkit.base.arrays import Array, Mask, Matrix, Shape
from regkit.kernels.plane import interpolate

Interpolation: TypeAlias = Literal["nearest", "linear", "cubic"]

# How far each method reads around a point. A spline's prefilter fades by 0.27 a pixel.
REACH = {"nearest": 1, "linear": 2, "cubic": 16}

NATIVE = np.float32, np.uint8, np.uint16

_AROUND = np.ones((3, 3), np.uint8)
_NEIGHBOURS = ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1))  # the nearest first

UNMIXED = 0.01  # A neighbour with less weight than this passes on no flags.

# Shrinking by less than this aliases little, and blurring for it would cost more detail than it saves.
ANTIALIAS_FROM = 1.5


def working_type(dtype: np.dtype) -> np.dtype:
    """The narrowest floating type that holds every value of `dtype`."""
    return np.result_type(dtype, np.float32)


def nearest(pixels: Array, x: Array, y: Array) -> Array:
    # Past the first pixel's edge, cutting off the fraction is rounding down.
    height, width = pixels.shape[:2]
    places, columns = (
        (axis + 0.5).clip(0, side - 1).astype(np.intp) for axis, side in ((y, height), (x, width))
    )
    places *= width
    places += columns
    picked: Array = pixels.reshape(-1, *pixels.shape[2:]).take(places, axis=0)
    return picked


def any_bits(pixels: Array, x: Array, y: Array, reach: tuple[int, int]) -> Array:
    """The bits of the pixels that linear interpolation reads, and of those within `reach` along x and y."""
    for axis, steps in zip((1, 0), reach, strict=True):
        places = np.arange(pixels.shape[axis])
        near = (pixels.take(places + step, axis, mode="clip") for step in range(-steps, steps + 1))
        pixels = reduce(np.bitwise_or, near)
    sides = (-0.5 + UNMIXED, 0.5 - UNMIXED)
    return reduce(np.bitwise_or, (nearest(pixels, x + dx, y + dy) for dx in sides for dy in sides))


def _by_plane(sample: Callable[[Array], Array], pixels: Array, together: tuple[int, ...] = ()) -> Array:
    if pixels.ndim == 2 or pixels.shape[2] in together:
        return sample(pixels)
    return np.stack([sample(pixels[..., index]) for index in range(pixels.shape[2])], axis=2)


def at_points(pixels: Array, x: Array, y: Array, interpolation: Interpolation) -> Array:
    """Interpolate floating pixels at a grid of positions; or, linearly, `NATIVE` ones."""
    if interpolation == "linear" and pixels.dtype in NATIVE:
        places = cv2.merge([x.astype(np.float32), y.astype(np.float32)])
        return _by_plane(lambda plane: interpolate(plane, places, x.shape), pixels, (3, 4))
    from scipy.ndimage import map_coordinates

    where, cubic = np.array([y, x]), interpolation == "cubic"
    return _by_plane(
        lambda plane: map_coordinates(plane, where, order=3 if cubic else 1, mode="nearest"), pixels
    )


def through_matrix(pixels: Array, back: Matrix, shape: Shape, rim: tuple[Array, Array], keep: Mask) -> Array:
    """Interpolate `NATIVE` pixels linearly, with 0 beyond their edges.

    Args:
        pixels: The source.
        back: From the result's pixels to the source's.
        shape: The result's.
        rim: The rows and columns of the result that straddle an edge. OpenCV mixes 0 into those, and they
            are done again: that is faster than having it repeat the edge everywhere.
        keep: False where the rim is to be 0.
    """
    result = _by_plane(lambda plane: interpolate(plane, back, shape, zeros=True, blend=True), pixels, (3, 4))
    result[rim] = 0
    kept = keep[rim]
    rows, columns = rim[0][kept], rim[1][kept]
    if len(rows):
        x, y, w = (a * columns[None] + b * rows + c for a, b, c in back)
        result[rows, columns] = at_points(pixels, x / w, y / w, "linear")[0]
    return result


def spread_valid(pixels: Array, mask: Mask) -> Array:
    """Give each masked pixel the value of the nearest valid one, as at the image's own edge."""
    _, labels = cv2.distanceTransformWithLabels(
        (~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    spread: Array = pixels[mask][np.asarray(labels, np.intp) - 1]
    return spread


def spread_once(pixels: Array, mask: Mask) -> Array:
    """The same for the masked pixels that touch a valid one: all that linear interpolation reads."""
    spread, (height, width) = pixels.copy(), mask.shape
    if pixels.dtype.kind in "fc":  # The others may be infinite.
        spread[~mask] = 0
    rows, columns = np.divmod(
        np.flatnonzero(cv2.dilate(mask.view(np.uint8), _AROUND).view(bool) > mask), width
    )
    for down, across in _NEIGHBOURS:
        beside = (rows + down).clip(0, height - 1), (columns + across).clip(0, width - 1)
        found = mask[beside]
        spread[rows[found], columns[found]] = pixels[beside][found]
        rows, columns = rows[~found], columns[~found]
    return spread


def valid_through(mask: Mask, back: Matrix, inside: Mask) -> Mask:
    """Which of the result's pixels that are `inside` fall on a valid one.

    OpenCV rounds a tie either way, so those that fall by the edge of a gap are looked up again.
    """
    flags = mask.view(np.uint8)
    depth = interpolate(cv2.add(cv2.dilate(flags, _AROUND), cv2.erode(flags, _AROUND)), back, inside.shape)
    rows, columns = np.divmod(np.flatnonzero((depth == 1) & inside), inside.shape[1])
    x, y, w = (a * columns + (b * rows + c) for a, b, c in back)
    valid: Mask = (depth == 2) & inside
    valid[rows, columns] = nearest(mask, x / w, y / w)
    return valid


def blur(pixels: Array, sigmas: tuple[float, float]) -> Array:
    """Blur floating pixels by a Gaussian with these widths along x and y."""
    if pixels.dtype.kind == "c":
        return blur(pixels.real, sigmas) + 1j * blur(pixels.imag, sigmas)
    x, y = (cv2.getGaussianKernel(2 * blur_reach(sigma) + 1, sigma) for sigma in sigmas)
    return _by_plane(lambda plane: cv2.sepFilter2D(plane, -1, x, y, borderType=cv2.BORDER_REPLICATE), pixels)


def blur_for(stride: float) -> float:
    """The width of the blur that keeps samples this many pixels apart from aliasing."""
    return math.sqrt(stride**2 - 1) / 2 if stride >= ANTIALIAS_FROM else 0.0


def blur_reach(sigma: float) -> int:
    return int(np.ceil(4 * sigma))


def restore(values: Array, dtype: np.dtype) -> Array:
    """Floating values in their own dtype again: rounded and clipped, never wrapped."""
    if values.dtype == dtype:
        return values
    if dtype.kind == "b":
        return values >= 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        # The top of a 64-bit range rounds up as a float, and would wrap.
        top = limits.max if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
        np.clip(np.rint(values, out=values), limits.min, top, out=values)
    elif dtype.kind == "f":
        np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max, out=values)
    return values.astype(dtype)
