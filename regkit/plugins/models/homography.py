"""Perspective."""

import attrs

from regkit.plugin import Family
from regkit.plugins.models.linear import LinearModel


@attrs.frozen
class Homography(LinearModel):
    """An affine map and two tilts: a plane seen from any side, or a camera that only turned."""

    family = Family("homography")
