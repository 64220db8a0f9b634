"""Building and reading matrices that act on (x, y, 1) or on (x, y, z, 1), and their linear parts."""

import math

import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Shape, Vector

_IDENTITIES = {ndim: np.eye(ndim + 1) for ndim in (2, 3)}


def identity(ndim: int) -> Matrix:
    return _IDENTITIES[ndim].copy()


def translation(*shift: float) -> Matrix:
    matrix = identity(len(shift))
    matrix[:-1, -1] = shift
    return matrix


def homogeneous(linear: Array) -> Matrix:
    """The matrix with this linear part, and no shift."""
    matrix = identity(len(linear))
    matrix[:-1, :-1] = linear
    return matrix


def rotation(radians: float) -> Matrix:
    """Turn a plane's x axis towards its y axis: clockwise on a screen."""
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])


def scaling(*factors: float, ndim: int = 2) -> Matrix:
    """Scale about the centre of the first pixel, by a factor for each axis or by one for all `ndim`."""
    matrix = identity(ndim if len(factors) == 1 else len(factors))
    matrix.ravel()[: -1 : len(matrix) + 1] = factors
    return matrix


def resizing(*factors: float, ndim: int = 2) -> Matrix:
    """The same about its outer corner: from an image's pixels to those of a resized copy."""
    matrix = scaling(*factors, ndim=ndim)
    matrix[:-1, -1] = [(factor - 1) / 2 for factor in factors]
    return matrix


def inverted(matrix: Matrix) -> Matrix:
    """The inverse, or zeros if there is none. At this size, OpenCV is several times quicker than numpy."""
    return cv2.invert(matrix)[1]


def centre_of(shape: Shape) -> Vector:
    return np.array([(side - 1) / 2 for side in shape[::-1]])


def project(matrix: Matrix, points: Points) -> Points:
    """Map points of shape (..., ndim)."""
    mapped = points @ matrix[:, :-1].T + matrix[:, -1]
    result: Points = mapped[..., :-1] / mapped[..., -1:]
    return result


def is_affine(matrix: Matrix) -> bool:
    return not any(matrix[-1].tolist()[:-1])


def local_linear(matrix: Matrix, point: Vector) -> Array:
    """The derivative of the mapping at `point`: its linear part there."""
    if is_affine(matrix):
        return np.asarray(matrix[:-1, :-1] / matrix[-1, -1])
    mapped = matrix[:, :-1] @ point + matrix[:, -1]
    linear: Array = (matrix[:-1, :-1] - np.outer(mapped[:-1] / mapped[-1], matrix[-1, :-1])) / mapped[-1]
    return linear


def scale_of(linear: Array) -> float:
    """The factor by which a linear part changes lengths on average."""
    return float(abs(cv2.determinant(linear)) ** (1 / len(linear)))


def squeeze_of(linear: Array) -> float:
    """The ratio of the longest and shortest axes of what a linear part makes of a ball."""
    lengths = cv2.SVDecomp(linear, flags=cv2.SVD_NO_UV)[0]
    return round(lengths.item(0) / max(lengths.item(-1), 1e-300), 9)  # rounded, so that equal poses tie


def split_turn(linear: Array) -> tuple[Array, Array]:
    """Write a linear part as a rotation after an upper triangle, whose last entry is negative in a mirror."""
    if len(linear) == 2:  # a tenth of the time that the general way takes
        (p, q), (r, s) = linear.tolist()
        a = math.hypot(p, r)
        return np.array([[p, -r], [r, p]]) / a, np.array([[a, (p * q + r * s) / a], [0, (p * s - q * r) / a]])
    turn, upper = np.linalg.qr(linear)
    signs = np.sign(upper.diagonal())
    signs[-1] *= np.sign(np.linalg.det(turn * signs))
    return turn * signs, upper * signs[:, None]


def nearest_rotation(linear: Array) -> Array:
    """The orthogonal matrix that is nearest to a linear part. It mirrors if that does."""
    _, left, right = cv2.SVDecomp(linear)
    return np.asarray(left @ right)


def lattice(shape: Shape, count: int) -> Points:
    """`count` points along each axis, spread over an image, corners included. x runs fastest."""
    return indices((count,) * len(shape)) * [(side - 1) / max(count - 1, 1) for side in shape[::-1]]


def indices(shape: Shape) -> Points:
    """The (x, y[, z]) of every sample of an array of this shape, in its own order."""
    return np.ascontiguousarray(np.indices(shape, np.float64).reshape(len(shape), -1)[::-1].T)
