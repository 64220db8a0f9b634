"""What a file said of an image besides its pixels and its grid."""

from collections.abc import Mapping
from typing import Any, Self

import attrs

SHARED = ("name", "icc", "gdal")
"""Keys that mean the same in every format: a channel's name as text, the ICC profile, and what GDAL reads."""


@attrs.frozen(eq=False)
class Metadata:
    """A file's header, on its way from a format's reader to its writer. Nothing between them looks inside.

    The reader sorts what it finds by how long it stays true, and the image's operations keep or drop each
    part whole. The keys are the format's own, but for `SHARED`. The values are whatever its library takes
    back; they must pickle, and are never changed in place.

    A place in space is not restored from here, as an aligned image takes the reference's. Whatever gives
    that place belongs in the `Frame`, which transforms remember.

    Attributes:
        format: The name of the format that filled it, or "" if none did.
        header: What is true wherever the pixels are moved, such as the date, the exposure and the units.
        channels: The same for each channel, alpha too, such as its name or its colours; or else empty.
        grid: What is true only until the pixels are moved or cropped, such as regions that were drawn.
    """

    format: str = ""
    header: Mapping[str, Any] = attrs.field(factory=dict, repr=False)
    channels: tuple[Mapping[str, Any], ...] = attrs.field(default=(), repr=False)
    grid: Mapping[str, Any] = attrs.field(factory=dict, repr=False)

    def regridded(self) -> Self:
        """What is still true once the pixels have been moved, cropped or turned."""
        return attrs.evolve(self, grid={}) if self.grid else self

    def channel(self, index: int) -> Self:
        """What is true of one channel on its own."""
        return attrs.evolve(self, channels=self.channels[index : index + 1])

    def for_format(self, name: str) -> Self:
        """What the writer of this format can understand: all if its reader filled it, or else `SHARED`."""
        if name == self.format:
            return self
        return type(self)(name, _shared(self.header), tuple(map(_shared, self.channels)))


def _shared(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: entries[key] for key in SHARED if key in entries}
