"""Two images as the engine sees them."""

import numpy as np

from regkit.base.errors import InputError
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.files.rasters import as_raster, check_pair
from regkit.files.read import as_image
from regkit.geometry.bspline import rescaled
from regkit.geometry.transform import Planar, Transform
from regkit.prepared import ImageLike
from regkit.protocols import Decomposition

MOST_PIXELS = {2: 640, 3: 64}  # Across what is decomposed. More is reduced, so that a look is quick.


def pictures_of(reference: ImageLike, moving: ImageLike) -> tuple[Picture, Picture]:
    first, second = as_raster(reference, role="reference"), as_raster(moving, role="moving")
    check_pair(first.frame, second.frame)
    pair = Picture(first), Picture(second, first.frame)
    for role, picture in zip(("reference", "moving"), pair, strict=True):
        if picture.blank:
            raise InputError(f"{role}: the image is blank, so there is nothing to look at")
    return pair


def between_pictures(transform: Transform, pictures: tuple[Picture, Picture]) -> Transform:
    """A transform between two images, as one between their pictures."""
    return rescaled(transform, pictures[0].from_image, pictures[1].from_image)


def affordable(pictures: tuple[Picture, Picture], decomposition: Decomposition) -> int | None:
    """The resolution to look at: the images' own, unless they are large."""
    most = MOST_PIXELS[pictures[0].ndim]
    return most // decomposition.step if min(picture.size for picture in pictures) > most else None


def aligned_bands(
    reference: ImageLike, moving: ImageLike, transform: Transform | None, decomposition: Decomposition
) -> Pair:
    """Both images' bands on one grid. Without a transform, the images are already aligned."""
    pictures = pictures_of(as_image(reference, role="reference"), as_image(moving, role="moving"))
    pose = between_pictures(transform or Planar(), pictures)
    grid = SamplingGrid(*pictures, decomposition, affordable(pictures, decomposition), pose, whole=True)
    pair = max(grid.at(pose), key=lambda pair: int(np.count_nonzero(pair.mask)), default=None)
    if pair is None or not pair.mask.any():
        raise InputError("the images do not overlap under this transform")
    return pair
