"""Signs of a motion that no one shift behind a pattern accounts for."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from regkit.base.arrays import Points, Vector
from regkit.kernels import kernels_for
from regkit.stack.film import Fit, films_of
from regkit.stack.planes import Plane

_FINE, _BROAD = 1 / 128, (1 / 32, 1 / 16, 3 / 32)  # of the frame: the blurs under which it is looked at
_SLIP = 1 / 320  # of the frame; a pattern dilutes what is seen, so the true motion is larger
_HELD = 0.5  # of the broad features' motion, at most, that the detail follows
_PART = 0.58  # of each side, that a corner takes
_ASIDE = 0.35  # radians by which its motion is tried to either side

CORNERS = np.array([(x, y) for y, x in itertools.product((_PART / 2, 1 - _PART / 2), repeat=2)])
"""The middles of the parts that `veering` looks at, as shares of the width and the height."""


def slips(planes: Sequence[Plane], shares: Sequence[float]) -> bool:
    """Whether the broad features move and the fine detail does not, as when a smooth scene is behind dust.

    For each of ever broader views, `shares` has the part of the change that a shift and a turn must explain.
    """
    size = planes[0].mask.size ** (1 / planes[0].mask.ndim)
    for blur, least in zip(_BROAD, shares, strict=False):
        reach, share = _flow(planes, blur * size)
        if share > least and reach > _SLIP * size:
            return _flow(planes, _FINE * size)[0] < _HELD * reach
    return False


def _flow(planes: Sequence[Plane], blur: float) -> tuple[float, float]:
    """How far the planes shift and turn at one scale, in samples, and the share of change so explained."""
    ndim, masks = planes[0].mask.ndim, np.all([plane.mask for plane in planes], axis=0)
    kernels = kernels_for(ndim)
    if not (inner := kernels.inner(masks, math.ceil(1.5 * blur)) > 0).any():
        return 0.0, 0.0
    blurred = (kernels.blur(plane.painted(), blur) for plane in planes)
    bands = np.array([each - kernels.blur(each, 1.7 * blur) for each in blurred])
    mean = bands.mean(0)
    slopes = [each[0][inner] for each in kernels.gradients(mean[None])]
    # Scaled so that a turn counts as the motion that it makes in the usual place.
    places = [(each - each.mean())[inner] / (0.4 * each.max() + 1) for each in np.indices(mean.shape)[::-1]]
    turns = [places[a] * slopes[b] - places[b] * slopes[a] for a in range(ndim) for b in range(a)]
    others = [mean[inner], kernels.blur(mean, blur)[inner]]  # a change of brightness, or of focus
    terms, changes = np.array([*others, *slopes, *turns], float).T, (bands - mean)[:, inner].T
    moved, resting = (np.linalg.lstsq(each, changes)[0] for each in (terms, terms[:, : len(others)]))
    left, whole = (np.square(changes - terms[:, : len(each)] @ each).sum() for each in (moved, resting))
    reach = np.linalg.norm((moved - moved[:, :1])[len(others) :], axis=0).max()
    return float(reach), float((whole - left) / (whole + 1e-30))


def veering(planes: Sequence[Plane], shifts: Points) -> Vector:
    """Radians by which the motion in each of the `CORNERS` points aside from these shifts, as in a turn."""
    across, veers = sideways(shifts), []
    ends = [
        (slice(round(_PART * side)), slice(-round(_PART * side), None)) for side in planes[0].mask.shape[-2:]
    ]
    for rows, columns in itertools.product(*ends):
        part: Any = ..., rows, columns
        films = films_of([Plane(*(each[part].copy() for each in plane)) for plane in planes])
        fit = min((Fit(film, shifts) for film in films), key=lambda each: each.layers.cost)
        left, right = (
            Fit(fit.film, math.cos(turn) * shifts + math.sin(turn) * across).layers.cost - fit.layers.cost
            for turn in (-_ASIDE, _ASIDE)
        )
        # The least of a parabola through the three, if that is near.
        veers.append(_ASIDE * (left - right) / max(2 * (left + right), abs(left - right) / 2, 1e-30))
    return np.array(veers)


def sideways(shifts: Points) -> Points:
    """Their parts along x and y, turned by a right angle."""
    across = np.zeros_like(shifts)
    across[:, 0], across[:, 1] = -shifts[:, 1], shifts[:, 0]
    return across
