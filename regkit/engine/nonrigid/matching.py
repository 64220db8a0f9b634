"""A coarse search for local matches, which finds motion that is too large for a descent to follow.

Each cell scores every shift within its reach. The cells then choose in rounds, each one drawn harder than
the last towards what its neighbours chose, as in Siebert and Heinrich's ConvexAdam.
"""

import itertools

import numpy as np

from regkit.base.arrays import Array, Bands
from regkit.engine.nonrigid.folds import unfolded
from regkit.engine.orientation import Orientation
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import SamplingGrid
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import indices, inverted
from regkit.geometry.separable import separably
from regkit.geometry.spline import ControlGrid, Knots
from regkit.geometry.transform import Linear
from regkit.kernels import kernels_for

RESOLUTION = {2: 64, 3: 32}
"""Samples across, for images and for volumes."""

CELL = 2
"""Samples from one match to the next."""

_FARTHEST = {2: 12, 3: 6}  # samples; a longer reach is searched at a lower resolution
_WINDOW = {2: 2.5, 3: 1.4}  # samples of blur over which a match is scored: less tells neighbours apart better
_NEIGHBOURS = {2: 1.0, 3: 0.55}  # cells of blur, over which choices are shared
_HOMING = 0.002  # of a perfect match, for each sample squared: where nothing tells, the shift is none
_COUPLINGS = (
    0.003,
    0.003,
    0.01,
    0.01,
    0.03,
)  # the same towards the neighbours: more blurs a sliding edge


def locally_matched(
    reference: Picture, moving: Picture, flat: Linear, reach: float
) -> BSplineTransform | None:
    """`flat`, bent to where edges match best within `reach` of the overlap's size. None if none do."""
    ndim, kernels = flat.ndim, kernels_for(flat.ndim)
    resolution = min(RESOLUTION[ndim], round(_FARTHEST[ndim] / reach))
    sampling = SamplingGrid(reference, moving, Orientation(), resolution, flat, whole=True, afresh=True)
    pair = next(sampling.at(flat), None)
    if pair is None or min(pair.mask.shape) < 4 * CELL:
        return None
    first, far = pair.reference * sampling.windows[0].mask, max(round(reach * resolution), 1)
    shifts = indices((2 * far + 1,) * ndim).astype(np.float32) - far
    squares = np.square(shifts).sum(1)
    shifts, squares = (each[squares <= far * (far + 1)] for each in (shifts, squares))
    scores = _correlations(first, pair.moving * pair.mask, shifts.astype(int))
    cells, scores = scores.shape[:-1], scores.reshape(-1, len(shifts)) - _HOMING * squares
    weights = np.square(scores.max(1) - scores.mean(1)).reshape(cells) + 1e-6
    total = kernels.blur(weights, _NEIGHBOURS[ndim])

    def shared(scores: Array) -> Array:
        chosen = shifts[scores.argmax(1)].T.reshape(ndim, *cells)
        return np.array([kernels.blur(along * weights, _NEIGHBOURS[ndim]) / total for along in chosen])

    field = shared(scores)
    for coupling in _COUPLINGS:
        field = shared(scores + coupling * (2 * field.reshape(ndim, -1).T @ shifts.T - squares))
    back = inverted(pair.matrix)
    firsts, spacing = back[:-1, -1] + back[0, 0] * (CELL - 1) / 2, float(back[0, 0]) * CELL
    grid = ControlGrid(*map(Knots, firsts, itertools.repeat(spacing), cells[::-1]))
    return BSplineTransform(flat, grid, unfolded(field / CELL) * spacing)


def _correlations(first: Bands, second: Bands, shifts: Array) -> Array:
    """(*cells, shifts): the bands' product about each cell, as a share of the first's usual energy."""
    shape, far, windows = first.shape[1:], int(shifts.max()), []
    for side in shape[::-1]:
        gaps = np.arange(side) - np.arange((CELL - 1) / 2, side, CELL)[:, None]
        weights = np.exp(-0.5 * (gaps / _WINDOW[len(shape)]) ** 2, dtype=np.float32)
        windows.append(weights / weights.sum(1).max())
    first = first / (np.square(first).sum(0).mean() + 1e-12)
    padded = np.pad(second, [(0, 0), *[(far, far)] * len(shape)])
    found = []
    for corner in (shifts[:, ::-1] + far).tolist():
        moved = padded[:, *(slice(at, at + side) for at, side in zip(corner, shape, strict=True))]
        found.append(separably(np.einsum("c...,c...->...", first, moved), windows))
    return np.ascontiguousarray(np.moveaxis(np.array(found), 0, -1))
