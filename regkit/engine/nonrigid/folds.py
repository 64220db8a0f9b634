"""Keeping a dense field from folding, by smoothing it where it comes near to that.

It is the net of control points that is kept open. The spline is a smoothed copy of its net.
"""

import itertools

import numpy as np

from regkit.base.arrays import Array
from regkit.geometry.spline import cofactors, cross
from regkit.kernels import kernels_for

_PINCHED = 0.05  # a corner of the net whose area or volume shrinks to this share is eased
_OPEN = 0.02  # and none is left under this one
_BLUR = 0.7  # cells
_MOST_ROUNDS = 40  # a fold that outlasts them is too broad to be smoothed away, and the whole bend is shrunk
_PATIENCE = 4  # rounds, after which each one eases a wider region, since a knot may be held from outside


def corner_areas(shifts: Array) -> Array:
    """At each control point, the least area or volume that its links span. `shifts` are in cells."""
    ndim, links = len(shifts), []
    for axis in range(ndim):
        shape = list(shifts.shape)
        shape[ndim - axis] += 1
        along = np.zeros(shape, np.float32)  # the outermost links lead to copies of their own ends
        lined, ends = (np.moveaxis(each, ndim - axis, 0) for each in (along, shifts))
        np.subtract(ends[1:], ends[:-1], out=lined[1:-1])
        along[axis] += 1
        links.append([np.moveaxis(part, 0, ndim - axis) for part in (lined[:-1], lined[1:])])
    least = np.full(shifts.shape[1:], np.inf, np.float32)
    for others in itertools.product(*links[1:]):
        normal = cross(*others) if ndim == 3 else cofactors([*others, *others])[0]
        for link in links[0]:
            np.minimum(least, np.einsum("i...,i...->...", link, normal), out=least)
    return least


def eased(shifts: Array, areas: Array, reach: int = 0) -> Array:
    """The shifts, smoothed once about the control points whose `corner_areas` are pinched."""
    if not (pinched := areas < _PINCHED).any():
        return shifts
    kernels = kernels_for(len(shifts))
    where = kernels.dilate(pinched.view(np.uint8), reach) if reach else pinched
    share = np.minimum(2 * kernels.blur(where.astype(np.float32), _BLUR), np.float32(0.5 + 0.5 * bool(reach)))
    return np.asarray(shifts + share * (np.array([kernels.blur(each, _BLUR) for each in shifts]) - shifts))


def unfolded(shifts: Array) -> Array:
    """The shifts, eased until nothing is near to folding."""
    for done in itertools.count():
        if not (areas := corner_areas(shifts)).min() < _OPEN:
            break
        shifts = eased(shifts, areas, done // _PATIENCE) if done < _MOST_ROUNDS else shifts * np.float32(0.9)
    return shifts
