"""Numbers that say how good an alignment is: Alam's four metrics, and Calnegru's inaccuracy."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from regkit.base.arrays import Array, Points, Shape
from regkit.base.errors import InputError
from regkit.files.rasters import as_raster
from regkit.geometry.matrices import lattice
from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.warping import warp

POINTS_ACROSS = 32


@attrs.frozen
class Metrics:
    """How alike two images' grey values are where both have data (Alam, eq. 4.1-4.4).

    They compare alignments of one pair. Between sensors even a perfect one leaves large differences.
    A metric is NaN where it is not defined, as on an empty overlap.

    Attributes:
        rmsd: The root mean square difference, in the images' own units.
        nrmsd: That, as a share of the range of the whole reference's values.
        nccc: The correlation coefficient, from -1 to 1.
        prrmse: `rmsd` over the root of the sum of the reference's values, as the thesis prints it. Despite
            its name it is no percentage, and it falls as the overlap grows.
        pixels: How many of the reference's pixels were compared.
    """

    rmsd: float = math.nan
    nrmsd: float = math.nan
    nccc: float = math.nan
    prrmse: float = math.nan
    pixels: int = 0


def compare(reference: object, moving: object, transform: Transform | None = None) -> Metrics:
    """Alam's metrics of two images or two volumes, each an array, a path, an `Image` or a `Volume`.

    Args:
        reference: The image that stays where it is.
        moving: The image that is warped on to it.
        transform: From `moving` to `reference`. Without it, the images are already on one grid.
    """
    first, second = _grey(reference, "reference"), _grey(moving, "moving")
    if transform is not None:
        second = warp(second, transform.between(reference=first.frame, moving=transform.moving))
    elif first.frame.shape != second.frame.shape:
        raise InputError(f"images of shapes {first.frame.shape} and {second.frame.shape} need a transform")
    shared = first.mask & second.mask
    if not shared.any():
        return Metrics()
    a, b = (np.asarray(image)[shared].astype(np.float64) for image in (first, second))
    rmsd = math.sqrt(np.mean((a - b) ** 2))
    return Metrics(
        rmsd=rmsd,
        nrmsd=_share(rmsd, np.ptp(np.asarray(first)[first.mask])),
        nccc=_share(np.mean((a - a.mean()) * (b - b.mean())), a.std() * b.std()),
        prrmse=math.sqrt(_share(rmsd**2, a.sum())),
        pixels=len(a),
    )


def inaccuracy(found: Transform, truth: Transform, points: ArrayLike | None = None) -> float:
    """The mean distance between where two transforms put the same points (Calnegru, eq. 21).

    Args:
        found: The transform to be judged.
        truth: The right one.
        points: (n, 2), in the moving image. By default they are spread over what the two images share.

    Returns:
        The distance in the reference's pixels, or in millimetres between volumes. Pass both inverses to have
        it in the moving image's.
    """
    truth = truth.between(reference=truth.reference or found.reference, moving=truth.moving or found.moving)
    points = shared_points(truth) if points is None else points
    return mean_distance(in_its_unit(found(points), truth), in_its_unit(truth(points), truth))


def in_its_unit(vectors: Points, transform: Transform) -> Points:
    """Vectors on the reference's grid, so that their lengths are in the transform's `unit`."""
    frame = transform.reference
    return vectors @ frame.affine[:3, :3].T if frame and frame.ndim == 3 else vectors


def mean_distance(points: Points, targets: Points) -> float:
    """The mean distance from each point to its target. A point that is nowhere is infinitely far."""
    if not np.size(points):
        raise InputError("there are no points to measure at; do the images overlap?")
    distance = float(np.linalg.norm(points - targets, axis=-1).mean())
    return math.inf if math.isnan(distance) else distance


def shared_points(transform: Transform) -> Points:
    """Points of the moving image that are spread evenly over what it shares with the reference."""
    if transform.reference is None or transform.moving is None:
        raise InputError("this transform does not know its images' shapes, so give the points to measure at")
    reference, moving = transform.reference.shape, transform.moving.shape
    # A lattice over the larger image may miss the smaller one, so each image's is tried.
    own, theirs = lattice(moving, POINTS_ACROSS), transform.inverse(lattice(reference, POINTS_ACROSS))
    return max(own[_inside(transform(own), reference)], theirs[_inside(theirs, moving)], key=len)


def _grey(source: object, role: str) -> Image | Volume:
    """In floating point, so that warping rounds nothing."""
    image = as_raster(source, role=role)
    grey = image.grey()
    grey = grey.astype(np.result_type(grey.dtype, np.float32), copy=False)
    return (
        Volume.of(grey, image.frame, mask=image.mask)
        if grey.ndim == 3
        else Image(grey, image.mask, image.frame)
    )


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else math.nan


def _inside(points: Points, shape: Shape) -> Array:
    return np.asarray(((points >= -0.5) & (points <= np.subtract(shape[::-1], 0.5))).all(axis=1))
