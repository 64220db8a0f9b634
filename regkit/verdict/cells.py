"""The overlap in small cells: how alike each is, and the fraction of a sample by which it is off."""

from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Array, Points
from regkit.geometry.matrices import project
from regkit.kernels import kernels_for
from regkit.verdict.block_matching import BlockMatches

_FILLED = 0.6  # share of a cell's samples that must be valid
_SOFT = 0.05  # of a cell's firmness, added in every direction, so that an edge does not slide along itself


class Cells(NamedTuple):
    """Sums over each cell of two images' bands. Lengths are in the reference's pixels.

    Attributes:
        centres: (n, ndim).
        energies: (2, n), the mean squares of the reference's bands and the moving image's.
        correlations: (n,), from -1 to 1.
        slopes: (n, ndim), of the bands' mean product, for each sample that the moving image is shifted by.
        tensors: (n, ndim, ndim), minus that product's second derivatives.
        side: A cell's side.
        spacing: From one sample to the next.
    """

    centres: Points
    energies: Array
    correlations: Array
    slopes: Points
    tensors: Array
    side: float
    spacing: float

    def matches(self, chosen: Array) -> BlockMatches:
        """Where the chosen cells would go, by one step of Lucas and Kanade. It holds to half a sample."""
        ndim, signs = self.centres.shape[1], np.sign(self.correlations[chosen])[:, None]
        tensors = self.tensors[chosen] * signs[..., None]
        # Noise can leave the tensor that two images share with a direction in which it is negative.
        values, axes = np.linalg.eigh(tensors)
        values = np.maximum(values, 0)
        values += _SOFT * values.mean(1, keepdims=True) + 1e-20
        tensors = axes * values[:, None] @ axes.swapaxes(1, 2)
        offsets = np.clip(np.linalg.solve(tensors, (self.slopes[chosen] * signs)[..., None])[..., 0], -2, 2)
        precisions = ndim * tensors / values.sum(1)[:, None, None] / self.spacing**2
        heights, agree = np.abs(self.correlations[chosen]), np.ones(len(offsets), bool)
        return BlockMatches(
            self.centres[chosen], offsets * self.spacing, heights, precisions, agree, self.side, self.spacing
        )

    @classmethod
    def joined(cls, parts: "list[Cells]") -> "Cells":
        """Those of several windows at one resolution."""
        centres, energies, *rest, sides, spacings = zip(*parts, strict=True)
        correlations, slopes, tensors = map(np.concatenate, rest)
        return cls(
            np.concatenate(centres), np.hstack(energies), correlations, slopes, tensors, sides[0], spacings[0]
        )


def cells_of(
    squares: list[Array],
    slopes: list[Array],
    tensor: dict[tuple[int, int], Array],
    valid: Array,
    side: int,
    to_reference: Array,
) -> Cells:
    """Pool each sample's terms: the two bands' squares and their product, the slopes, and the tensor."""
    ndim, kernels, spacing = valid.ndim, kernels_for(valid.ndim), float(to_reference[0, 0])
    shape = tuple(max(length // side, 1) for length in valid.shape)
    size = np.minimum(valid.shape, side)
    first = (np.array(valid.shape) - size * shape) // 2
    window = tuple(map(slice, first.tolist(), (first + size * shape).tolist()))
    cover = kernels.pool(valid[window], shape)
    chosen = np.nonzero(cover >= _FILLED * cover.max() + 1e-9)

    def mean(values: Array) -> Array:
        return np.asarray(
            kernels.pool(values[window] * valid[window], shape)[chosen] / cover[chosen], np.float64
        )

    own, other, shared = map(mean, squares)
    tensors = np.empty((len(own), ndim, ndim))
    for (a, b), values in tensor.items():
        tensors[:, a, b] = tensors[:, b, a] = mean(values)
    centres = project(to_reference, (first + (np.column_stack(chosen) + 0.5) * size - 0.5)[:, ::-1])
    correlations, rises = shared / np.sqrt(own * other + 1e-30), np.column_stack([*map(mean, slopes)])
    return Cells(centres, np.array([own, other]), correlations, rises, tensors, side * spacing, spacing)


def groups_of(linked: Array) -> Array:
    """Given which places are linked, (n, n), each one's connected component: 0 for the largest, and so on."""
    labels = np.arange(len(linked))
    while ((lowest := np.where(linked, labels, len(labels)).min(1)) != labels).any():
        labels = lowest
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def spread_of(points: Points) -> float:
    """The area, or volume, of an evenly filled box whose points would spread as these do."""
    count, ndim = points.shape
    return float(np.sqrt(12**ndim * abs(np.linalg.det(np.cov(points.T))))) if count > ndim + 1 else 0.0
