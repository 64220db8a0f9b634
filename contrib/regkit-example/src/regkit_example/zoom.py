"""A model."""

from collections.abc import Mapping

import attrs
import numpy as np

from regkit.plugin import Matrix


@attrs.frozen
class Zoom:
    """A scale and a shift, with no turn: a lens that zoomed, or breathed as it was focused."""

    # These names are those of regkit's limits, which therefore bear on this model too.
    parameters = ("scale", "shift_x", "shift_y")

    def matrix(self, values: Mapping[str, float]) -> Matrix:
        scale = values["scale"]
        return np.array([[scale, 0, values["shift_x"]], [0, scale, values["shift_y"]], [0, 0, 1.0]])
