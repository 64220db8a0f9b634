"""The mean of the frames before and after they were aligned: one glance at both shows whether it worked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regkit.base.arrays import Grey
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import inverted
from regkit.geometry.transform import linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.images.windows import is_huge
from regkit.result import Result
from regkit.stack.planes import Levels, Sum, reduced
from regkit.stack.survey import evenly, readable

_ACROSS = {2: 512, 3: 96}  # samples at most
_FRAMES = 12, 64  # that are averaged, least and most; between those, a quarter of them


class Means(NamedTuple):
    """Small grey pictures, in no particular unit, and NaN where no frame lies. A volume's are of one slice.

    Attributes:
        before: The mean of an even sample of the trusted frames, as they lie.
        after: That of the same frames, aligned.
        frames: How many those are.
    """

    before: Grey
    after: Grey
    frames: int


def means_of(read: Callable[[int], Image | Volume], results: Sequence[Result], grid: Frame) -> Means | None:
    """The means on the anchor's `grid`. None if no frame is trusted, or if they are huge."""
    trusted = [index for index, result in enumerate(results) if result.ok]
    if not trusted or (grid.ndim == 2 and is_huge(grid.shape)):
        return None
    chosen = [trusted[at] for at in evenly(len(trusted), int(np.clip(len(trusted) // 4, *_FRAMES)))]
    shape, to_samples = reduced(grid, _ACROSS[grid.ndim])
    before, after, levels = Sum(shape), Sum(shape), None
    for index, frame in readable(read, chosen):
        levels, (own, from_frame) = levels or Levels.of(frame), reduced(frame.frame, _ACROSS[grid.ndim])
        plane = levels.plane(frame).pooled(own)
        before.add(plane.pooled(shape))
        after.add(
            plane.moved(linear(to_samples) @ results[index].transform @ linear(inverted(from_frame)), shape)
        )
    first, second = (
        np.where(mask, values, np.float32("nan")) for values, mask in (before.mean(), after.mean())
    )
    middle = (shape[0] // 2,) * (grid.ndim - 2)
    return Means(first[middle], second[middle], len(chosen))
