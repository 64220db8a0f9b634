"""What the wavelet decompositions share: a choice of levels, and one grid for them all."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from regkit.plugin import Bands, Shape, SpecError

DEEPEST = 8
"""A sample of this level stands for 256 pixels, and its filters are thousands long."""


class Levelled:
    """The grid of a decomposition that has `levels`."""

    __slots__ = ()

    levels: tuple[int, ...]

    @property
    def step(self) -> int:
        return 1 << min(self.levels)

    @property
    def margin(self) -> int:
        """One sample of the coarsest level."""
        return (1 << max(self.levels)) // self.step


def as_levels(levels: Iterable[int]) -> tuple[int, ...]:
    """Freeze a list of levels."""
    return tuple(levels)


def check_levels(_: object, field: "attrs.Attribute[tuple[int, ...]]", levels: tuple[int, ...]) -> None:
    """Refuse anything but distinct levels that exist."""
    if not levels or len(set(levels)) < len(levels) or not set(levels) <= set(range(1, DEEPEST + 1)):
        raise SpecError(
            f"{field.name} must be distinct whole numbers from 1 to {DEEPEST}, not {list(levels)}"
        )


def on_finest_grid(layers: Sequence[Bands], levels: Sequence[int], shape: Shape) -> Bands:
    """Stack each level's bands of an image of this shape. Coarser samples are repeated, not blended."""
    if len(layers) == 1:
        return layers[0]
    finest = min(levels)
    grid, stacked = (slice(None), *(slice(side >> finest) for side in shape)), []
    for bands, level in zip(layers, levels, strict=True):
        for axis in range(len(shape), 0, -1) if level > finest else ():
            bands = bands.repeat(2 ** (level - finest), axis)
        stacked.append(bands[grid])
    return np.concatenate(stacked)
