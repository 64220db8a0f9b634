"""Two images as the engine sees them."""

import numpy as np

from regkit.base.errors import InputError
from regkit.engine.picture import Picture
from regkit.engine.sampling_grid import Pair, SamplingGrid
from regkit.files.read import as_image
from regkit.geometry.transform import Planar, Transform
from regkit.prepared import ImageLike
from regkit.protocols import Decomposition

MOST_PIXELS = 640  # Across an image that is decomposed. Larger ones are reduced, so that a look is quick.


def pictures_of(reference: ImageLike, moving: ImageLike) -> tuple[Picture, Picture]:
    pair = Picture(as_image(reference, role="reference")), Picture(as_image(moving, role="moving"))
    for role, picture in zip(("reference", "moving"), pair, strict=True):
        if picture.blank:
            raise InputError(f"{role}: the image is blank, so there is nothing to look at")
    return pair


def affordable(pictures: tuple[Picture, Picture], decomposition: Decomposition) -> int | None:
    """The resolution to look at: the images' own, unless they are large."""
    large = min(picture.size for picture in pictures) > MOST_PIXELS
    return MOST_PIXELS // decomposition.step if large else None


def aligned_bands(
    reference: ImageLike, moving: ImageLike, transform: Transform | None, decomposition: Decomposition
) -> Pair:
    """Both images' bands on one grid. Without a transform, the images are already aligned."""
    pictures, pose = pictures_of(reference, moving), transform or Planar()
    overlay = SamplingGrid(*pictures, decomposition, affordable(pictures, decomposition), pose, whole=True)
    pair = max(overlay.at(pose), key=lambda pair: int(np.count_nonzero(pair.mask)), default=None)
    if pair is None or not pair.mask.any():
        raise InputError("the images do not overlap under this transform")
    return pair
