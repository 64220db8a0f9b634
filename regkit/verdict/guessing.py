"""Choosing a best attempt among answers that the edges cannot support, as on smooth functional images."""

import math

import numpy as np

from regkit.base.arrays import Array
from regkit.engine.candidate import scale_at_centre
from regkit.engine.picture import Picture
from regkit.geometry.matrices import inverted, local_linear, scaling, squeeze_of, translation
from regkit.geometry.transform import Transform

_SAMPLES = 64  # across the reference
_BINS = 12
# What each cue is worth, beside one for lying near the start. They only order answers that are not trusted.
_EDGES, _SHADES, _DISTORTION = 0.4, 12.0, 6.0
_NOISE = 4.0  # significance below which the edges say nothing


def plausibility(
    reference: Picture, moving: Picture, transform: Transform, significance: float, far: float
) -> float:
    """Higher for shades that depend on each other over most of the images, with little distortion.

    `significance` is that of the edges, and `far` goes from 0 at the start to 1 far from it.
    """
    scale = scale_at_centre(moving, transform)
    distortion = abs(math.log(moving.size * scale / reference.size))
    distortion += math.log(squeeze_of(local_linear(transform.matrix, moving.centre)))
    low, high = reference.bounds(np.eye(3))
    stride = math.sqrt(reference.area) / _SAMPLES
    width, height = ((high - low) / stride + 1).astype(int).tolist()
    grid = translation(*low) @ scaling(stride)
    first, first_valid = reference.sample(grid, (height, width), stride)
    second, second_valid = moving.sample(inverted(transform.matrix) @ grid, (height, width), stride / scale)
    shared = (first_valid > 200) & (second_valid > 200)
    overlap = np.count_nonzero(shared) * stride**2 / min(reference.area, moving.area * scale**2)
    shades = math.sqrt(_information(first[shared], second[shared])) * min(overlap, 1)
    return _EDGES * max(significance, _NOISE) + _SHADES * shades - _DISTORTION * distortion - far


def _information(first: Array, second: Array) -> float:
    """Mutual information, less what so few samples show by chance."""
    if len(first) < _BINS**2:
        return 0.0
    joint = np.histogram2d(first, second, _BINS)[0] / len(first)
    apart = np.outer(joint.sum(1), joint.sum(0))
    seen = joint > 0
    return max(
        float(joint[seen] @ np.log(joint[seen] / apart[seen])) - (_BINS - 1) ** 2 / (2 * len(first)), 0.0
    )
