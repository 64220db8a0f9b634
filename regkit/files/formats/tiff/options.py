"""From an image's frame and metadata to the tags of the TIFF that will hold it."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regkit.base.arrays import Array
from regkit.files.formats.header import dpi_of, has_inks, profile_of, say_left_out
from regkit.files.formats.tiff import imagej, ome
from regkit.files.formats.tiff.dialects import DIALECTS, Dialect
from regkit.files.formats.tiff.tags import NODATA_TAG, PACKETS
from regkit.files.layout import CHANNEL_AXES, Layout
from regkit.geometry.frame import PixelSize
from regkit.images.image import Image
from regkit.images.metadata import SHARED, Metadata
from regkit.images.windows import is_huge

# Higher levels take far longer, and save little.
_DEFLATE = {"compression": "zlib", "compressionargs": {"level": 2}}
_LOSSLESS = {5: {"compression": "lzw"}, 32773: {"compression": "packbits"}, 50000: {"compression": "zstd"}}


def options_for(
    path: Path, layout: Layout, image: Image, metadata: Metadata
) -> tuple[Layout, dict[str, Any]]:
    """The layout, and `tifffile.imwrite`'s options, for pages like `image` in this file."""
    size, header = image.frame.pixel_size, metadata.header
    size = size if size and size.unit == "mm" else None
    dialect, layout, stored = next(_ways(path.name, layout, image, metadata, size))
    own = dialect is next((known for known in DIALECTS if known.NAME in header), None)
    if not (own and metadata.grid.get("size") == size):
        say_left_out(path, [*metadata.grid.get("about", ()), *(() if own else header.get("dialect", ()))])
        metadata = metadata.regridded()
    rgb = image.colour and "S" in layout.axes
    options = {"ome": False, **_samples(stored, image, rgb, header), **_printing(image, metadata)}
    if image.palette is not None and image.corner.dtype in ("u1", "u1" if dialect is imagej else "u2"):
        options |= {"photometric": "palette", "colormap": _colormap(image.palette, image.corner.itemsize)}
    options |= {"iccprofile": profile_of(path, image, metadata), "extratags": _tags(image, header)}
    options["software"] = header.get("software", False)
    if dialect is None:
        if any("name" in channel for channel in metadata.channels):
            say_left_out(path, [SHARED["name"]])
        return layout, options | _plain_description(stored, header, size)
    entries = _entries(dialect, stored, metadata)
    said = dialect.options(stored, image, metadata, *entries, None if metadata.grid else size)
    return layout, options | said | {"extratags": options["extratags"] + said.get("extratags", [])}


def compression_for(metadata: Metadata, dtype: np.dtype) -> dict[str, Any]:
    """The input's own codec if that is lossless, or else Deflate, which is read everywhere."""
    if "compressed" not in metadata.header:
        return {}
    codec, predicted = metadata.header.get("codec", (None, False))
    chosen = _LOSSLESS.get(codec, _DEFLATE)
    # Not every reader undoes the predictor of floats, or of 32 bits.
    return chosen | ({"predictor": True} if predicted and dtype.kind in "iu" and dtype.itemsize <= 2 else {})


def _printing(image: Image, metadata: Metadata) -> Mapping[str, Any]:
    """The print resolution, in the input's own terms if it is still the input's."""
    header, dpi = metadata.header, dpi_of(image.frame, metadata)
    if metadata.grid or (dpi and dpi == header.get("dpi") and "printing" in header):
        stated: Mapping[str, Any] = header.get("printing", {})
        return stated
    return {"resolution": dpi, "resolutionunit": "inch"} if dpi and not image.frame.pixel_size else {}


