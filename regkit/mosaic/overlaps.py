"""Which tiles overlap, given a matrix from each to the mosaic."""

import numpy as np
from scipy.spatial import KDTree

from regkit.base.arrays import Array, Points

_NEAREST = 12  # tiles that each is compared with: a grid's eight neighbours, and some to spare
_BESIDE = 4  # of those are tried at first
_BROAD = 0.3  # of a tile's side, that two which lie side by side share: less, and they meet at a corner
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def corners(matrices: Array, sizes: Array) -> Array:
    """(tiles, 4, 2): each tile's outline, in order."""
    points = _SQUARE * sizes[:, None] - 0.5
    return np.asarray(points @ matrices[:, :2, :2].swapaxes(1, 2) + matrices[:, None, :2, 2])


def centres(matrices: Array, sizes: Array) -> Points:
    return np.asarray(corners(matrices, sizes).mean(1))


def near_pairs(matrices: Array, sizes: Array) -> tuple[Array, Array]:
    """Pairs (n, 2) of near tiles, and the width and height (n, 2) that each shares. A gap is negative."""
    middles = centres(matrices, sizes)
    nearest = KDTree(middles).query(middles, min(_NEAREST + 1, len(sizes)))[1]
    low, high = np.sort(np.broadcast_arrays(np.arange(len(sizes))[:, None], nearest), axis=0)
    pairs = np.column_stack(np.divmod(np.unique((low * len(sizes) + high)[low != high]), len(sizes)))
    # The lesser of what each sees of the other in its own frame: a turned tile's box is larger than it is.
    shared = []
    for own, other in pairs.T, pairs.T[::-1]:
        outline = corners(np.linalg.inv(matrices)[own] @ matrices[other], sizes[other]) + 0.5
        shared.append(np.minimum(outline.max(1), sizes[own]) - np.maximum(outline.min(1), 0))
    return pairs, np.where((shared[0].min(1) <= shared[1].min(1))[:, None], *shared)


def side_by_side(pairs: Array, shared: Array, sizes: Array, reach: float) -> Array:
    """Whether each pair is among one of its tiles' few broadest. They may lie `reach` apart."""
    broad = (shared > -reach).all(1) & (shared > _BROAD * sizes[pairs].min(1)).any(1)
    areas = np.where(broad, (shared + reach).prod(1), 0).repeat(2)
    order = np.lexsort((-areas, pairs.ravel()))
    owners = pairs.ravel()[order]
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
    return np.asarray(broad & (ranks.reshape(-1, 2) < _BESIDE).any(1))
