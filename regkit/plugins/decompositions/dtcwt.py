"""The `dtcwt` decomposition."""

from typing import Literal, Self, get_args

import attrs
import numpy as np
from attrs.validators import in_

from regkit.plugin import Bands, Grey, Mask, SpecError
from regkit.plugins.decompositions import dual_tree
from regkit.plugins.decompositions.levels import Levelled, as_levels, check_levels, on_finest_grid

Biort = Literal["near_sym_a", "near_sym_b", "near_sym_b_bp", "antonini", "legall"]
Qshift = Literal["qshift_06", "qshift_a", "qshift_b", "qshift_b_bp", "qshift_c", "qshift_d", "qshift_32"]


@attrs.frozen(kw_only=True)
class Dtcwt(Levelled):
    """Magnitudes of the dual-tree complex wavelet transform: 6 orientations a level, or 28 in a volume.

    They say where edges are and which way they run, whatever their contrast's sign, and hardly change
    with a small shift. They are a poor choice for smooth images, which have no edges.

    Attributes:
        levels: Level n has a sample for every 2**n pixels. Coarser ones are repeated on the finest's grid.
        biort: The filters of level 1. All but the default need the `dtcwt` extra.
        qshift: The filters of later levels. All but the default need the `dtcwt` extra.
        stride: If set, every level is computed at each block of this many pixels a side, and none is
            repeated. The further samples help under noise. It is a power of two, up to the finest level's.
    """

    levels: tuple[int, ...] = attrs.field(default=(2,), converter=as_levels, validator=check_levels)
    biort: Biort = attrs.field(default="near_sym_a", validator=in_(get_args(Biort)))
    qshift: Qshift = attrs.field(default="qshift_06", validator=in_(get_args(Qshift)))
    stride: int | None = None

    def __attrs_post_init__(self) -> None:
        # A missing extra is reported now, not in the middle of a search.
        dual_tree.bank(1, self.biort, self.qshift)
        if self.stride not in (None, *(strides := [2 << level for level in range(min(self.levels))])):
            raise SpecError(f"stride must be one of {strides} for these levels, not {self.stride}")

    @property
    def step(self) -> int:
        return self.stride or 1 << min(self.levels)

    def for_dimension(self, ndim: int) -> Self:
        if ndim != 2 and self.biort.endswith("_bp"):
            raise SpecError("the '_bp' filters of 'dtcwt' take images only; for volumes, drop the '_bp'")
        return self

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        found = dual_tree.coefficients(image, self.levels, self.biort, self.qshift, self.stride)
        layers = [np.abs(layer) for layer in found]
        return np.concatenate(layers) if self.stride else on_finest_grid(layers, self.levels, image.shape)