def _tags(image: Image, header: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    tags = list(header.get("tags", ()))
    tags += [
        (code, "B", len(header[key]), header[key], True) for key, code in PACKETS.items() if key in header
    ]
    return tags + ([] if image.nodata is None else [(NODATA_TAG, "s", 0, str(image.nodata), True)])


def _samples(stored: Layout, image: Image, rgb: bool, header: Mapping[str, Any]) -> dict[str, Any]:
    """How a pixel's samples lie, and what they are."""
    together = stored.axes[-1] != "X"
    negative = header.get("negative") == (image.corner.dtype, image.corner.ndim)
    kind = "separated" if has_inks(image) else "rgb" if rgb else "miniswhite" if negative else "minisblack"
    options: dict[str, Any] = {"photometric": kind}
    if (count := stored.shape[-1] if together else stored.size("S")) > 1:
        extra = ["unspecified"] * (count - {"separated": 4, "rgb": 3}.get(kind, 1) - image.alpha)
        extra += ["assocalpha" if "premultiplied" in header else "unassalpha"] * image.alpha
        options |= {"planarconfig": "contig" if together else "separate", "extrasamples": extra}
    return options


def _colormap(palette: Array, itemsize: int) -> Array:
    colormap = np.zeros((3, 256**itemsize), np.uint16)
    colormap[:, : len(palette)] = palette.T * np.uint16(257)
    return colormap


def _plain_description(stored: Layout, header: Mapping[str, Any], size: PixelSize | None) -> dict[str, Any]:
    text = header.get("bytes")
    if "quoted" in header:
        return {"metadata": {"source": header["quoted"], "axes": stored.axes}}
    if header.get("shaped") or (stored.axes.strip("YXS") not in ("", "I")):
        return {"description": text, "metadata": {**header.get("shaped", {}), "axes": stored.axes}}
    if size:  # No dialect has this dtype, but ImageJ's calibration can stand alone.
        resolution = {"resolution": (1e-3 / size.x, 1e-3 / size.y), "resolutionunit": "none"}
        return {"description": "ImageJ=1.11a\nunit=um\n", "metadata": None, **resolution}
    return {"description": text, "metadata": None}


def _ways(
    name: str, layout: Layout, image: Image, metadata: Metadata, size: PixelSize | None
) -> Iterator[tuple[Dialect | None, Layout, Layout]]:
    """The dialects that will do, best first, each with its layout in our letters and in the file's.

    They differ where a stack's frames lie along an axis that its file calls Z or C.
    """
    source = metadata.header.get("layout", Layout("", ()))
    if "T" in layout.axes and len(source.axes) == len(layout.axes):  # Several files may have been joined.
        at = layout.axes.index("T")
        source = Layout(source.axes, (*source.shape[:at], layout.shape[at], *source.shape[at + 1 :]))
    source = source.resized(image.frame.shape)
    source = source if source.shape == layout.shape else None
    wanted: list[Dialect] = [ome] if ".ome." in name.lower() else []
    wanted += [dialect for dialect in DIALECTS if dialect.NAME in metadata.header]
    if any(channel.keys() & {"name", "colour"} for channel in metadata.channels):
        wanted.append(ome)
    if size or ("T" in layout.axes and not (source and "dialect" in metadata.header)):
        wanted += [ome] if is_huge(image.frame.shape) or "pyramid" in metadata.header else [imagej, ome]
    if has_inks(image):  # Neither dialect knows them.
        wanted = []
    # Viewers show channels apart only if each is a plane of its own.
    apart = not (image.colour or image.alpha or "C" in layout.axes)
    axes = layout.axes.replace("S", "C") if apart else layout.axes
    ours = Layout(axes, layout.shape)
    named = ours.named_as(source) if "T" in axes and source and {*source.axes} <= {*"TZCYXS"} else ours
    usual = named.only("TZCYXS", reorder=True)
    reordered = Layout("".join(axes[named.axes.index(axis)] for axis in usual.axes), usual.shape)
    for dialect in wanted:
        if source and dialect.NAME in metadata.header and dialect.holds(source, image):
            yield dialect, layout, source
        if len(usual.axes) == len(layout.axes) and dialect.holds(usual, image):
            yield dialect, reordered, usual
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
