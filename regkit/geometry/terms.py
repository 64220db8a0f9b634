"""A planar map in Alam's terms (eq. 3.20): an angle, two scales, two shears and two shifts.

The matrix is shift . turn . scale . shear_x . shear_y . tilt, about the origin. The tilts extend the
thesis's terms to perspective.
"""

import math

import numpy as np

from regkit.base.arrays import Matrix
from regkit.geometry.matrices import local_linear, split_turn


def compose(
    *,
    angle: float = 0.0,
    scale: float = 1.0,
    scale_x: float = 1.0,
    scale_y: float = 1.0,
    shear_x: float = 0.0,
    shear_y: float = 0.0,
    shift_x: float = 0.0,
    shift_y: float = 0.0,
    tilt_x: float = 0.0,
    tilt_y: float = 0.0,
) -> Matrix:
    """The matrix with these terms. `angle` is in degrees, clockwise on a screen; tilts are per pixel."""
    cos, sin = scale * math.cos(math.radians(angle)), scale * math.sin(math.radians(angle))
    a, b, c, d = scale_x * (1 + shear_x * shear_y), scale_x * shear_x, scale_y * shear_y, scale_y
    return np.array(
        [
            [cos * a - sin * c + shift_x * tilt_x, cos * b - sin * d + shift_x * tilt_y, shift_x],
            [sin * a + cos * c + shift_y * tilt_x, sin * b + cos * d + shift_y * tilt_y, shift_y],
            [tilt_x, tilt_y, 1.0],
        ]
    )


def decompose(matrix: Matrix) -> dict[str, float]:
    """The terms of `matrix`, with `shear_y` at 0. A mirror image has a negative `scale_y`."""
    matrix = matrix / matrix[2, 2]
    radians, a, b, d = split_turn(local_linear(matrix, np.zeros(2)))
    (_, _, shift_x), (_, _, shift_y), (tilt_x, tilt_y, _) = matrix.tolist()
    return {
        "angle": math.degrees(radians),
        "scale_x": a,
        "scale_y": d,
        "shear_x": b / a,
        "shear_y": 0.0,
        "shift_x": shift_x,
        "shift_y": shift_y,
        "tilt_x": tilt_x,
        "tilt_y": tilt_y,
    }


def nearest_similarity(matrix: Matrix) -> dict[str, float]:
    """The angle, scale and shifts of the similarity that is nearest to `matrix` around the origin."""
    matrix = matrix / matrix[2, 2]
    (a, b), (c, d) = local_linear(matrix, np.zeros(2)).tolist()
    return {
        "angle": math.degrees(math.atan2(c - b, a + d)),
        "scale": math.sqrt(abs(a * d - b * c)),
        "shift_x": float(matrix[0, 2]),
        "shift_y": float(matrix[1, 2]),
    }
