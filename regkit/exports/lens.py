"""A `radial` transform as a lens, in OpenCV's convention."""

import math
from typing import Any

import numpy as np

from regkit.base.errors import InputError
from regkit.exports.needs import frames_for
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import centre_of, lattice, scaling, translation
from regkit.geometry.transform import Transform

_LOOKS = 40  # points along each side of the moving image
_UNEXPLAINED = 1e-4, 0.05  # of half the diagonal, and in pixels: what a spline may be off a lens by, in all


def to_lens(transform: Transform, focal_length: float | None = None) -> dict[str, Any]:
    """The "cameraMatrix" and "distCoeffs" (k1, k2, p1, p2, k3) that `cv2.undistort` takes for the lens.

    The "homography" takes the undistorted moving image to the reference. Two images do not tell the focal
    length, so it is half the diagonal, unless the true one is given in pixels along x.
    """
    reference, moving = frames_for("OpenCV", transform)
    if not isinstance(transform, BSplineTransform) or transform.ndim != 2:
        raise InputError("only the transform of the radial model has a lens")
    half = math.hypot(*moving.shape) / 2
    if not 0 < (focal := half if focal_length is None else focal_length) < math.inf:
        raise InputError(f"focal_length: expected a number of pixels above 0, not {focal_length}")
    squaring = (
        reference.squaring if moving.squaring is None or reference.squaring is None else moving.squaring
    )
    aspect = 1.0 if squaring is None else squaring[0, 0] / squaring[1, 1]
    camera = translation(*centre_of(moving.shape)) @ scaling(focal, focal * aspect)
    seen = lattice(moving.shape, _LOOKS)
    places = transform(seen)
    shared = ((places >= 0) & (places + 1 <= reference.shape[::-1])).all(1)
    ideal, seen = transform.planar.inverse(places[shared]), seen[shared]
    x, y = ((ideal - camera[:2, 2]) / camera.diagonal()[:2]).T
    square = x * x + y * y
    terms = [
        [x * square, x * square**2, 2 * x * y, square + 2 * x * x, x * square**3],
        [y * square, y * square**2, square + 2 * y * y, 2 * x * y, y * square**3],
    ]
    basis = np.concatenate([np.transpose(row) * camera[axis, axis] for axis, row in enumerate(terms)])
    moves = (seen - ideal).T.ravel()
    coefficients = np.linalg.lstsq(basis, moves)[0]
    left = np.abs(moves - basis @ coefficients)
    if len(left) < 20 or left.mean() > _UNEXPLAINED[0] * half + _UNEXPLAINED[1]:
        raise InputError("this bend is not a lens's; register with the radial model")
    return {"cameraMatrix": camera, "distCoeffs": coefficients, "homography": transform.planar.matrix}
