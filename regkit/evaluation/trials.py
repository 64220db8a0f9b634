"""Registration problems made from samples, by a known distortion and noise."""

import math
from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from regkit.base.arrays import Points
from regkit.base.errors import InputError
from regkit.evaluation.samples import Sample
from regkit.files.rasters import as_raster, check_pair
from regkit.geometry import terms
from regkit.geometry.frame import Frame
from regkit.geometry.limits import Limits
from regkit.geometry.matrices import centre_of, identity, project, translation
from regkit.geometry.parameters import by_name
from regkit.geometry.transform import Linear, Planar
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.metrics import shared_points
from regkit.warping import warp


@attrs.frozen(eq=False)
class Trial:
    """Two grey images or volumes, and points of the moving one with where they belong in the reference."""

    name: str
    reference: Image | Volume
    moving: Image | Volume
    landmarks: tuple[Points, Points] | None = None
    distortion: Mapping[str, float] = attrs.Factory(dict)
    noise: float = 0.0

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """The sample. Images lose the pixel sizes and georeferencing that a distortion would belie."""
        reference = _grey(sample.reference, "reference")
        moving = reference if sample.moving is None else _grey(sample.moving, "moving")
        check_pair(reference.frame, moving.frame)
        if sample.landmarks is not None and sample.landmarks[0].shape[1] != reference.frame.ndim:
            raise InputError(f"{sample.name}: its landmarks need {reference.frame.ndim} coordinates each")
        placed = reference.frame.anatomy and moving.frame.anatomy
        if sample.landmarks is None and not placed and reference.frame != moving.frame:
            raise InputError(f"{sample.name}: the images differ in shape, so they need landmarks")
        return cls(sample.name, reference, moving, sample.landmarks)

    def points(self) -> tuple[Points, Points]:
        """Where inaccuracy is measured: the landmarks, or else points spread over the overlap."""
        undo = self._undo(self.distortion)
        if self.landmarks is not None:
            return undo.inverse(self.landmarks[0]), self.landmarks[1]
        if self.reference.frame.ndim == 3:
            undo = Linear.from_world(undo.world, reference=self.reference.frame, moving=self.moving.frame)
        points = shared_points(undo)
        if not len(points):
            raise InputError(f"{self.name}: the distortion leaves no overlap; narrow its shift")
        return points, undo(points)

    def distorted(self, values: Mapping[str, float]) -> Self:
        """With the moving image so distorted that the transform with these terms undoes it."""
        undo = self._undo(values)
        unchanged = np.allclose(undo.matrix, identity(undo.ndim), rtol=0, atol=1e-12)
        # Cubic, so that the distortion does not share the search's own interpolation.
        moving = self.moving if unchanged else warp(self.moving, undo.inverse, interpolation="cubic")
        return attrs.evolve(self, moving=moving, distortion=dict(values))

    def noisy(self, level: float, random: np.random.Generator) -> Self:
        """With Gaussian noise in both images, as a share of each one's standard deviation."""

        def spoiled(image: Image | Volume) -> Image | Volume:
            values = np.asarray(image)
            spread = float(values[image.mask].std(dtype=np.float64)) if image.mask.any() else 0.0
            values = values + level * spread * random.standard_normal(image.frame.shape, np.float32)
            return (
                image.replace(voxels=values)
                if isinstance(image, Volume)
                else attrs.evolve(image, pixels=values)
            )

        return attrs.evolve(self, reference=spoiled(self.reference), moving=spoiled(self.moving), noise=level)

    def _undo(self, values: Mapping[str, float]) -> Linear:
        frame, centre = self.moving.frame, centre_of(self.moving.frame.shape)
        if frame.ndim == 3:
            centre = project(frame.affine, centre)
            world = translation(*centre) @ terms.compose_3d(**values) @ translation(*-centre)
            return Linear.from_world(world, reference=frame, moving=frame)
        matrix = translation(*centre) @ terms.compose(**values) @ translation(*-centre)
        return Planar(matrix, reference=frame, moving=frame)


def usual_distortion(frame: Frame) -> Limits:
    """A volume's header gives its size, so that stays."""
    if frame.ndim == 3:
        return Limits.of({"angle": 30, "shift": min(np.multiply(frame.shape[::-1], frame.spacing)) / 10})
    return Limits.of({"angle": 30, "scale": (0.8, 1.25), "shift": min(frame.shape) / 10})


def draw(ranges: Limits, random: np.random.Generator, ndim: int = 2) -> dict[str, float]:
    """A value from each range: evenly, or for a scale evenly in its logarithm. In 3-D, the axis is any."""
    ranges.check_dimension(ndim, "distortion")
    values = {
        name: math.exp(random.uniform(*np.log(ends)))
        if by_name(name).kind == "scale"
        else random.uniform(*ends)
        for name, ends in ranges.by_term(ndim).items()
    }
    if ndim == 3 and "angle" in values:
        axis = random.standard_normal(3)
        turn = values.pop("angle") * axis / np.linalg.norm(axis)
        return {f"angle_{name}": part for name, part in zip("xyz", turn.tolist(), strict=True)} | values
    return values


def _grey(source: object, role: str) -> Image | Volume:
    image = as_raster(source, role=role)
    grey = image.grey()
    grey = grey.astype(np.result_type(grey.dtype, np.float32))
    return (
        Volume.of(grey, image.frame, mask=image.mask) if grey.ndim == 3 else Image.of(grey, mask=image.mask)
    )
