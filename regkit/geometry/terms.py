"""A linear map in Alam's terms (eq. 3.20): angles, scales, shears and shifts.

The matrix is shift . turn . scale . shear . tilt, about the origin. The tilts extend the thesis's terms to
perspective. In a volume the turn is a rotation vector, and there are no tilts.
"""

import math

import cv2
import numpy as np

from regkit.base.arrays import Matrix
from regkit.geometry.matrices import local_linear, nearest_rotation, scale_of, split_turn
from regkit.geometry.parameters import AXES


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
    """The 3x3 matrix with these terms. `angle` is in degrees, clockwise on a screen; tilts are per pixel."""
    cos, sin = scale * math.cos(math.radians(angle)), scale * math.sin(math.radians(angle))
    a, b, c, d = scale_x * (1 + shear_x * shear_y), scale_x * shear_x, scale_y * shear_y, scale_y
    return np.array(
        [
            [cos * a - sin * c + shift_x * tilt_x, cos * b - sin * d + shift_x * tilt_y, shift_x],
            [sin * a + cos * c + shift_y * tilt_x, sin * b + cos * d + shift_y * tilt_y, shift_y],
            [tilt_x, tilt_y, 1.0],
        ]
    )


def compose_3d(
    *,
    angle_x: float = 0.0,
    angle_y: float = 0.0,
    angle_z: float = 0.0,
    scale: float = 1.0,
    scale_x: float = 1.0,
    scale_y: float = 1.0,
    scale_z: float = 1.0,
    shear_xy: float = 0.0,
    shear_xz: float = 0.0,
    shear_yz: float = 0.0,
    shift_x: float = 0.0,
    shift_y: float = 0.0,
    shift_z: float = 0.0,
) -> Matrix:
    """The 4x4 matrix with these terms. The angles are a rotation vector, in degrees."""
    x, y, z = scale * scale_x, scale * scale_y, scale * scale_z
    turn = cv2.Rodrigues(np.radians([angle_x, angle_y, angle_z]))[0]
    matrix = np.array(
        [
            [x, x * shear_xy, x * shear_xz, shift_x],
            [0, y, y * shear_yz, shift_y],
            [0, 0, z, shift_z],
            [0, 0, 0, 1.0],
        ]
    )
    matrix[:3, :3] = turn @ matrix[:3, :3]
    return matrix


def decompose(matrix: Matrix) -> dict[str, float]:
    """The terms of a 3x3 or 4x4 matrix. `shear_y` is 0, and a mirror image's last scale is negative."""
    matrix = matrix / matrix[-1, -1]
    turn, upper = split_turn(local_linear(matrix, np.zeros(len(matrix) - 1)))
    scales, rows = _by_axis("scale", upper.diagonal()), (upper / upper.diagonal()[:, None]).tolist()
    shifts = _by_axis("shift", matrix[:-1, -1])
    if len(turn) == 3:
        shears = {"shear_xy": rows[0][1], "shear_xz": rows[0][2], "shear_yz": rows[1][2]}
        return _angles(turn) | scales | shears | shifts
    shears = {"shear_x": rows[0][1], "shear_y": 0.0}
    return _angles(turn) | scales | shears | shifts | _by_axis("tilt", matrix[-1, :-1])


def nearest_similarity(matrix: Matrix) -> dict[str, float]:
    """The angles, scale and shifts of the similarity that is nearest to `matrix` around the origin."""
    matrix = matrix / matrix[-1, -1]
    linear = local_linear(matrix, np.zeros(len(matrix) - 1))
    return _angles(linear) | {"scale": scale_of(linear)} | _by_axis("shift", matrix[:-1, -1])


def _angles(linear: Matrix) -> dict[str, float]:
    if len(linear) == 2:
        (a, b), (c, d) = linear.tolist()
        return {"angle": math.degrees(math.atan2(c - b, a + d))}
    from scipy.spatial.transform import (
        Rotation,  # OpenCV's own loses small angles, and those near a half turn
    )

    turn = nearest_rotation(linear)
    turn[:, -1] *= np.linalg.det(turn)
    return _by_axis("angle", Rotation.from_matrix(turn).as_rotvec(degrees=True))


def _by_axis(kind: str, values: Matrix) -> dict[str, float]:
    return {f"{kind}_{axis}": value for axis, value in zip(AXES, values.tolist(), strict=False)}
