"""`regkit apply`: use a saved transform on an image or on points."""

from pathlib import Path
from typing import Annotated, Any

import attrs
from cyclopts import Parameter

from regkit.base.errors import InputError
from regkit.cli.terminal import ALIGNED, NOT_TRUSTED, complain
from regkit.exports import correct_georeferencing
from regkit.files.atomic import check_outputs, drafting, remove_outputs
from regkit.files.formats import identify, named_by
from regkit.files.points import Coordinates, Unit, holds_points, map_points
from regkit.files.rasters import check_raster_format, write_raster
from regkit.files.read import read_image
from regkit.files.saved import load_record
from regkit.files.volumes import read_volume
from regkit.geometry.frame import Frame
from regkit.geometry.transform import Transform
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.job.fitness import check_channel_axis, keeps_storage
from regkit.job.flags import ANTIALIAS, CHANNEL, FILL, PAGE, WHOLE
from regkit.job.transforms import open_transform
from regkit.warping import CanvasName, Interpolation, at_resolution, warp
from regkit.warping.resolution import on_map


def apply(
    transform: Path,
    source: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    reference: Path | None = None,
    moving: Path | None = None,
    inverse: bool = False,
    scale: float | None = None,
    labels: bool = False,
    interpolation: Interpolation | None = None,
    fill: Annotated[float | tuple[float, ...] | None, FILL] = None,
    canvas: CanvasName | None = None,
    antialias: Annotated[bool | None, ANTIALIAS] = None,
    valid: Path | None = None,
    page: Annotated[int | tuple[int, ...] | None, PAGE] = None,
    channel: Annotated[int | str | None, CHANNEL] = None,
    channel_axis: Annotated[int | None, WHOLE] = None,
    max_pixels: Annotated[int | None, WHOLE] = None,
    georeferencing_only: bool = False,
    coordinates: Coordinates | None = None,
    units: Unit | None = None,
    columns: tuple[str, str] | None = None,
    z_column: str | None = None,
    force: bool = False,
    overwrite: bool = False,
) -> int:
    """Use a saved transform on an image, a volume, labels, a CSV of points, or GeoJSON.

    Args:
        transform: A file written by `regkit register --transform`, or another tool's transform or
            displacement field.
        source: An image on the moving image's grid, a volume on any grid in its space, or points in either.
        output: The file to write.
        reference: For another tool's transform, the image whose grid it maps to.
        moving: Likewise, the image that it moves. By default the source.
        inverse: Go the other way: the source is on the reference's grid.
        scale: The source is this many times larger than the image that was registered. So is the output.
        labels: The image holds labels, which must not be mixed.
        interpolation: How to read between pixels. By default linear, or nearest for labels and masks.
        fill: The value where an image has no data, or one for each channel. By default its nodata, or 0.
        canvas: The area that the output image covers. The default is the reference's.
        antialias: Blur first when the image shrinks, as is done by default.
        valid: Also write an image that is 255 where the output has data, and 0 elsewhere.
        page: The one page or slice to keep, from 0. By default all of a stack's are moved alike.
        channel: The one channel to keep: its number from 0, or its name.
        channel_axis: The axis of a .npy file that holds channels.
        max_pixels: Raise or lower the limit on an image's size, which is 2^30 pixels, or 2^36 if tiled.
        georeferencing_only: Copy a raster with its georeferencing corrected, and its pixels untouched.
        coordinates: What points are given in: pixels (centres at integers), corners (as in ImageJ and
            QuPath), map or, for volumes, lps or ras millimetres. The default is map for GeoJSON on
            georeferenced images, and otherwise pixels.
        units: The unit of points that are lengths, and not pixels. A header such as `x [nm]` says it too.
        columns: The names of a table's x and y columns.
        z_column: The name of its z column, for points in a volume.
        force: Use the transform even though its registration was not trusted.
        overwrite: Replace outputs that exist.
    """
    check_outputs(
        [output, valid], inputs=[transform, source, *filter(None, [reference, moving])], overwrite=overwrite
    )
    if transform.suffix.lower() == ".csv":
        raise InputError(
            f"{transform}: for a stack's table, use `regkit stack {source} --transforms {transform}`"
        )
    for_points = {"coordinates": coordinates, "units": units, "columns": columns, "z_column": z_column}
    drawing = {"interpolation": interpolation, "fill": fill, "canvas": canvas, "antialias": antialias}
    for_pixels = {
        **drawing,
        "labels": labels or None,
        "valid": valid,
        "page": page,
        "channel": channel,
        "channel_axis": channel_axis,
        "max_pixels": max_pixels,
    }
    if holds_points(source):
        _refuse("points", **for_pixels, georeferencing_only=georeferencing_only or None)
    elif georeferencing_only:
        _refuse("--georeferencing-only", **for_points, **for_pixels)
    else:
        _refuse("an image", **for_points)
        check_channel_axis(channel_axis, [source])

    if not (force or trusted(transform, output, valid)):
        return NOT_TRUSTED
    mapping = open_transform(
        transform,
        reference,
        moving,
        inverse=inverse,
        source=source,
        page=page,
        channel_axis=channel_axis,
        max_pixels=max_pixels,
    )

    if holds_points(source):
        mapping = _fitted(mapping, scale)
        map_points(
            source,
            output,
            mapping,
            coordinates=coordinates,
            units=units,
            columns=(*(columns or ("x", "y")), z_column) if z_column else columns,
            overwrite=overwrite,
        )
        return ALIGNED
    given = {name: value for name, value in drawing.items() if value is not None}
    image: Image | Volume
    if mapping.ndim == 3:
        _refuse(
            "a volume", page=page, channel_axis=channel_axis, georeferencing_only=georeferencing_only or None
        )
        image = read_volume(source, channel=channel, max_pixels=max_pixels)
    else:
        try:
            image = read_image(
                source,
                page=page,
                channel=channel,
                channel_axis=channel_axis,
                labels=labels,
                as_stored=channel is None and keeps_storage(source, output, interpolation, fill),
                max_pixels=max_pixels,
            )
        except InputError:
            if page is not None or georeferencing_only or not _is_stack(source, output, channel_axis):
                raise
            _refuse("a whole stack", valid=valid, channel=channel, canvas=canvas, max_pixels=max_pixels)
            _move_stack(
                mapping, scale, source, output, channel_axis, labels=labels, overwrite=overwrite, **given
            )
            return ALIGNED
    mapping = _fitted(mapping, scale, image.frame)
    if georeferencing_only:
        correct_georeferencing(source, output, mapping, overwrite=overwrite)
        return ALIGNED
    check_raster_format(output, image, frame=mapping.reference, labels=labels)
    if valid:
        check_raster_format(valid, image.validity(), frame=mapping.reference, labels=True)
    aligned = warp(image, mapping, labels=labels, **given)
    with drafting(output, valid, overwrite=overwrite) as drafts:
        write_raster(drafts[output], aligned, labels=labels)
        if valid:
            write_raster(drafts[valid], aligned.validity(), labels=True)
    return ALIGNED


