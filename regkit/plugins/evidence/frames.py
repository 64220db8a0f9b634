"""Two frames of one camera, laid on each other, in the forms that `fixed_pattern` compares them in."""

import math
from functools import cached_property

import attrs
import numpy as np

from regkit.plugin import (
    Array,
    BandPass,
    Cells,
    Grey,
    Mask,
    Overlap,
    Picture,
    Planar,
    Transform,
    compose,
    quantile,
)
from regkit.plugins.evidence.separation import separated

RESOLUTION, CELL = 128, 10
"""Samples across the frames, and along a cell's side."""

_LARGEST = 1024  # pixels across; larger frames are reduced to this before they are separated
_RULED = 0.98  # correlation of a cell that the pattern rules


@attrs.frozen(eq=False, slots=False)
class Frames:
    """Both pictures, the moving one after `pose`. Each form is made once, when it is asked for."""

    reference: Picture
    moving: Picture
    pose: Transform

    def at(self, pose: Transform) -> "Frames":
        return Frames(self.reference, self.moving, pose)

    def look(self, resolution: int) -> Overlap:
        return Overlap(self.reference, self.moving, self.pose, BandPass(), resolution, afresh=True)

    @cached_property
    def overlap(self) -> Overlap:
        return self.look(RESOLUTION)

    @cached_property
    def cells(self) -> Cells:
        return self.overlap.cells(CELL)

    @property
    def has_cells(self) -> bool:
        """A mask may leave only thin lines."""
        return not self.overlap.empty and len(self.cells.centres) > 0

    @cached_property
    def finely(self) -> tuple[Grey, Grey, Mask]:
        """Both in one unit, on twice the overlap's resolution, and where both are valid."""
        return self._sampled(self.pose, max(self.overlap.spacing / 2, 1))

    def redrawn(
        self, shift: Array | None = None, *, pose: Transform | None = None
    ) -> tuple[Picture, Picture]:
        """Both without what they have in common, under this pose or another, if a scene has this `shift`."""
        first, second, valid = self._whole if pose is None else self._sampled(pose, self._stride)
        first, second = separated(first, second, None if shift is None else shift / self._stride)
        grid = compose(scale=self._stride)
        return self.reference.redrawn(first, valid, grid), self.moving.redrawn(second, valid, grid)

    @property
    def _stride(self) -> float:
        return max(math.sqrt(math.prod(self.reference.shape)) / _LARGEST, 1)

    @cached_property
    def _whole(self) -> tuple[Grey, Grey, Mask]:
        return self._sampled(self.pose, self._stride)

    def _sampled(self, pose: Transform, stride: float) -> tuple[Grey, Grey, Mask]:
        reference, moving = self.reference, self.moving
        shape, grid = tuple(int(side / stride) for side in reference.shape), compose(scale=stride)
        back = pose.inverse @ Planar(grid)
        mappings = grid, back.matrix if isinstance(back, Planar) else back.map_pixels(shape)
        frames, valid = [], np.ones(shape, bool)
        as_they_lie = stride == 1 and (pose(moving.probes) == moving.probes).all()
        for picture, mapping in zip((reference, moving), mappings, strict=True):
            pixels, weight = picture.sample(mapping, shape, stride)
            valid &= weight > 200
            # Unblurred, hot pixels are easier to tell.
            frames.append(np.where(picture.mask, picture.pixels, pixels) if as_they_lie else pixels)
        # The pattern is equally strong in both, so the cells that it rules give the ratio of their units.
        same = self.cells.energies[:, self.cells.correlations > _RULED]
        gain = math.sqrt(quantile(same[0] / same[1])) if same.shape[1] >= 4 else moving.unit / reference.unit
        return frames[0], frames[1] * np.float32(gain), valid
