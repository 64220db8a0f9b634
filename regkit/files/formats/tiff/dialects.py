"""The conventions by which a TIFF names its axes and states its scale."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from regkit.base.arrays import Array
from regkit.files.formats.tiff import imagej, ome
from regkit.files.layout import Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata


class Dialect(Protocol):
    """A module for one way to describe a TIFF's axes and scale.

    It keeps its entries under its `NAME` in each part of the metadata. A channel also has "NAME planes": an
    entry, or None, for each page.
    """

    NAME: str

    def holds(self, layout: Layout, image: Image) -> bool:
        """Whether it can describe pages like `image` in this layout."""

    def read(self, series: Any, planes: Array) -> tuple[PixelSize | None, Metadata] | None:
        """What it says of these rows of `Layout.plane_numbers`, or None if the file is not in it."""

    def options(
        self,
        layout: Layout,
        image: Image,
        metadata: Metadata,
        channels: Sequence[Mapping[str, Any]],
        planes: list[Any],
        size: PixelSize | None,
    ) -> dict[str, Any]:
        """The options for `tifffile.imwrite`, given the entries for axis C and for the file's planes.

        `size` is None if there is none, or if `metadata.grid` states it already.
        """


DIALECTS: tuple[Dialect, ...] = (ome, imagej)
