"""What a dense bend says of itself: whether the way back agrees with it, and how far it squeezes."""

import attrs
import numpy as np

from regkit.base.arrays import Array, Grey, Matrix, Points, Shape
from regkit.engine.picture import Picture
from regkit.geometry.bspline import BSplineTransform
from regkit.geometry.matrices import indices, inverted, project, scale_of, scaling, translation
from regkit.geometry.spline import determinants
from regkit.geometry.transform import linear
from regkit.kernels import kernels_for
from regkit.verdict.left_behind import left_behind
from regkit.verdict.likeness import Likeness, likeness_of

_ACROSS = {2: 64, 3: 22}  # samples across the overlap, for images and for volumes
# The bend's error for each pixel of gap. Two images' fits share some of theirs; a volume's way back is rough.
_OWN = {2: 1.2, 3: 0.6}
_BETTER = 0.25  # of correlation: a bend that matches this much better there has 1/e of its share in a gap
_ASTRAY = 0.15  # samples; with a smaller mean gap both have found the same match
_COARSER = 3.0  # times further apart that the way back's control points may be, before that is allowed for
_MISSED = 0.03  # of their further spacing: the detail of a bend that they then pass over
_BLUR = 1.0  # samples: two fits also agree by accident, at single places


@attrs.frozen(eq=False)
class CoarseMap:
    """Values on a coarse grid over the reference, which are NaN outside the overlap.

    Attributes:
        matrix: From its samples to the reference's pixels.
    """

    values: Grey
    matrix: Matrix

    def mean(self, weights: Grey) -> float:
        """Over the overlap."""
        return float(np.nansum(self.values * weights) / (weights[np.isfinite(self.values)].sum() + 1e-9))

    def at(self, points: Points) -> Array:
        """The nearest value to each point of the reference."""
        places = np.rint(project(inverted(self.matrix), points)).astype(int)
        return np.asarray(self.values[*np.clip(places[:, ::-1], 0, np.array(self.values.shape) - 1).T])

    def on(self, shape: Shape, to_reference: Matrix) -> Grey:
        """The values on a grid of this shape, which a matrix places on the reference."""
        values = np.pad(self.values, 1, constant_values=np.nan)  # resampling repeats the edge
        mapping = translation(*[1] * len(shape)) @ inverted(self.matrix) @ to_reference
        sources = [np.nan_to_num(values), np.isfinite(values).astype(np.float32)]
        sums, weights = kernels_for(len(shape)).resample(sources, mapping, shape)
        return np.divide(sums, weights, out=np.full(shape, np.nan, np.float32), where=weights > 0.5)


@attrs.frozen(eq=False)
class Consistency:
    """A dense bend, held against one that was fitted the other way round, on coarser samples.

    Attributes:
        gaps: How far from its start each point of the reference ends, after going there by one and back
            by the other, less the other's own part in that. In a part that both left behind, it is how far
            that is from its match.
        growths: The factor by which the bend changes the area or volume there.
        detail: From 0 to 1, how far the reference shows anything there. Only such places count in means.
        torn: How far such a part has jumped, in the reference's pixels, or 0.
    """

    gaps: CoarseMap
    growths: CoarseMap
    detail: Grey
    torn: float = 0.0

    @property
    def gap(self) -> float:
        """The mean gap."""
        return self.gaps.mean(self.detail)


def consistency_of(
    reference: Picture,
    moving: Picture,
    forward: BSplineTransform,
    backward: BSplineTransform,
    torn: float = 0.0,
) -> Consistency:
    """`forward` takes the moving picture to the reference, and `backward` the reference to it.

    `torn` is the jump that an earlier fit left behind.
    """
    ndim, kernels, flat = reference.ndim, kernels_for(reference.ndim), forward.planar
    (low, high), (least, most) = reference.bounds(), moving.bounds(flat.matrix)
    low, high = np.maximum(low, least), np.minimum(high, most)
    sides = np.maximum(high - low, 1)
    step = float(sides.prod() ** (1 / ndim)) / _ACROSS[ndim]
    shape = tuple((sides / step + 2).astype(int).tolist()[::-1])
    matrix = translation(*low) @ scaling(step, ndim=ndim)
    points, there = project(matrix, indices(shape)), (forward.inverse @ linear(matrix)).map_pixels(shape)
    inside = (reference.covers(points) & moving.covers(there.reshape(-1, ndim))).reshape(shape)
    gaps = np.linalg.norm(backward.inverse(there) - points.reshape(there.shape), axis=-1)
    gaps = np.maximum(_OWN[ndim] * gaps - _roughness(forward, backward), 0)
    likeness = likeness_of(reference, moving, forward)
    if likeness and gaps[inside].sum() > _ASTRAY * step * inside.sum():
        ahead = _correlations(likeness, points) - _correlations(
            likeness_of(moving, reference, backward), there
        )
        gaps *= np.exp(-np.square(np.maximum(ahead, 0) / _BETTER)).reshape(shape)
    total, weight = (kernels.blur(each.astype(np.float32), _BLUR) for each in (gaps * inside, inside))
    gaps = total / np.maximum(weight, 1e-6)
    if missed := likeness and left_behind(likeness, forward, torn):
        gaps = np.fmax(gaps, CoarseMap(missed.distances, missed.matrix).on(shape, matrix))
    bent = np.moveaxis(flat(there), -1, 0) / step
    growths = determinants([np.gradient(bent, axis=ndim - axis) for axis in range(ndim)])
    maps = (np.where(inside, each, np.nan) for each in (gaps, growths))
    apart, grown = (CoarseMap(each.astype(np.float32), matrix) for each in maps)
    detail = np.ones(shape, np.float32)
    if likeness:
        detail = CoarseMap(likeness.detail, inverted(likeness.pair.matrix)).at(points).reshape(shape)
    return Consistency(apart, grown, detail, torn=missed.jump if missed else 0.0)


def _roughness(forward: BSplineTransform, backward: BSplineTransform) -> float:
    """The gap that the way back leaves by being far coarser, as it is for a whole slide."""
    spacing = backward.grid.x.spacing * scale_of(forward.planar.matrix[:-1, :-1])
    return _MISSED * max(spacing - _COARSER * forward.grid.x.spacing, 0)


def _correlations(likeness: Likeness | None, points: Points) -> Array:
    """Those nearest to these points of its reference."""
    points = points.reshape(-1, points.shape[-1])
    if likeness is None:
        return np.zeros(len(points))
    return CoarseMap(likeness.correlations, inverted(likeness.pair.matrix)).at(points)
