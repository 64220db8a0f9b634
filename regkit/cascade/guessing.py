"""Choosing a best attempt among answers that the edges cannot support, as on smooth functional images."""

import math
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Bands, Mask
from regkit.engine import histogram
from regkit.engine.candidate import scale_at_centre
from regkit.engine.likening import MatchedBlur
from regkit.engine.picture import Picture
from regkit.geometry.matrices import inverted, local_linear, scaling, squeeze_of, translation
from regkit.geometry.transform import Transform

_SAMPLES = 64**2  # over the reference
_BINNING = histogram.Binning(bins=24)
_FEWEST = 144  # samples
_NOISE = 5.3  # significance that a search finds by chance, and below which the edges say less


class _Worth(NamedTuple):
    """What each cue is worth, beside one for lying near the start. They only order untrusted answers."""

    edges: float
    faint_edges: float
    shades: float
    distortion: float


# Between sharp images, any two broad gradients pass for shades that depend on each other.
_SHARP, _SMOOTH, _VOLUMES = _Worth(0.7, 0.4, 2, 2.5), _Worth(0.7, 0.1, 12, 6), _Worth(0.7, 0.25, 12, 6)


def plausibility(
    reference: Picture,
    moving: Picture,
    transform: Transform,
    significance: float,
    far: float,
    zoomed: float | None,
) -> float:
    """Higher for shades that depend on each other over most of the images, with little distortion.

    `significance` is that of the edges, and `far` grows from 0 at the start. `zoomed` goes
    from 0 to 1 away from the scale that the pixel sizes give. Without it, like footprints are likeliest.
    """
    scale = scale_at_centre(moving, transform)
    distortion = abs(math.log(moving.size * scale / reference.size)) if zoomed is None else zoomed / 2
    distortion += math.log(squeeze_of(local_linear(transform.matrix, moving.centre)))
    worth = _SHARP if reference.ndim == 2 else _VOLUMES
    # Thin parts that only one image shows would favour the brain laid on the scalp.
    if reference.ndim == 2 and (softened := MatchedBlur().prepare(reference, moving)):
        worth, (reference, moving) = _SMOOTH, softened
    (low, high), ndim = reference.bounds(), reference.ndim
    stride = (reference.area / _SAMPLES) ** (1 / ndim)
    shape = tuple(((high - low) / stride + 1).astype(int).tolist()[::-1])
    grid = translation(*low) @ scaling(stride, ndim=ndim)
    first, first_valid = reference.sample(grid, shape, stride)
    second, second_valid = moving.sample(inverted(transform.matrix) @ grid, shape, stride / scale)
    shared = (first_valid > 200) & (second_valid > 200)
    overlap = np.count_nonzero(shared) * stride**ndim / min(reference.area, moving.area * scale**ndim)
    shades = math.sqrt(_information(first[None], second[None], shared)) * min(overlap, 1)
    edges = worth.edges * max(significance, _NOISE) + worth.faint_edges * min(significance, _NOISE)
    return edges + worth.shades * shades - worth.distortion * distortion - far


def _information(first: Bands, second: Bands, shared: Mask) -> float:
    """Mutual information, less what so few samples show by chance."""
    if np.count_nonzero(shared) < _FEWEST:
        return 0.0
    both = [histogram.Binned(_BINNING.fit(b, shared)(b), shared, _BINNING.bins) for b in (first, second)]
    return max(histogram.information(histogram.joint(*both)) - histogram.spurious_information(*both), 0.0)
