"""Shifts alone."""

import attrs

from regkit.plugin import Family
from regkit.plugins.models.linear import LinearModel


@attrs.frozen
class Translation(LinearModel):
    """A shift along each axis: a drifting stage, or tiles of one scan."""

    family = Family("translation")
