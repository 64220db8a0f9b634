"""Exports to GDAL: where the moving raster really lies."""

from pathlib import Path

import numpy as np

from regkit.base.errors import InputError
from regkit.exports.needs import frames_for, matrix_for
from regkit.files.atomic import atomic_write, check_outputs
from regkit.files.faults import PathLike, reading
from regkit.files.formats import identify, named_by
from regkit.files.formats.gdal import geotiff
from regkit.files.formats.gdal.dataset import opened
from regkit.files.formats.gdal.reading import DRIVERS
from regkit.files.start import reproject, start_from
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import Georeference
from regkit.geometry.matrices import lattice, project, translation
from regkit.geometry.transform import Transform
from regkit.metrics import shared_points

# Pixels. A turn or stretch that moves the overlap by less is noise, which would grow across a wide scene.
NEGLIGIBLE = 0.1


def _corrected(transform: Transform) -> Georeference:
    (reference, moving), matrix = frames_for("GDAL", transform), matrix_for("GDAL", transform, ndim=2)
    to, own = reference.geo, moving.geo
    if to is None:
        raise InputError("the reference has no georeferencing, so there is none to give the moving image")
    if own is None or None in (own.crs, to.crs) or own.crs == to.crs:
        return to.with_matrix(to.matrix @ matrix)
    # Its grid is regular only in its own system. So it stays there, and is corrected as the overlap shows.
    points = shared_points(transform)
    points = points if len(points) > 2 else lattice(moving.shape, 9)
    ground = reproject(project(to.matrix @ matrix, points), to.crs, own.crs)
    true = project(np.linalg.inv(own.matrix), ground)
    correction, shift = fit_landmarks(points, true), translation(*(true - points).mean(axis=0))
    if abs(shift[:2, 2]).max() > max(moving.shape):  # Wholly misplaced: its system is in doubt too.
        return to.with_matrix(to.matrix @ matrix)
    # What is left of the reprojection's bend is no more a sign of a turn than noise is.
    bend, turn = (abs(project(correction, points) - other).max() for other in (true, project(shift, points)))
    start = start_from(reference, moving)
    shifted = start is not None and np.allclose(start.matrix[:2, :2], matrix[:2, :2])
    return own.with_matrix(own.matrix @ (shift if shifted or turn < NEGLIGIBLE + bend else correction))


def to_gdal(transform: Transform) -> dict[str, object]:
    """The moving raster's true "geotransform" and its "crs": its own, or else the reference's."""
    geo = _corrected(transform)
    return {"geotransform": geo.geotransform, "crs": geo.crs}


def correct_georeferencing(
    source: PathLike, output: PathLike, transform: Transform, *, overwrite: bool = False
) -> None:
    """Copy the moving raster with only its georeferencing changed. Pixels, compression and tags stay.

    A JPEG 2000, PNG or JPEG gets its new place in an `.aux.xml` beside it.
    """
    check_outputs([output], inputs=[source], overwrite=overwrite)
    geo, (_, moving) = _corrected(transform), frames_for("GDAL", transform)
    kind = check_copy(source, output)
    with reading(source, kind):
        with opened(Path(source), DRIVERS[kind.replace(" ", "")]) as raster:
            shape = raster.shape
        if shape != moving.shape:
            raise InputError(f"its shape is {shape}, but the transform is for one of shape {moving.shape}")
    with atomic_write(output, overwrite=overwrite) as draft:
        geotiff.copy_placed(Path(source), draft, kind, geo)


def check_copy(source: PathLike, output: PathLike) -> str:
    """The name of the source's format, if a corrected copy of it can have this name."""
    with reading(source, "an image"):
        kind = identify(Path(source))
        if "gdal" not in kind.carries:
            raise InputError("only a TIFF, JPEG 2000, PNG or JPEG can have its georeferencing corrected")
    if named_by(Path(output)) is not kind:
        raise InputError(f"{output}: a copy of a {kind.name} needs a name that ends with {kind.suffixes[0]}")
    return kind.name
