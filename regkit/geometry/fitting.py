"""Fitting maps to matching points: in closed form, within bounds, and robustly."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from regkit.base.arrays import Array, Matrix, Points, Vector
from regkit.base.errors import InputError
from regkit.geometry.matrices import homogeneous, translation

_THIN = 0.05  # points whose spread across their line is less than this share of that along it fix no shear
_MOST_STEPS = 30
_SETTLED = 0.01  # pixels


def fit_landmarks(moving: Points, reference: Points, *, thin: float = _THIN) -> Matrix:
    """The least-squares map from `moving` to `reference`, (n, 2) or (n, 3) each.

    One pair of points gives a shift, points on a line (or a volume's plane) a similarity, and any others an
    affine. `thin` is how flat they may lie, as a share of their length, and still count as spread.
    """
    moving, reference = np.asarray(moving, np.float64), np.asarray(reference, np.float64)
    if moving.shape != reference.shape or moving.shape[1:] not in ((2,), (3,)) or not len(moving):
        raise InputError(
            f"landmarks must be two arrays of one shape (n, 2), or (n, 3) for volumes, not {moving.shape} "
            f"and {reference.shape}"
        )
    if not (np.isfinite(moving).all() and np.isfinite(reference).all()):
        raise InputError("landmarks must be finite")
    source, target, ndim = moving - moving.mean(0), reference - reference.mean(0), moving.shape[1]
    spreads, linear = np.linalg.svd(source, compute_uv=False), np.eye(ndim)
    if len(moving) > ndim and spreads[-1] > thin * spreads[0]:
        linear = np.linalg.lstsq(source, target)[0].T
    elif spreads[0] > 0:  # Umeyama's solution
        left, sizes, right = np.linalg.svd(target.T @ source)
        signs = np.append(np.ones(ndim - 1), np.linalg.det(left @ right))
        linear = left * signs @ right * (sizes @ signs / (source**2).sum())
    if abs(np.linalg.det(linear)) < 1e-12:
        raise InputError(
            "landmarks that spread over the moving image lie on one line or point of the reference"
        )
    return np.asarray(translation(*reference.mean(0)) @ homogeneous(linear) @ translation(*-moving.mean(0)))


def fit_within(
    mapped: Callable[[Vector], tuple[Array, Array]], wanted: Points, x: Vector, low: Vector, high: Vector
) -> Vector:
    """The parameters within bounds that bring points nearest to `wanted`, by Gauss-Newton steps from `x`.

    `mapped` gives where the points go, (ndim, n), and the derivatives of that, (parameters, ndim, n).
    """
    best, least = x, math.inf
    for _ in range(_MOST_STEPS if len(x) else 0):
        places, slopes = mapped(x)
        jacobian, gaps = slopes.reshape(len(slopes), -1), (wanted.T - places).ravel()
        if (misfit := float(gaps @ gaps)) < least:
            best, least = x, misfit
        step = bounded_step(jacobian @ gaps, jacobian @ jacobian.T, low - x, high - x)
        # Far from the answer a linear step overshoots, so none may move the points past their own spread.
        motion, spread = np.abs(step @ jacobian).max(), np.ptp(places, axis=1).max()
        x = x + step * min(1.0, 0.5 * spread / max(motion, 1e-12))
        if motion < _SETTLED:
            return x
    return best


def bounded_step(gradient: Vector, hessian: Array, low: Vector, high: Vector) -> Vector:
    """The Newton step uphill, with parameters that would leave [low, high] held at their bound."""
    matrix = hessian + np.diag(1e-9 * hessian.diagonal() + 1e-12 * hessian.diagonal().min() + 1e-30)
    step: Vector = cv2.solve(matrix, gradient[:, None])[1][:, 0]
    held = np.zeros(len(step), bool)
    while (outside := (step < low) | (step > high)).any():
        held |= outside
        step = np.clip(step, low, high)
        rest = gradient[~held] - matrix[np.ix_(~held, held)] @ step[held]
        step[~held] = np.linalg.solve(matrix[np.ix_(~held, ~held)], rest)
    return step


class RobustFit(NamedTuple):
    """Motions fitted to offsets.

    Attributes:
        moves: (n, ndim), the fitted offsets.
        left_out: (n, ndim), by how much a fit that leaves each offset out misses it.
        weights: (n,), how much each counted.
        spread: (n,), the variance of each fitted offset, for a unit of the weighted `squares`.
    """

    moves: Points
    left_out: Points
    weights: Vector
    spread: Vector


def squares(residuals: Points, precisions: Array) -> Vector:
    """The squared length of each residual, measured by its own (ndim, ndim) precision."""
    return np.asarray((residuals[:, None] @ precisions @ residuals[..., None])[:, 0, 0])


def fit_robustly(
    basis: Array, offsets: Points, precisions: Array, trust: Vector, scales: Sequence[float]
) -> RobustFit:
    """Fit a sum of motions, (n, ndim, motions), to offsets of which many may be wrong.

    Each of `scales` is a round of reweighting, in which a residual of that length counts for a quarter.
    """
    ndim = offsets.shape[1]
    basis = basis / (np.sqrt((basis * basis).sum(1).mean(0)) + 1e-30)
    flat, firm, moves = basis.reshape(offsets.size, -1), precisions @ basis, np.zeros_like(offsets)
    ridge = 1e-4 * precisions[0].trace() / ndim * np.eye(flat.shape[1])
    for scale in scales:
        weights = trust / (1 + squares(offsets - moves, precisions) / scale**2) ** 2
        weighted = weights[:, None, None] * firm
        rows = weighted.reshape(flat.shape)
        inverse = np.linalg.inv(flat.T @ rows + (weights.sum() + 1e-8) * ridge)
        moves = basis @ (inverse @ (offsets.ravel() @ rows))
    reach = basis @ inverse
    rest = (1 + 1e-6) * np.eye(ndim) - reach @ weighted.swapaxes(1, 2)
    left_out = np.linalg.solve(rest, (offsets - moves)[..., None])[..., 0]
    return RobustFit(moves, left_out, weights, (reach * basis).sum((1, 2)))
