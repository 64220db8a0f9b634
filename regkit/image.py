"""An image as the user gave it: pixels, which of them are valid, and its grid."""

import attrs

from regkit.arrays import Array, Mask
from regkit.geometry.frame import Frame


@attrs.frozen(eq=False)
class Image:
    """An image.

    Attributes:
        pixels: (height, width) or (height, width, channels), in the source's own dtype.
        mask: (height, width), True where valid.
        frame: Its grid.
    """

    pixels: Array
    mask: Mask
    frame: Frame
