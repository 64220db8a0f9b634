"""An image's grid without its pixels."""

import attrs

from regkit.arrays import Shape


@attrs.frozen
class Frame:
    """What a transform remembers of an image.

    Attributes:
        shape: (height, width).
    """

    shape: Shape
