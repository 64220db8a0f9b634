"""A polynomial of low order."""

import attrs
import numpy as np

from regkit.plugin import Bending, Points
from regkit.plugins.models.affine import Affine


@attrs.frozen
class Polynomial(Affine):
    """Each of the moving image's coordinates is a polynomial of the reference's: satellite strips, scans.

    Attributes:
        order: The highest power, 2 or 3.
    """

    order: int = attrs.field(default=3, validator=attrs.validators.in_((2, 3)))

    def bending(self) -> Bending:
        return Bending(motions=self._motions)

    def _motions(self, points: Points) -> dict[str, Points]:
        x, y = points.T
        return {
            f"{axis}_{'x' * (order - n)}{'y' * n}": np.outer(x ** (order - n) * y**n, direction)
            for order in range(2, self.order + 1)
            for n in range(order + 1)
            for axis, direction in (("x", (1, 0)), ("y", (0, 1)))
        }
