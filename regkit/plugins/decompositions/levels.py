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
        return 1 << (max(self.levels) - min(self.levels))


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
    height, width = (side >> finest for side in shape)
    repeats = (2 ** (level - finest) for level in levels)
    return np.concatenate(
        [
            bands.repeat(n, 1).repeat(n, 2)[:, :height, :width]
            for bands, n in zip(layers, repeats, strict=True)
        ]
    )
