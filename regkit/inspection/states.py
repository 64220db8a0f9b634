"""Calnegru's hidden states of two images, side by side."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from regkit.base.arrays import Array, Mask, Vector
from regkit.engine.objective import encoder
from regkit.geometry.transform import Transform
from regkit.inspection.bands import aligned_bands
from regkit.prepared import ImageLike
from regkit.protocols import Decomposition
from regkit.report.blends import overlay, plain
from regkit.report.pictures import Picture
from regkit.spec import parts
from regkit.spec.parts import Part

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@attrs.frozen(eq=False)
class HiddenStates:
    """Which coefficients are in the large state.

    Attributes:
        reference: (layers, height, width), True where large.
        moving: The same, after the transform.
        mask: (height, width), True where both are valid.
    """

    reference: Array
    moving: Array
    mask: Mask

    @property
    def agreement(self) -> Vector:
        """For each layer, the share of coefficients that are in the same state in both (eq. 17)."""
        return np.asarray((self.reference == self.moving)[:, self.mask].mean(axis=1))

    def figure(self, into: "Figure | None" = None) -> "Figure":
        """A column for each layer: each image's large states in white, then both in magenta and green."""
        from regkit.report.figures import draw, new_figure

        layers = len(self.reference)
        figure = new_figure(2.2 * layers, 7, into)
        for layer, column in enumerate(figure.subplots(3, layers, squeeze=False).T):
            first, second = (np.where(self.mask, s[layer], np.nan) for s in (self.reference, self.moving))
            draw(column[0], Picture(f"reference, layer {layer}", plain(first)))
            draw(column[1], Picture("moving", plain(second)))
            draw(column[2], Picture(f"{self.agreement[layer]:.0%} agree", overlay(first, second)))
        return figure


def hidden_states(
    reference: ImageLike,
    moving: ImageLike,
    transform: Transform | None = None,
    *,
    decomposition: Part[Decomposition] = "dtcwt",
) -> HiddenStates:
    """Train the `hidden-state` measure on each image's part of the overlap, and return the states.

    Args:
        reference: An array, a path or an `Image`.
        moving: The same.
        transform: From `moving` to `reference`, unless they are already aligned.
        decomposition: What gives the layers: by default, the six orientations of the DT-CWT's level 2.
    """
    pair = aligned_bands(reference, moving, transform, parts.build("decomposition", decomposition))
    measure = parts.build("measure", "hidden-state")
    first, second = (encoder(measure, bands, pair.mask)(bands) > 0 for bands in pair[:2])
    return HiddenStates(first, second, pair.mask)
