"""Building and reading 3x3 matrices that act on (x, y, 1)."""

import math

import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape, Vector


def translation(x: float, y: float) -> Matrix:
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def rotation(radians: float) -> Matrix:
    """Turn the x axis towards the y axis: clockwise on a screen."""
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def scaling(factor: float) -> Matrix:
    """Scale about the centre of the first pixel."""
    return np.array([[factor, 0.0, 0.0], [0.0, factor, 0.0], [0.0, 0.0, 1.0]])


def resizing(x: float, y: float | None = None) -> Matrix:
    """Map an image's pixels to those of a resized copy, whose outer corner is the same."""
    y = x if y is None else y
    return np.array([[x, 0.0, (x - 1) / 2], [0.0, y, (y - 1) / 2], [0.0, 0.0, 1.0]])


def inverted(matrix: Matrix) -> Matrix:
    """The inverse, or zeros if there is none. For a 3x3, OpenCV is several times quicker than numpy."""
    return cv2.invert(matrix)[1]


def centre_of(shape: Shape) -> Vector:
    return np.array([(shape[1] - 1) / 2, (shape[0] - 1) / 2])


def project(matrix: Matrix, points: Points) -> Points:
    """Map points of shape (..., 2)."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    result: Points = mapped[..., :2] / mapped[..., 2:]
    return result


def is_affine(matrix: Matrix) -> bool:
    return bool(matrix[2, 0] == 0 and matrix[2, 1] == 0)


def local_linear(matrix: Matrix, point: Vector) -> Array:
    """The 2x2 derivative of the mapping at `point`."""
    if is_affine(matrix):
        return np.asarray(matrix[:2, :2] / matrix[2, 2])
    x, y, w = matrix[:, :2] @ point + matrix[:, 2]
    linear: Array = (matrix[:2, :2] - np.outer((x / w, y / w), matrix[2, :2])) / w
    return linear


def scale_of(linear: Array) -> float:
    """The factor by which a 2x2 map, or the top left of a matrix, changes lengths on average."""
    return math.sqrt(abs(linear[0, 0] * linear[1, 1] - linear[0, 1] * linear[1, 0]))


def squeeze_of(linear: Array) -> float:
    """The ratio of the axes of the ellipse that a circle becomes under a 2x2 map, or an affine matrix."""
    (a, b), (c, d) = linear[:2, :2].tolist()
    turning, mirroring = math.hypot(a + d, c - b), math.hypot(a - d, c + b)
    return round(
        (turning + mirroring) / max(abs(turning - mirroring), 1e-300), 9
    )  # rounded, so that equal poses tie


def split_turn(linear: Array) -> tuple[float, float, float, float]:
    """Write a 2x2 map as a turn after [[a, b], [0, d]]. Returns (radians, a, b, d); d < 0 is a mirror."""
    (p, q), (r, s) = linear[:2, :2].tolist()
    a = math.hypot(p, r)
    return math.atan2(r, p), a, (p * q + r * s) / a, (p * s - q * r) / a


def lattice(shape: Shape, count: int) -> Points:
    """`count` x `count` points spread over an image, corners included."""
    x, y = np.meshgrid(np.linspace(0, shape[1] - 1, count), np.linspace(0, shape[0] - 1, count))
    return np.column_stack([x.ravel(), y.ravel()])