def _is_stack(source: Path, output: Path, channel_axis: int | None) -> bool:
    """Whether all of a file's pages can be moved alike. A patient's slices each have their own place."""
    from regkit.stack.sources import holds_many

    return (
        named_by(output).stacks
        and holds_many(source, channel_axis)
        and identify(source).name not in ("DICOM", "NIfTI")
    )


def _move_stack(
    mapping: Transform,
    scale: float | None,
    source: Path,
    output: Path,
    channel_axis: int | None,
    **options: Any,
) -> None:
    from regkit.stack.sources import open_stack
    from regkit.stack.writing import write_aligned

    with open_stack(source, channel_axis=channel_axis) as stack:
        mapping, count = _fitted(mapping, scale, stack.sample.frame), len(stack)
        moved = attrs.evolve(stack, metadata=stack.metadata.regridded())
        grid = mapping.reference or stack.sample.frame
        write_aligned(output, moved, [mapping] * count, [True] * count, grid, **options)


def trusted(path: Path, *outputs: Path | None) -> bool:
    """Whether a saved transform may be used unasked. If not, the user is told why.

    The outputs, which have been checked, are then removed: an earlier transform's would pass for this one's.
    """
    record = load_record(path)
    if record.get("ok") is not False:
        return True
    gone = "".join(f", and the earlier {old} was removed" for old in outputs if old and old.exists())
    remove_outputs(*outputs)
    reason = record.get("reason", "")
    complain(f"{path} is not trusted, so nothing was written{gone}; --force uses it. {reason}")
    return False


def _refuse(subject: str, **options: object) -> None:
    if given := next((name for name, value in options.items() if value is not None), None):
        raise InputError(f"--{given.replace('_', '-')} does not apply to {subject}")


def _fitted(mapping: Transform, scale: float | None, frame: Frame | None = None) -> Transform:
    """The transform for a source on this grid. Its size alone cannot tell a resized copy from a crop."""
    if scale is not None:
        return at_resolution(mapping, scale, moving=frame)
    if frame is None or mapping.ndim == 3 or mapping.moving is None or frame.shape == mapping.moving.shape:
        return mapping
    if placed := on_map(mapping, frame):
        return placed
    (height, width), (old_height, old_width) = frame.shape, mapping.moving.shape
    if mapping.reference and frame.shape == mapping.reference.shape:
        remedy = "it has the other image's size: is --inverse missing, or one too many?"
    else:
        remedy = f"if it is a resized copy, give the factor, such as --scale {width / old_width:.6g}"
    raise InputError(
        f"the image is {width} x {height}, but the transform is for {old_width} x {old_height}; {remedy}"
    )
