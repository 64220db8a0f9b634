"""Measuring a misfit that is finer than a bend can follow.

Tiles average it away, and the way back misses it alike. But each sample pulls the way that it is off, and
samples a little apart share that pull and not their noise.
"""

import math

import numpy as np

from regkit.base.arrays import Array
from regkit.engine.band_pass import BandPass
from regkit.engine.picture import Picture
from regkit.geometry.matrices import indices
from regkit.geometry.transform import Transform
from regkit.kernels import kernels_for
from regkit.verdict.block_matching import block_sums
from regkit.verdict.overlap import Overlap

_APART = 4  # samples along each axis: nearer ones share noise, and further ones miss the finest ripples
_REGION = 6.0  # samples of blur over which the two images have one contrast
_EMPTY = 0.3  # of the mean energy: keeps empty regions from being raised to the level of the others
_BLOCK = 12  # samples along the side of a block whose noise is independent of its neighbours'
_CORE = 14  # voxels each way from a volume's middle, which stand for all of it


def ripple_of(reference: Picture, moving: Picture, bend: Transform) -> float:
    """The root mean square of that misfit where there is detail, in the reference's pixels."""
    within = None
    if bend.ndim == 3:
        places = bend(moving.probes)
        inside = places[reference.covers(places)]
        middle = np.median(inside, axis=0) if len(inside) else reference.centre
        within = middle - _CORE, middle + _CORE
    if not (patches := Overlap.patches(reference, moving, bend, BandPass(), within)):
        return 0.0
    blocks = np.concatenate([_products(patch) for patch in patches], axis=-1)
    (pulls, firmness), (stray, unsure) = blocks.sum(-1), np.linalg.norm(blocks, axis=-1)
    squares = (pulls - stray) / np.maximum(np.abs(firmness) + unsure, 1e-30)
    # A ripple is most alike along its crests, whichever way those run.
    return math.sqrt(np.maximum(squares.max(0), 0).sum()) * patches[0].spacing


def _products(patch: Overlap) -> Array:
    """(2, directions, axes, blocks): each sample's pull times its neighbour's, and the same of firmness."""
    ndim, kernels = patch.mask.ndim, kernels_for(patch.mask.ndim)
    (a,), (b,) = patch.first, patch.second
    aa, bb, ab = (kernels.blur(each, _REGION) for each in (a * a, b * b, a * b))
    scale = np.sqrt((aa + _EMPTY * aa.mean()) * (bb + _EMPTY * bb.mean())) + 1e-15
    weight, slopes = ab / scale / scale * kernels.erode(patch.mask, 1), kernels.gradients(np.array([a, b]))
    fields = weight * np.array([[(a * db - b * da) / 2 for da, db in slopes], [da * db for da, db in slopes]])
    steps = (indices((3,) * ndim)[: 3**ndim // 2] - 1).astype(int) * _APART
    products = (fields * np.roll(fields, step, tuple(range(-ndim, 0))) for step in steps)
    sums = [[[block_sums(each, _BLOCK).ravel() for each in kind] for kind in product] for product in products]
    return np.swapaxes(sums, 0, 1)
