"""What a file said of an image besides its pixels and its grid."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, Self

import attrs

SHARED = {
    "name": "channel names",  # a channel's, as text
    "colour": "channel colours",  # a channel's, as (red, green, blue) up to 255
    "icc": "colour profile",  # as bytes, like the next three
    "exif": "EXIF",
    "xmp": "XMP",
    "iptc": "IPTC",
    "gdal": "GDAL metadata",
    "z_step": "slice spacing",  # in millimetres
    "interval": "frame interval",  # in seconds
    "pyramid": "pyramid",  # how many times smaller each level is, as powers of two
    "inks": "",  # True if the channels are cyan, magenta, yellow and black
    "unit": "",  # the one in which the pixel size was stated
    "layout": "",  # the `Layout` of its pixels, with its own names for the axes
    "dpi": "",  # (x, y)
    "compressed": "",  # True if it was
}
"""Keys that mean the same in every format, each with what to call it if it is left out."""


@attrs.frozen(eq=False)
class Metadata:
    """A file's header, on its way from a format's reader to its writer. Nothing between them looks inside.

    The reader sorts what it finds by how long it stays true, and the image's operations keep or drop each
    part whole. The keys are the format's own, but for `SHARED`. The values are whatever its library takes
    back; they must pickle, and are never changed in place.

    A place in space is not restored from here, as an aligned image takes the reference's. Whatever gives
    that place belongs in the `Frame`, which transforms remember.

    Under the key "about", the header and the grid list in words what their own keys tell, such as "regions".
    When a part is dropped, its words go to `lost`, and whoever writes the image says them.

    Attributes:
        format: The name of the format that filled it, or "" if none did.
        header: What is true wherever the pixels are moved, such as the date, the exposure and the units.
        channels: The same for each channel, alpha too, such as its name or its colours; or else empty.
        grid: What is true only until the pixels are moved or cropped, such as regions that were drawn.
        lost: In words, what the file said that is no longer here.
    """

    format: str = ""
    header: Mapping[str, Any] = attrs.field(factory=dict, repr=False)
    channels: tuple[Mapping[str, Any], ...] = attrs.field(default=(), repr=False)
    grid: Mapping[str, Any] = attrs.field(factory=dict, repr=False)
    lost: tuple[str, ...] = attrs.field(default=(), repr=False, kw_only=True)

    def losing(self, *things: str) -> Self:
        """The same, with these noted as lost."""
        return attrs.evolve(self, lost=tuple(dict.fromkeys((*self.lost, *things)))) if things else self

    def regridded(self) -> Self:
        """What is still true once the pixels have been moved, cropped or turned."""
        return attrs.evolve(self, grid={}).losing(*self.grid.get("about", ())) if self.grid else self

    def channel(self, index: int) -> Self:
        """What is true of one channel on its own."""
        return attrs.evolve(self, channels=self.channels[index : index + 1])

    def followed_by(self, others: Sequence["Metadata"], in_order: bool) -> Self:
        """That of a stack which goes on in other files. A channel's list has an entry for each page.

        Args:
            others: Theirs, of which only those lists are kept.
            in_order: Whether each file's pages all come before the next one's. If not, no list is kept.
        """
        if not others:
            return self
        channels = []
        for number, channel in enumerate(self.channels):
            theirs = [other.channels[number] for other in others if number < len(other.channels)]
            longer = {
                key: [item for each in (channel, *theirs) for item in each.get(key, ())] if in_order else []
                for key, value in channel.items()
                if isinstance(value, list)
            }
            channels.append({**channel, **longer})
        return attrs.evolve(self, channels=tuple(channels))

    def for_format(self, name: str, carried: Container[str] = SHARED) -> Self:
        """What this format's writer restores: all if its reader filled it, or else the `carried` keys."""
        if name == self.format:
            return self
        parts = (self.header, *self.channels)
        header, *channels = (
            {key: part[key] for key in SHARED if key in part and key in carried} for part in parts
        )
        dropped = [
            words
            for key, words in SHARED.items()
            if key not in carried and any(key in part for part in parts)
        ]
        own = self.header.get(
            "about", [f"{self.format} header"] if self.header.keys() - SHARED.keys() else ()
        )
        return type(self)(name, header, tuple(channels)).losing(
            *self.regridded().lost, *own, *filter(None, dropped)
        )
