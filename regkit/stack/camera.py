"""Taking out of each frame what the camera put there, before it is fitted. The output keeps it all."""

from collections.abc import Sequence

import attrs
import numpy as np

from regkit.base.arrays import Grey
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.stack.planes import Levels, Plane

_BANDED = 0.12  # share of the steps from one line to the next, in energy, that all of a line has in common


@attrs.frozen
class Camera:
    """What is known of the camera.

    Attributes:
        levels: For making planes of its frames.
        banded: The axes along which each line has an offset of its own. It may change from frame to frame.
        pattern: What is fixed to it, once those offsets are out.
    """

    levels: Levels
    banded: tuple[int, ...] = ()
    pattern: Grey | None = attrs.field(default=None, eq=False)

    def plane(self, frame: Image | Volume) -> Plane:
        """The frame without either."""
        values, mask = self.levels.plane(frame)
        for axis in self.banded:
            counts = np.maximum(mask.sum(axis, np.float32, keepdims=True), 1)
            values = (values - values.sum(axis, keepdims=True) / counts) * mask
        # A frame that was dropped, and is all one value, holds no pattern.
        if self.pattern is not None and self.pattern.shape == mask.shape and np.ptp(values):
            values = (values - self.pattern) * mask
        return Plane(values, mask)

    def undone(self, frame: Image | Volume) -> Image | Volume:
        """The same as an image or a volume: the frame itself, if there is nothing to take out."""
        return self.plane(frame).on(frame.frame) if self.banded or self.pattern is not None else frame


def banded_along(planes: Sequence[Plane]) -> tuple[int, ...]:
    """The axes along which the lines of these images stand out as wholes: 1 for rows, and 0 for columns."""

    def share(plane: Plane, axis: int) -> float:
        steps = np.diff(plane.painted(), axis=1 - axis)
        common = np.sort(steps, axis).take(steps.shape[axis] // 2, axis)
        return float(np.mean(common * common) / (np.mean(steps * steps) + 1e-30))

    axes = (0, 1) if planes[0].mask.ndim == 2 else ()
    lit = [plane for plane in planes if np.ptp(plane.values)] or planes
    # A scene's own stripes would seldom stay exactly level in all of them.
    return tuple(axis for axis in axes if all(share(plane, axis) > _BANDED for plane in lit))
