"""From an image's frame and metadata to the tags of the TIFF that will hold it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from regkit.base.arrays import Array
from regkit.files.formats.tiff import imagej, ome
from regkit.files.formats.tiff.dialects import DIALECTS, Dialect
from regkit.files.formats.tiff.tags import NODATA_TAG
from regkit.files.layout import CHANNEL_AXES, Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import Metadata
from regkit.images.windows import is_huge


def options_for(name: str, layout: Layout, image: Image, metadata: Metadata) -> tuple[Layout, dict[str, Any]]:
    """The layout, and `tifffile.imwrite`'s options, for pages like `image` in a file of this name."""
    size, header = image.frame.pixel_size, metadata.header
    size = size if size and size.unit == "mm" else None
    dialect, layout, stored = next(_ways(name, layout, image, metadata, size))
    own = dialect is next((known for known in DIALECTS if known.NAME in header), None)
    if not (own and metadata.grid.get("size") == size):
        metadata = metadata.regridded()
    rgb = image.colour and "S" in layout.axes
    options = {"ome": False, **_samples(stored, image, rgb), **metadata.grid.get("printing", {})}
    if image.palette is not None and image.corner.dtype in ("u1", "u1" if dialect is imagej else "u2"):
        options |= {"photometric": "palette", "colormap": _colormap(image.palette, image.corner.itemsize)}
    # A profile is for one colour space, which inks and a lone channel of a colour image have left.
    if header.get("icc", b"")[16:20] == (b"RGB " if rgb or image.palette is not None else b"GRAY"):
        options["iccprofile"] = header["icc"]
    texts = header.get("texts", {}) | ({} if image.nodata is None else {NODATA_TAG: str(image.nodata)})
    options["extratags"] = [(code, "s", 0, text, True) for code, text in texts.items()]
    if dialect is None:
        return layout, options | _plain_description(stored, header, size)
    options |= dialect.options(
        metadata, *_entries(dialect, stored, metadata), None if metadata.grid else size
    )
    options["metadata"]["axes"] = stored.axes
    return layout, options


def _samples(stored: Layout, image: Image, rgb: bool) -> dict[str, Any]:
    """How a pixel's samples lie, and what they are."""
    together = stored.axes[-1] != "X"
    options: dict[str, Any] = {"photometric": "rgb" if rgb else "minisblack"}
    if (count := stored.shape[-1] if together else stored.size("S")) > 1:
        extra = ["unspecified"] * (count - (3 if rgb else 1) - image.alpha) + ["unassalpha"] * image.alpha
        options |= {"planarconfig": "contig" if together else "separate", "extrasamples": extra}
    return options


def _colormap(palette: Array, itemsize: int) -> Array:
    colormap = np.zeros((3, 256**itemsize), np.uint16)
    colormap[:, : len(palette)] = palette.T * np.uint16(257)
    return colormap


def _plain_description(stored: Layout, header: Mapping[str, Any], size: PixelSize | None) -> dict[str, Any]:
    if header.get("shaped") or stored.axes.strip("YXS"):
        return {"metadata": {**header.get("shaped", {}), "axes": stored.axes}}
    if size:  # No dialect has this dtype, but ImageJ's calibration can stand alone.
        resolution = {"resolution": (1e-3 / size.x, 1e-3 / size.y), "resolutionunit": "none"}
        return {"description": "ImageJ=1.11a\nunit=um\n", "metadata": None, **resolution}
    return {"description": header.get("description") or None, "metadata": None}


def _ways(
    name: str, layout: Layout, image: Image, metadata: Metadata, size: PixelSize | None
) -> Iterator[tuple[Dialect | None, Layout, Layout]]:
    """The dialects that will do, best first, each with its layout in our letters and in the file's.

    They differ where a stack's frames lie along an axis that its file calls Z or C.
    """
    source = metadata.header.get("layout", Layout("", ())).resized(image.frame.shape)
    source = source if source.shape == layout.shape else None
    wanted: list[Dialect] = [ome] if ".ome." in name.lower() else []
    wanted += [dialect for dialect in DIALECTS if dialect.NAME in metadata.header]
    if any("name" in channel for channel in metadata.channels):
        wanted.append(ome)
    if size or ("T" in layout.axes and not source):
        wanted += [ome] if is_huge(image.frame.shape) else [imagej, ome]
    # Viewers show channels apart only if each is a plane of its own.
    apart = not (image.colour or image.alpha or "C" in layout.axes)
    axes = layout.axes.replace("S", "C") if apart else layout.axes
    usual = Layout(axes, layout.shape).only("TZCYXS", reorder=True)
    for dialect in wanted:
        if source and dialect.NAME in metadata.header and dialect.holds(source, image):
            yield dialect, layout, source
        if len(usual.axes) == len(layout.axes) and dialect.holds(usual, image):
            yield dialect, usual, usual
    yield None, layout, source or layout


def _entries(
    dialect: Dialect, stored: Layout, metadata: Metadata
) -> tuple[Sequence[Mapping[str, Any]], list[Any]]:
    """The entries for axis C and for each plane, if they fit this layout."""
    numbers, fits = stored.plane_numbers(), len(metadata.channels) == stored.size(CHANNEL_AXES)
    channels = metadata.channels[:: stored.size("S")] if fits else ()
    planes: dict[int, Any] = {}
    for channel, own in zip(channels, numbers.T.tolist(), strict=False):
        if len(entries := channel.get(f"{dialect.NAME} planes", ())) == len(own):
            planes.update(zip(own, entries, strict=True))
    return channels, list(map(planes.get, range(numbers.size)))
