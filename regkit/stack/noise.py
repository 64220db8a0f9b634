"""How much of one frame is noise."""

import math

import numpy as np

from regkit.base.arrays import Grey
from regkit.kernels import kernels_for
from regkit.kernels.interface import DIFFERENCE, gaussian
from regkit.stack.planes import Plane

_SCALE = 0.8  # pixels of blur, about that under which the last stage compares frames
_SECOND = np.array([1, -2, 1], np.float32)
_ACROSS = {2: 64, 3: 16}  # samples, at which a faint scene shows through its noise
_WHITE = 0.1  # correlation of neighbouring samples
_SPOT = 6.0  # standard deviations


def noise_ratio(plane: Plane) -> float:
    """The gradients' energy that white noise accounts for, over the rest."""
    values, ndim = plane.painted(), plane.mask.ndim
    kernels, taps = kernels_for(ndim), gaussian(_SCALE).ravel()
    inner = kernels.inner(plane.mask, 1)
    variance = _energy(kernels.filter(values, [_SECOND] * ndim) * inner) / 6**ndim
    noise = variance * _energy(np.convolve(taps, DIFFERENCE)) * _energy(taps) ** (ndim - 1) * ndim
    whole = sum(_energy(along * inner) for along in kernels.gradients(kernels.blur(values, _SCALE)[None]))
    return noise / (whole - noise) if whole > noise else math.inf


def is_featureless(plane: Plane) -> bool:
    """Whether it holds nothing but white noise, or not even that, so that no search could place it."""
    factor = max(min(plane.mask.shape) // _ACROSS[plane.mask.ndim], 1)
    window = tuple(slice(side - side % factor) for side in plane.mask.shape)
    part = Plane(*(np.ascontiguousarray(each[window]) for each in plane))
    coarse = part.pooled(tuple(side // factor for side in part.mask.shape))
    if not coarse.mask.any():
        return True
    fine, broad = ((each.values - each.values[each.mask].mean()) * each.mask for each in (plane, coarse))
    is_white = all(np.vdot(each[..., 1:], each[..., :-1]) <= _WHITE * _energy(each) for each in (fine, broad))
    return is_white and bool(np.abs(broad).max() <= _SPOT * broad[coarse.mask].std())


def _energy(values: Grey) -> float:
    return float(np.vdot(values, values))
