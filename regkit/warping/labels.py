"""Telling a mask or a label image from a picture, where no header says which it is."""

import numpy as np

from regkit.base.arrays import Array
from regkit.images.image import Image

# In labels, a run of one value along a row is seldom a single pixel. In pictures, most runs are.
MOST_SINGLE = 0.25
# A smooth ramp has long runs too, but in steps of 1 that keep their direction.
MOST_STAIRS = 0.5
ROWS = 128  # of each part that are looked at
ENOUGH_RUNS = 100  # to know a picture by, and look no further


def looks_like_labels(image: Image) -> bool:
    """Whether its values are whole numbers, and either just two or in flat patches with sharp edges."""
    if image.corner.dtype.kind not in "iuf":
        return False
    height, width = image.frame.shape
    middle = _Runs()
    if not middle.add(image.crop((slice(height // 2, height // 2 + 2), slice(0, width)))):
        return False
    runs = _Runs()
    return all(runs.add(part) for _, part in image.parts()) and runs.are_labels


class _Runs:
    """Counts of the runs of equal pixels along rows."""

    def __init__(self) -> None:
        self._values: set[float] = set()
        self._count = self._single = self._stairs = 0

    @property
    def are_labels(self) -> bool:
        flat = self._single < MOST_SINGLE * self._count and self._stairs < MOST_STAIRS * self._count
        return len(self._values) == 2 or flat

    def add(self, part: Image) -> bool:
        """Count some rows of a part. False once it is clear that they are a picture's."""
        rows = slice(None, None, -(-part.frame.shape[0] // ROWS))
        pixels = np.atleast_3d(part.pixels)[rows, :, : part.channels][part.mask[rows]]
        if not len(pixels):
            return True
        starts = np.flatnonzero(np.append(True, (pixels[1:] != pixels[:-1]).any(axis=1)))
        firsts: Array = pixels[starts]
        if firsts.dtype.kind == "f" and (firsts != np.rint(firsts)).any():
            return False
        if len(self._values) < 3:
            self._values.update(np.unique(firsts)[:3].tolist())
        steps = np.diff(firsts.astype(float), axis=0)
        gentle = abs(steps).max(axis=1, initial=0) <= 1
        self._count += len(steps)
        self._single += int(np.count_nonzero(np.diff(starts) == 1))
        self._stairs += int(
            np.count_nonzero(gentle[1:] & gentle[:-1] & ((steps[1:] * steps[:-1]).sum(1) >= 0))
        )
        return self._count < ENOUGH_RUNS or self.are_labels
