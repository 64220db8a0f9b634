"""Registration problems made from samples, by a known distortion and noise."""

import math
from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Points, Shape
from regkit.base.errors import InputError
from regkit.evaluation.samples import Sample
from regkit.files.read import as_image
from regkit.geometry import terms
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, translation
from regkit.geometry.parameters import by_name
from regkit.geometry.transform import Planar
from regkit.images.image import Image
from regkit.metrics import shared_points
from regkit.warping import warp


@attrs.frozen(eq=False)
class Trial:
    """Two grey images, and points of the moving one with where they belong in the reference."""

    name: str
    reference: Image
    moving: Image
    landmarks: tuple[Points, Points] | None = None
    distortion: Mapping[str, float] = attrs.Factory(dict)
    noise: float = 0.0

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """The sample, without the pixel sizes and georeferencing that a distortion would belie."""
        reference = _grey(sample.reference, "reference")
        moving = reference if sample.moving is None else _grey(sample.moving, "moving")
        if sample.landmarks is None and reference.frame != moving.frame:
            raise InputError(f"{sample.name}: the images differ in shape, so they need landmarks")
        return cls(sample.name, reference, moving, sample.landmarks)

    def points(self) -> tuple[Points, Points]:
        """Where inaccuracy is measured: the landmarks, or else points spread over the overlap."""
        undo = self._undo(self.distortion)
        if self.landmarks is not None:
            return undo.inverse(self.landmarks[0]), self.landmarks[1]
        points = shared_points(undo)
        if not len(points):
            raise InputError(f"{self.name}: the distortion leaves no overlap; narrow its shift")
        return points, undo(points)

    def distorted(self, values: Mapping[str, float]) -> Self:
        """With the moving image so distorted that the transform with these terms undoes it."""
        undo = self._undo(values)
        unchanged = np.array_equal(undo.matrix, np.eye(3))
        # Cubic, so that the distortion does not share the search's own interpolation.
        moving = self.moving if unchanged else warp(self.moving, undo.inverse, interpolation="cubic")
        return attrs.evolve(self, moving=moving, distortion=dict(values))

    def noisy(self, level: float, random: np.random.Generator) -> Self:
        """With Gaussian noise in both images, as a share of each one's standard deviation."""

        def spoiled(image: Image) -> Image:
            spread = float(image.pixels[image.mask].std(dtype=np.float64)) if image.mask.any() else 0.0
            noise = level * spread * random.standard_normal(image.frame.shape, np.float32)
            return attrs.evolve(image, pixels=image.pixels + noise)

        return attrs.evolve(self, reference=spoiled(self.reference), moving=spoiled(self.moving), noise=level)

    def _undo(self, values: Mapping[str, float]) -> Planar:
        frame, centre = self.moving.frame, centre_of(self.moving.frame.shape)
        matrix = translation(*centre) @ terms.compose(**values) @ translation(*-centre)
        return Planar(matrix, reference=frame, moving=frame)


def usual_distortion(shape: Shape) -> Limits:
    return Limits.of({"angle": 30, "scale": (0.8, 1.25), "shift": min(shape) / 10})


def draw(ranges: Limits, random: np.random.Generator) -> dict[str, float]:
    """A value from each range: evenly, or for a scale evenly in its logarithm."""
    return {
        name: math.exp(random.uniform(*np.log(ends)))
        if by_name(name).kind == "scale"
        else random.uniform(*ends)
        for name, ends in ranges.by_term().items()
    }


def _grey(source: object, role: str) -> Image:
    image = as_image(source, role=role)
    grey = image.grey()
    return Image.of(grey.astype(np.result_type(grey.dtype, np.float32)), mask=image.mask)
