"""A measure, with a fast path."""

import attrs
import numpy as np

from regkit.plugin import Array, Bands, Mask


@attrs.frozen
class Charbonnier:
    """Minus a rounded absolute difference, for two images from one sensor. Outliers pull only gently.

    Attributes:
        knee: Differences below this count as their square. An image's values spread over about one unit.
    """

    knee: float = attrs.field(default=0.1, validator=attrs.validators.gt(0))

    def score(self, reference: Bands, moving: Bands, mask: Mask) -> float:
        return -float(np.hypot((reference - moving)[:, mask], self.knee).mean())

    def terms(self, reference: Bands, moving: Bands, mask: Mask) -> tuple[float, Bands, Array]:
        """Optional. With the score's slope and curvature, `gauss-newton` needs no finite differences."""
        difference = reference - moving
        weight = mask / np.hypot(difference, self.knee) / (len(moving) * int(mask.sum()))
        return self.score(reference, moving, mask), weight * difference, weight
