"""A lens's distortion."""

import attrs
import numpy as np

from regkit.plugin import Bending, Points
from regkit.plugins.models.homography import Homography


@attrs.frozen
class Radial(Homography):
    """Barrel or pincushion distortion of the moving image, on top of a planar map: a wide lens.

    It has the terms of Brown and Conrady. Their two tangential ones let the lens be off centre.

    Attributes:
        terms: How many radial terms: k1 r^2, k2 r^4 and k3 r^6.
    """

    terms: int = attrs.field(default=3, validator=attrs.validators.in_((1, 2, 3)))

    def bending(self) -> Bending:
        return Bending(motions=self._motions)

    def _motions(self, points: Points) -> dict[str, Points]:
        x, y = points.T
        square = x * x + y * y
        return {
            **{f"k{n}": points * square[:, None] ** n for n in range(1, self.terms + 1)},
            "p1": np.column_stack([2 * x * y, square + 2 * y * y]),
            "p2": np.column_stack([square + 2 * x * x, 2 * x * y]),
        }
