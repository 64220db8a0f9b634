"""What an image's values measure, so far as a warp must know it."""

from typing import Literal, Self

import attrs
import numpy as np

from regkit.base.arrays import Array

AIR = -1000.0
"""In Hounsfield units."""


@attrs.frozen(kw_only=True)
class Quantity:
    """How values behave when they are resampled. A reader tells it from the header.

    Attributes:
        kind: "amounts" can be mixed, and "labels" cannot. "flags" are bits, and a pixel gets the bits of all
            that went into it. None if the header does not say.
        area_power: The values go as a pixel's area to this power: 1 for flux, and 0 for brightness.
        background: What stands for nothing, such as air in CT, if that is not 0.
        bayer: If the pixels are a colour mosaic of 2x2 cells: by how many rows and columns, 0 or 1, it has
            been cropped out of step with the pattern that its header names.
        marks_gaps: Whether it is a companion that is 0 wherever that channel of its image is missing.
    """

    kind: Literal["amounts", "labels", "flags"] | None = None
    area_power: float = 0.0
    background: float | None = None
    bayer: tuple[int, int] | None = None
    marks_gaps: bool = False

    def cropped(self, top: int, left: int, stride: int) -> Self:
        if self.bayer is None:
            return self
        phase = (self.bayer[0] + top) % 2, (self.bayer[1] + left) % 2
        return attrs.evolve(self, bayer=phase if stride % 2 else None)


def air_in(values: Array) -> float | None:
    """Air, if these are CT's, which few headers tell: they have a peak at air or lung, and none below."""
    if values.dtype.kind not in "if" or values.itemsize == 1:
        return None
    some = values[:: -(-len(values) // 16)] if values.ndim > 2 else values
    # Between the lungs and fat there are only edges.
    below, air, lungs, edges = (
        np.mean((some > low) & (some < low + 200)) for low in (-1300, -1100, -900, -500)
    )
    return AIR if max(air, lungs) > max(0.01, 10 * below, 2 * edges) else None
