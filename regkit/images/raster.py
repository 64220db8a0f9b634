"""What an image and a volume share, which is all that registration needs of either."""

from abc import ABC, abstractmethod

from regkit.base.arrays import Array, Mask
from regkit.geometry.frame import Frame
from regkit.images.metadata import Metadata


class Raster(ABC):
    """Values on a grid, which of them are valid, and what their file said of them."""

    __slots__ = ()

    frame: Frame
    metadata: Metadata

    @property
    @abstractmethod
    def mask(self) -> Mask:
        """True where valid, in the frame's shape."""

    @abstractmethod
    def grey(self) -> Array:
        """One real value for each sample, in the frame's shape."""
