"""The start that two files' headers give a search."""

import numpy as np

from regkit.base.arrays import Matrix, Points
from regkit.base.errors import InputError
from regkit.files.faults import require
from regkit.geometry.fitting import fit_landmarks
from regkit.geometry.frame import SAME_SIZE, Frame, Georeference
from regkit.geometry.matrices import centre_of, lattice, project, translation
from regkit.geometry.transform import Linear, Planar, Transform
from regkit.warping.regridding import overlaps, regrid


def start_from(reference: Frame, moving: Frame) -> Linear | None:
    """The transform that georeferencing or two WCS give, or else pixel size with centres aligned.

    It is None if the headers say nothing, or only that the pixels are the same size.
    """
    if reference.ndim == moving.ndim == 3:
        return _between_volumes(reference, moving)
    if (placed := _by_place(reference, moving)) is not None:
        return Planar(placed, reference=reference, moving=moving)
    to, of = reference.pixel_size, moving.pixel_size
    if to is None or of is None or to.unit != of.unit:
        return None
    scale = np.diag([of.x / to.x, of.y / to.y, 1.0])
    if np.allclose(scale, np.eye(3), rtol=SAME_SIZE):
        return None
    matrix = translation(*centre_of(reference.shape)) @ scale @ translation(*-centre_of(moving.shape))
    return Planar(matrix, reference=reference, moving=moving)


def carried_over(answer: Transform, frame: Frame) -> Transform:
    """A start for `frame` from the answer for another, moved by what their headers say lies between them."""
    old = answer.moving
    if old is None or (old.geo, old.sky) == (frame.geo, frame.sky) or (step := _by_place(old, frame)) is None:
        return answer
    return answer @ Planar(step, reference=old, moving=frame)


def _between_volumes(reference: Frame, moving: Frame) -> Linear | None:
    """Where the headers put them. If they name no place, or places far apart, the centres are aligned."""
    if not (reference.physical or moving.physical):
        return None
    start = regrid(moving, reference)
    if reference.anatomy and moving.anatomy and overlaps(start):
        return start
    shift = centre_of(reference.shape) - start(centre_of(moving.shape))
    return Linear(translation(*shift) @ start.matrix, reference=reference, moving=moving)


def _by_place(reference: Frame, moving: Frame) -> Matrix | None:
    to, of = reference.geo, moving.geo
    if to and of and to.crs == of.crs:
        return np.asarray(np.linalg.inv(to.matrix) @ of.matrix)
    if to and of and to.crs and of.crs:
        return _across_systems(reference, to, moving, of)
    return _on_the_sky(reference, moving)


def _on_the_sky(reference: Frame, moving: Frame) -> Matrix | None:
    """The affine nearest to the two WCS, over the smaller field. None unless they put the two together."""
    if not (reference.sky and moving.sky and reference.pixel_size and moving.pixel_size):
        return None
    from regkit.files.formats.fits.wcs import across

    fields = [np.prod(f.shape) * f.pixel_size.x * f.pixel_size.y for f in (reference, moving) if f.pixel_size]
    back = fields[0] < fields[1]
    small, large = (reference, moving) if back else (moving, reference)
    points = lattice(small.shape, 9)
    there = across(points, *((reference.sky, moving.sky) if back else (moving.sky, reference.sky)))
    shared = ((there > -0.5) & (there < large.shape[::-1])).all(axis=1)
    if not (np.isfinite(there).all() and shared.any()):
        return None
    matrix = fit_landmarks(points, there, thin=0)
    return np.linalg.inv(matrix) if back else matrix


def reproject(points: Points, source: str | None, target: str | None) -> Points:
    """Map coordinates from one coordinate system to another, east first."""
    if source == target or not len(points):
        return points
    require("rasterio", "changing coordinate systems")
    import rasterio.warp

    try:
        with rasterio.Env():
            return np.column_stack(rasterio.warp.transform(source, target, *points.T))
    except Exception as error:  # PROJ's errors have no public base class
        cause = " ".join(str(error).split())
        raise InputError(f"the coordinates cannot be taken from one system to the other: {cause}") from error


def _across_systems(reference: Frame, to: Georeference, moving: Frame, of: Georeference) -> Matrix:
    """The affine nearest to the reprojection, over whichever raster covers less ground."""

    def fit(points: Points, source: Georeference, target: Georeference) -> Matrix:
        ground = reproject(project(source.matrix, points), source.crs, target.crs)
        pixels = project(np.linalg.inv(target.matrix), ground)
        if not np.isfinite(pixels).all():
            raise InputError(
                "one raster lies outside the other's coordinate system; check their georeferencing"
            )
        return fit_landmarks(points, pixels, thin=0)

    def near_centre(frame: Frame) -> Points:
        return centre_of(frame.shape) + lattice((2, 2), 2)

    try:
        area = abs(np.linalg.det(fit(near_centre(moving), of, to))) * np.prod(moving.shape)
    except InputError:  # as the centre of a world map does, in a local system
        area = np.inf
    if area <= np.prod(reference.shape):
        return fit(lattice(moving.shape, 9), of, to)
    return np.linalg.inv(fit(lattice(reference.shape, 9), to, of))
