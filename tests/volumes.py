"""Generated volumes with known answers, on oblique grids."""

from functools import cache
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

import regkit
from regkit.geometry.matrices import centre_of, indices, lattice, project, scaling, translation
from regkit.geometry.terms import compose_3d
from tests.bends import Pair

CENTRE = np.array([12.0, -30.0, 55.0])
MOTION = (
    translation(*CENTRE)
    @ compose_3d(angle_x=3, angle_y=-2, angle_z=4, shift_x=2, shift_y=-3, shift_z=1.5)
    @ translation(*-CENTRE)
)
"""From the moving scan's millimetres to the reference's."""
RIGID = regkit.Pipeline("intensity", "ncc", "gauss-newton", "rigid")


def grid(shape, spacing, **turn):
    """The affine of a grid about the body's centre."""
    return translation(*CENTRE) @ compose_3d(**turn) @ scaling(*spacing) @ translation(*-centre_of(shape))


@cache
def _body():
    random = np.random.default_rng(0)
    values = sum(s**1.5 * ndimage.gaussian_filter(random.normal(size=(64, 64, 64)), s) for s in (2, 4))
    return np.float32(100 + 900 * (values - values.min()) / np.ptp(values))


def scan(shape, affine, motion=None):
    """The body, which spans 128 mm, on a grid."""
    return _seen(shape, affine, project(affine if motion is None else motion @ affine, indices(shape)))


def _seen(shape, affine, places):
    values = ndimage.map_coordinates(_body(), ((places - CENTRE) / 2 + 31.5).T[::-1], order=1, mode="nearest")
    return regkit.Volume(values.reshape(shape), affine)


@cache
def scans():
    """A reference, and a moving scan whose grid is of the other hand."""
    one, other = (26, 40, 44), (30, 38, 36)
    return (
        scan(one, grid(one, (2, 2, 3), angle_x=12, angle_z=-7)),
        scan(other, grid(other, (-2.2, 2.2, 2.6), angle_y=9, angle_z=15), MOTION),
    )


@cache
def bent_scans():
    """The same two, but the body has been bent by up to 3 mm along each axis."""
    reference, moving = scans()
    voxels = indices(moving.frame.shape)
    places = project(moving.affine, voxels)
    places = project(MOTION, places + 3 * np.sin(places[:, [1, 2, 0]] / 16))
    there = project(np.linalg.inv(reference.affine), places)
    middle = centre_of(reference.frame.shape)
    shared = np.flatnonzero((np.abs(there - middle) < middle - 2).all(1))[::13]
    return Pair(reference, _seen(moving.frame.shape, moving.affine, places), voxels[shared], there[shared])


def truth():
    reference, moving = scans()
    return regkit.Linear.from_world(MOTION, reference=reference.frame, moving=moving.frame)


def millimetres_off(transform, world=MOTION):
    corners = project(transform.moving.affine, lattice(transform.moving.shape, 2))
    return np.linalg.norm(project(transform.world, corners) - project(world, corners), axis=1).max()


def in_itk(volume):
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.spacing)
    image.SetOrigin(volume.affine[:3, 3])
    image.SetDirection((volume.affine[:3, :3] / volume.spacing).ravel())
    return image


def itk_affine(image):
    affine = translation(*image.GetOrigin())
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return affine


def save_series(folder, volume, each=lambda z: {}, number=1):
    """Write DICOM slices whose names and numbers are out of order, and return their paths by z."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    axes, files = (volume.affine[:3, :2] / volume.spacing[:2]).T.ravel(), []
    for z, place in enumerate(np.random.default_rng(0).permutation(len(volume.voxels)).tolist()):
        data = pydicom.Dataset()
        data.SOPClassUID, data.SeriesInstanceUID = pydicom.uid.CTImageStorage, f"1.2.3.{number}"
        data.SeriesNumber, data.InstanceNumber = number, place
        data.ImageOrientationPatient = axes.round(8).tolist()
        data.ImagePositionPatient = (volume.affine @ (0, 0, z, 1))[:3].round(6).tolist()
        data.PixelSpacing = np.round(volume.spacing[1::-1], 6).tolist()
        data.set_pixel_data(volume.voxels[z].astype(np.int16), "MONOCHROME2", 16)
        data.update(each(z))
        files.append(Path(folder, f"{number}-{place}.dcm"))
        data.save_as(files[-1], enforce_file_format=True)
    return files
