"""Exports to libraries that warp arrays. Each is the keyword arguments of that library's call."""

from typing import Any

import numpy as np

from regkit.base.arrays import Matrix
from regkit.exports.needs import frames_for, matrix_for
from regkit.geometry.matrices import is_affine
from regkit.geometry.transform import Transform


def _rows_first(matrix: Matrix) -> Matrix:
    order = [*range(len(matrix) - 1)[::-1], -1]
    return matrix[np.ix_(order, order)]


def to_opencv(transform: Transform) -> dict[str, Any]:
    """For `cv2.warpAffine(moving, **exported)`, or `cv2.warpPerspective` if `M` is 3x3."""
    matrix = matrix_for("OpenCV", transform, perspective=True, ndim=2)
    reference, _ = frames_for("OpenCV", transform)
    return {"M": matrix[:2] if is_affine(matrix) else matrix, "dsize": reference.shape[::-1]}


def to_skimage(transform: Transform) -> dict[str, Any]:
    """For `skimage.transform.warp(moving, **exported)`."""
    reference, _ = frames_for("scikit-image", transform)
    back = matrix_for("scikit-image", transform.inverse, perspective=True, ndim=2)
    return {"inverse_map": back, "output_shape": reference.shape}


def to_scipy(transform: Transform) -> dict[str, Any]:
    """For `scipy.ndimage.affine_transform(moving, **exported)`."""
    reference, _ = frames_for("scipy", transform)
    return {"matrix": _rows_first(matrix_for("scipy", transform.inverse)), "output_shape": reference.shape}


def to_napari(transform: Transform) -> dict[str, Any]:
    """For `viewer.add_image(moving, **exported)`, over a reference layer that has no transform."""
    return {"affine": _rows_first(matrix_for("napari", transform))}
