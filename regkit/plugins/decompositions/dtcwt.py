"""The `dtcwt` decomposition."""

from typing import Literal, get_args

import attrs
import numpy as np
from attrs.validators import in_

from regkit.plugin import Bands, Grey, Mask
from regkit.plugins.decompositions import dual_tree
from regkit.plugins.decompositions.levels import Levelled, as_levels, check_levels, on_finest_grid

Biort = Literal["near_sym_a", "near_sym_b", "near_sym_b_bp", "antonini", "legall"]
Qshift = Literal["qshift_06", "qshift_a", "qshift_b", "qshift_b_bp", "qshift_c", "qshift_d", "qshift_32"]


@attrs.frozen(kw_only=True)
class Dtcwt(Levelled):
    """Magnitudes of the dual-tree complex wavelet transform: six orientations for each level.

    They say where edges are and which way they run, whatever their contrast's sign, and hardly change
    with a small shift. They are a poor choice for smooth images, which have no edges.

    Attributes:
        levels: Level n has a sample for every 2**n pixels. Coarser ones are repeated on the finest's grid.
        biort: The filters of level 1. All but the default need the `dtcwt` extra.
        qshift: The filters of later levels. All but the default need the `dtcwt` extra.
    """

    levels: tuple[int, ...] = attrs.field(default=(2,), converter=as_levels, validator=check_levels)
    biort: Biort = attrs.field(default="near_sym_a", validator=in_(get_args(Biort)))
    qshift: Qshift = attrs.field(default="qshift_06", validator=in_(get_args(Qshift)))

    def __attrs_post_init__(self) -> None:
        # A missing extra is reported now, not in the middle of a search.
        dual_tree.bank(1, self.biort, self.qshift)

    def decompose(self, image: Grey, mask: Mask) -> Bands:
        layers = dual_tree.coefficients(image, self.levels, self.biort, self.qshift)
        return on_finest_grid([np.abs(layer) for layer in layers], self.levels, image.shape)
