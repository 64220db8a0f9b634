"""Normalized cross-correlation of two views at many shifts, each over just the samples that it shares."""

from functools import reduce

import cv2
import numpy as np

from regkit.base.arrays import Array, Bands, Mask, Matrix, trailing
from regkit.engine.peaks import to_summit
from regkit.engine.picture import Picture
from regkit.engine.shifts import ShiftBox
from regkit.engine.spectra import features
from regkit.engine.views import View, whole_view, zoom_for
from regkit.geometry.matrices import (
    centre_of,
    homogeneous,
    indices,
    inverted,
    local_linear,
    project,
    scale_of,
    translation,
)
from regkit.kernels import kernels_for
from regkit.protocols import Decomposition, Measure

_ANYWHERE = 1e9  # a shift that stands for no limit
_THINNEST = 3  # samples across an overlap
_QUIET = 0.02  # of the mean energy: added to an overlap's, so that a flat one matches nothing
_CLOSEST = 0.98  # correlation; past this, a few samples would seem to say more than they can


def upright_views(
    reference: Picture,
    moving: Picture,
    decomposition: Decomposition,
    measure: Measure,
    resolution: int | None,
    pose: Matrix,
) -> tuple[View, View]:
    """What the measure correlates of both whole pictures, at the angle and scale that the pose gives them."""
    part = local_linear(pose, centre_of(moving.shape))
    zoom = zoom_for(reference, moving, scale_of(part), resolution, decomposition.step)
    first, second = (
        view._replace(bands=features(measure, view.bands, view.mask))
        for picture, stretch in ((reference, np.eye(len(part))), (moving, part))
        for view in [whole_view(picture, decomposition, homogeneous(zoom * stretch))]
    )
    return first, second


def overlap_peaks(
    first: View, second: View, box: ShiftBox | None, overlap: float, count: int, share: float
) -> list[tuple[float, Matrix]]:
    """The `count` most significant peaks, each with its matrix from the second picture to the first.

    Significance is Fisher's transform of the correlation, times the root of the shared samples.

    Args:
        first: Bands whose mean is near 0 everywhere, and which are 0 outside their mask.
        second: The same, at the same scale and angle.
        box: The limits on the shift.
        overlap: The least shared area, as a share of the smaller view's.
        share: Peaks with less than this share of the highest one's significance are left out.
    """
    kernels = kernels_for(first.mask.ndim)
    if not (first.mask.any() and second.mask.any()):
        return []
    (a, a_mask, a_start), (b, b_mask, b_start) = _cropped(first), _cropped(second)
    least, most = _reach(box, first, second)
    a_sides, b_sides = np.array(a_mask.shape), np.array(b_mask.shape)
    low = np.maximum(np.floor(least + b_start - a_start)[::-1], _THINNEST - b_sides).astype(int)
    high = np.minimum(np.ceil(most + b_start - a_start)[::-1], a_sides - _THINNEST).astype(int)
    if (high < low).any():
        return []
    shifts = [np.arange(start, stop + 1) for start, stop in zip(low.tolist(), high.tolist(), strict=True)]
    # What wraps round must fall on no shift that is asked for.
    shape = tuple(map(_fast_length, np.maximum.reduce([a_sides - low, b_sides + high, a_sides, b_sides])))

    def correlated(own: Bands, other: Bands) -> Array:
        return np.asarray(kernels.correlate(own, other, shape)[np.ix_(*shifts)])

    a_power, b_power = np.square(a).sum(0), np.square(b).sum(0)
    if a_mask.all() and b_mask.all():
        shared = reduce(np.multiply.outer, map(_shared_lengths, shifts, a_sides, b_sides))
        a_sums = _window_sums(a_power, shifts, b_sides)
        b_sums = _window_sums(b_power, [-along for along in shifts], a_sides)
    else:
        pairs = (a_mask, b_mask), (a_power, b_mask), (a_mask, b_power)
        shared, a_sums, b_sums = (np.maximum(correlated(own[None], other[None]), 0) for own, other in pairs)
    areas = np.count_nonzero(a_mask), np.count_nonzero(b_mask)
    a_sums += shared * np.float32(_QUIET * a_power.sum() / areas[0])
    b_sums += shared * np.float32(_QUIET * b_power.sum() / areas[1])
    likeness = correlated(a, b) / np.sqrt(a_sums * b_sums + np.float32(1e-12))
    heights = np.arctanh(likeness.clip(0, _CLOSEST)) * np.sqrt(shared) * (shared >= overlap * min(areas))
    summits = np.argwhere((heights == kernels.dilate(heights, 2)) & (heights > share * heights.max()))
    summits = summits[np.argsort(-heights[tuple(summits.T)], kind="stable")[:count]]
    back, onward = inverted(first.matrix) @ translation(*a_start), translation(*-b_start) @ second.matrix
    return [
        (float(heights[tuple(at)]), back @ translation(*(low + at + to_summit(likeness, at))[::-1]) @ onward)
        for at in summits
    ]


def _reach(box: ShiftBox | None, first: View, second: View) -> Array:
    """The least and the greatest shift (x, y[, z]) from the samples of `second` to those of `first`."""
    ndim = first.mask.ndim
    if box is None:
        return np.outer([-_ANYWHERE, _ANYWHERE], np.ones(ndim))
    low, high = np.clip([box.low, box.high], -_ANYWHERE, _ANYWHERE)
    places = project(first.matrix @ inverted(box.physical), low + indices((2,) * ndim) * (high - low))
    return np.asarray(np.array([places.min(0), places.max(0)]) - project(second.matrix, box.point))


def _cropped(view: View) -> tuple[Bands, Mask, Array]:
    """The bands and the mask in the box about what is valid, and that box's first (x, y[, z])."""
    window = kernels_for(view.mask.ndim).box(view.mask)
    return trailing(view.bands, *window), view.mask[window], np.array([side.start for side in window[::-1]])


def _fast_length(needed: int) -> int:
    return 2 * cv2.getOptimalDFTSize((int(needed) + 1) // 2)


def _shared_lengths(shifts: Array, own: int, other: int) -> Array:
    return np.asarray(np.minimum(shifts + other, own) - np.maximum(shifts, 0), np.float32)


def _window_sums(values: Array, starts: list[Array], sides: Array) -> Array:
    """The sum within a window of these sides, at each start. The window may overhang."""
    for along, side in zip(starts, sides.tolist(), strict=True):
        places = np.arange(len(values))[:, None] - along
        inside = ((places >= 0) & (places < side)).astype(np.float32)
        values = (values.reshape(len(values), -1).T @ inside).reshape(*values.shape[1:], -1)
    return values
