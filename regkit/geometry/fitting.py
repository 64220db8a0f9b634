"""A matrix from matching points."""

import numpy as np

from regkit.base.arrays import Matrix, Points
from regkit.base.errors import InputError
from regkit.geometry.matrices import translation

_THIN = 0.05  # points whose spread across their line is less than this share of that along it fix no shear


def fit_landmarks(moving: Points, reference: Points) -> Matrix:
    """The least-squares map from `moving` to `reference`, (n, 2) each.

    One pair of points gives a shift, points on a line a similarity, and any others an affine.
    """
    moving, reference = np.asarray(moving, np.float64), np.asarray(reference, np.float64)
    if moving.shape != reference.shape or moving.ndim != 2 or moving.shape[1] != 2 or not len(moving):
        raise InputError(
            f"landmarks must be two arrays of one shape (n, 2), not {moving.shape} and {reference.shape}"
        )
    if not (np.isfinite(moving).all() and np.isfinite(reference).all()):
        raise InputError("landmarks must be finite")
    source, target = moving - moving.mean(0), reference - reference.mean(0)
    spreads, linear = np.linalg.svd(source, compute_uv=False), np.eye(3)
    if len(moving) > 2 and spreads[1] > _THIN * spreads[0]:
        linear[:2, :2] = np.linalg.lstsq(source, target)[0].T
    elif spreads[0] > 0:
        factor = np.vdot(source @ [1, 1j], target @ [1, 1j]) / (source**2).sum()
        linear[:2, :2] = [[factor.real, -factor.imag], [factor.imag, factor.real]]
    if abs(np.linalg.det(linear)) < 1e-12:
        raise InputError(
            "landmarks that spread over the moving image lie on one line or point of the reference"
        )
    return translation(*reference.mean(0)) @ linear @ translation(*-moving.mean(0))
