"""A turn and shifts."""

import attrs

from regkit.plugin import Family
from regkit.plugins.models.linear import LinearModel


@attrs.frozen
class Rigid(LinearModel):
    """A turn and a shift, with the scale exactly 1: one instrument, with the sample moved."""

    family = Family("rigid")
