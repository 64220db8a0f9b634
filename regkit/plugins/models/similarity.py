"""A turn, one scale and shifts."""

import attrs

from regkit.plugin import Family
from regkit.plugins.models.linear import LinearModel


@attrs.frozen
class Similarity(LinearModel):
    """A turn, a scale and a shift: two sensors that face the scene squarely."""

    family = Family("similarity")
