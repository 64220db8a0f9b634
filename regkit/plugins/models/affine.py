"""Any linear map, in Alam's terms."""

import attrs

from regkit.plugin import Family
from regkit.plugins.models.linear import LinearModel


@attrs.frozen
class Affine(LinearModel):
    """An angle, two scales, shears and shifts (Alam, eq. 3.20): a slanted view from far away.

    Seven parameters are one too many, so `shear_y` stays at 0 unless a limit frees it.
    """

    family = Family("affine")
