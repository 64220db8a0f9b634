"""Carrying out a job: read, check what can be checked, align and write."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import attrs

from regkit.base.errors import InputError
from regkit.files.formats import check_ending
from regkit.files.formats.header import has_inks
from regkit.files.rasters import check_raster_format, read_raster, write_raster
from regkit.geometry.frame import Frame
from regkit.geometry.matrices import identity
from regkit.geometry.transform import Transform, linear
from regkit.images.image import Image
from regkit.images.volume import Volume
from regkit.job.fitness import affine_only, keeps_storage
from regkit.job.options import WARP_OPTIONS, Job
from regkit.job.patterns import normalized
from regkit.pipeline import Method
from regkit.prepared import Prepared
from regkit.result import Result
from regkit.warping import warp


def prepare(pipeline: Method, reference: Path, job: Job) -> Prepared:
    stages = pipeline.stages
    if job.georeferencing_only:
        stages = affine_only(stages, job.options.model)
    _, fitted = _read(reference, "reference", job)
    return Prepared.of(attrs.evolve(pipeline.spec, stages=stages), fitted, job.reference_mask, None)


def carry_out(
    prepared: Prepared, reference: Path, moving: Path, job: Job, drafts: Mapping[Path, Path]
) -> tuple[Result, dict[str, Path]]:
    """Align one file, and write what `job` asks for to each output's draft.

    Returns:
        The result, and the outputs that were drafted, by their options.
    """
    whole, fitted = _read(moving, "moving", job)
    _rehearse(moving, whole, prepared.reference.frame, job)
    result = prepared.run(fitted, job.options, job.moving_mask)
    # The transform and the report are written whatever the verdict, which they state.
    stating = ("transform", "report")
    written = {kind: path for kind, path in job.outputs().items() if result or job.force or kind in stating}
    _write(result, reference, moving, whole, job, {kind: drafts[path] for kind, path in written.items()})
    return result, written


def names_for_report(reference: Path, moving: Path, job: Job) -> tuple[str, str]:
    """A report gets passed around, so it names only as many folders as tell the two files apart."""
    one, other = (normalized(path).parts for path in (reference, moving))
    count = next((n for n in range(1, len(one) + 1) if one[-n:] != other[-n:]), 1)
    return job.named("reference", Path(*one[-count:])), job.named("moving", Path(*other[-count:]))


def _read(path: Path, role: str, job: Job) -> tuple[Image | Volume, Image | Volume]:
    """The image with all of its channels, and what of it the fit is to use."""
    page, channel = job.chosen(role, "page"), job.chosen(role, "channel")
    read = partial(read_raster, path, page=page, channel_axis=job.channel_axis, max_pixels=job.max_pixels)
    kept = role == "moving" and keeps_storage(path, job.output, job.interpolation, job.fill)
    whole = read(labels=job.labels and role == "moving", as_stored=kept)
    # The fit sees colours, so that an option for the output does not change the answer.
    coded = isinstance(whole, Image) and (whole.palette is not None or has_inks(whole))
    image = read() if (kept or job.labels) and coded else whole
    try:
        return whole, image if channel is None else image.channel(channel)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _rehearse(path: Path, moving: Image | Volume, reference: Frame, job: Job) -> None:
    """Meet now, and not after the search, whatever would stop the outputs from being written."""
    check_ending(job.transform, ".json")
    if job.report:
        from regkit.report.page import check_name

        check_name(job.report)
    if job.output is None or moving.frame.ndim != reference.ndim:  # Such a pair is refused by name.
        return
    if job.georeferencing_only:
        if reference.geo is None:
            raise InputError("georeferencing_only: the reference has no georeferencing to give")
        from regkit.exports.gdal import check_copy

        check_copy(path, job.output)
        return
    check_raster_format(job.output, moving, frame=reference, labels=job.labels)
    corner = (
        moving.crop((slice(2), slice(2))) if isinstance(moving, Image) else Volume(moving.voxels[:2, :2, :2])
    )
    _draw(corner, linear(identity(corner.frame.ndim), reference=corner.frame, moving=corner.frame), job)
    if job.valid:
        check_raster_format(job.valid, corner.validity(), frame=reference, labels=True)


def _draw(moving: Image | Volume, transform: Transform, job: Job) -> Image | Volume:
    return warp(moving, transform, **{name: getattr(job, name) for name in job.changed(*WARP_OPTIONS)})


def _write(
    result: Result, reference: Path, path: Path, moving: Image | Volume, job: Job, to: dict[str, Path]
) -> None:
    """A draft may be there already, from a worker that died."""
    if "transform" in to:
        result.save(to["transform"], overwrite=True)
    if "report" in to:
        result.report(to["report"], names=names_for_report(reference, path, job), overwrite=True)
    if "output" in to and job.georeferencing_only:
        from regkit.exports import correct_georeferencing

        correct_georeferencing(path, to["output"], result.transform, overwrite=True)
    elif "output" in to:
        aligned = _draw(moving, result.transform, job)
        write_raster(to["output"], aligned, overwrite=True, labels=job.labels)
        if "valid" in to:
            write_raster(to["valid"], aligned.validity(), overwrite=True, labels=True)
